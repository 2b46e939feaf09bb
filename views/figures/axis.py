"""Round numbers for an axis of ops or steps."""

from itertools import count

from engine.hardware.addresses import round_up


def round_ticks(first: int, last: int, most: int) -> range:
    steps = (digit * 10**power for power in count() for digit in (1, 2, 5))
    step = next(step for step in steps if (last - first) // step < most)
    return range(round_up(first, step), last + 1, step)
