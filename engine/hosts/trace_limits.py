"""The traces that a card refuses to capture."""

from collections.abc import Iterable

from engine.errors import refusal
from engine.hardware.addresses import round_up
from engine.program import Program

# The commands that dispatch keeps are larger than these figures, so only a trace that cannot fit is refused.
LEAST_LAUNCH_BYTES = 256
_LEAST_PAGE_BYTES = 1024


def cold(name: str) -> RuntimeError:
    return refusal(
        f"Cannot load new binaries during trace capture. A program of {name} is not in the program cache.",
        advice="With the program cache on, run the same ops on like tensors once before the capture begins.",
    )


def least_bytes(program: Program) -> int:
    """Cores that have the same arguments may share one command."""
    lists = (words for kernel in program.kernels for words in {*map(tuple, kernel.runtime_args.values())})
    return LEAST_LAUNCH_BYTES + 4 * sum(map(len, lists))


def require_room(traces: Iterable[int], region: int) -> None:
    """`traces` has the bytes of each that has not been released. With no region, they take any free DRAM."""
    needed = sum(round_up(size, _LEAST_PAGE_BYTES) for size in traces)
    if 0 < region < needed:
        raise refusal(
            f"Creating trace buffers of at least {needed}B, but only {region}B is allocated for trace region.",
            advice="That is a low estimate. Open the device with a larger trace_region_size, or release a trace.",
        )
