"""The words for times, sizes and bounds, which every view of time shares."""

from engine.events.log import COMPUTE_PARTS
from engine.recording.model import Recording
from engine.timing.estimates import Account, OpTime
from engine.timing.spans import Stall

ESTIMATE = "Times are estimates from a model of the chip, and were not measured."
THREADS = ("reader", *COMPUTE_PARTS, "writer")  # Those of a core that runs C++.
BOUND_NAMES = {
    "dram": "DRAM",
    "noc": "the NoC",
    "unpacker": "the unpacker",
    "fpu": "the FPU",
    "sfpu": "the SFPU",
    "packer": "the packer",
    "processor": "a processor",
    "latency": "latency",
}


def duration(ns: float) -> str:
    """To three figures, which is more than the model knows."""
    for unit, size in (("s", 1e9), ("ms", 1e6), ("µs", 1e3)):
        if ns >= size * 0.9995:
            return f"{ns / size:#.3g}".rstrip(".") + f" {unit}"
    return f"{ns:.0f} ns"


def size_text(size: float) -> str:
    for unit, bits in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if size >= 1 << bits:
            return f"{size / (1 << bits):,.1f}".removesuffix(".0") + f" {unit}"
    return f"{size:,.0f} B"


def card_text(recording: Recording) -> str:
    chip = recording.chip
    return f"{chip.name}, {chip.grid.x}×{chip.grid.y} cores, {chip.dram_banks} DRAM banks"


def bound_text(account: Account) -> str:
    bound = account.time.bound_by
    return f"bound by {BOUND_NAMES[bound]} ({account.path.place_of(bound)})"


def stall_text(stall: Stall) -> str:
    return f"{stall.thread} waits for {stall.waits_for}{f', from {stall.giver}' if stall.giver else ''}"


def left_out(time: OpTime) -> str:
    """Of an op that uses the fabric."""
    if not time.fabric_bytes:
        return ""
    return (
        f"It sends {size_text(time.fabric_bytes)} between chips. The time of the "
        "Ethernet links and their routers is left out, and all chips are taken to start at once."
    )
