"""How much to reserve under a limit on the address space, which is what `ulimit -v` sets.

What is reserved takes no memory until it is used, so without a limit every DRAM bank and every table has its full size.
"""

import resource
from dataclasses import replace

from engine import limits
from engine.hardware.chips import CHIPS, Chip

LEAST_LIMIT = 6 << 30
_OTHERS_BYTES = 5 << 30  # For torch, ttnn and the cores' L1.
_LEAST_UNIT, _LEAST_BANK, _MOST_BANKS = 8 << 20, 16 << 20, 12
_SLICE_BYTES = 32 << 20  # A table's limit is checked only between slices, so it has this much to spare.
# The host and tilescope both map the chip. A launch runs again on a second chip, and experiments on a third.
_COPIES_OF_DRAM, _TABLES = 8, 45


def limit() -> int | None:
    soft, _ = resource.getrlimit(resource.RLIMIT_AS)
    return None if soft == resource.RLIM_INFINITY else soft


def limit_text() -> str:
    return f"the address space is limited to {(limit() or 0) / (1 << 30):.3g} GiB (ulimit -v)"


def _unit() -> int | None:
    """The largest power of two for which everything fits."""
    if (room := limit()) is None:
        return None
    unit = 4 * limits.LAUNCH_BYTES
    while unit > _LEAST_UNIT and _OTHERS_BYTES + _COPIES_OF_DRAM * _MOST_BANKS * unit + _TABLES * _table(unit) > room:
        unit //= 2
    return unit


def _table(unit: int) -> int:
    most = 2 * min(unit, limits.LAUNCH_BYTES)
    return most + max(most, _SLICE_BYTES)


def launch_bytes() -> int:
    """A C++ launch may have twice as many of events, and as many again of values."""
    return min(_unit() or limits.LAUNCH_BYTES, limits.LAUNCH_BYTES)


def table_bytes() -> int:
    return _table(launch_bytes())


def fitted(chip: Chip) -> Chip:
    """With DRAM banks that there is room for."""
    if (unit := _unit()) is None:
        return chip
    return replace(chip, dram_size=min(chip.dram_size, max(unit // chip.count, _LEAST_BANK)))


def note_on(chip: Chip) -> str:
    """It is empty for a chip whose banks are whole."""
    if chip.dram_size == CHIPS[chip.name].dram_size:
        return ""
    bank = "each DRAM bank of the mesh" if chip.count > 1 else "each DRAM bank"
    return (
        f"Since {limit_text()}, {bank} has only {chip.dram_size >> 20:,} MiB, "
        f"and a launch may make {2 * launch_bytes() >> 20:,} MiB of events."
    )
