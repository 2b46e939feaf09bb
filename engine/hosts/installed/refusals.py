"""ttnn's own refusals, with what we know added to them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from engine.errors import facts_of, not_modelled, overflow_kind, refusal
from engine.hosts.installed.tensors.allocations import Ledger
from engine.placement.allocator import Allocator, Buffer

# ttnn's message stands between the failed condition and a backtrace.
_MESSAGE = re.compile(r"TT_(?:FATAL|THROW|ASSERT) @ .*?\ninfo:\n(.*?)(?:\nbacktrace:|\Z)", re.DOTALL)
_OUT_OF_MEMORY = re.compile(r"Out of Memory.* B (?P<memory>\w+) buffer.*store (?P<need>\d+) B, but bank size is (\d+)")
_CLASH = re.compile(r"L1 buffer allocated at (?P<limit>\d+) and static .* ends at (?P<end>\d+)")
_TOO_LARGE = re.compile(r"grow to (?P<end>\d+) B which is beyond max L1 size of (?P<limit>\d+)")

# Some ops weigh their own CBs against the L1 that is free, each in words of its own.
_NO_ROOM = re.compile(
    r"(?=.*\bL1\b)(?=.*(circular.buffer|\bCBs?\b))(?=.*\b(available|fits?|exceeds?)\b)", re.IGNORECASE
)


@contextmanager
def explained(ledger: Ledger) -> Iterator[None]:
    """The script gets ttnn's error as it is. The finding, if the script does not catch it, says more."""
    try:
        yield
    except RuntimeError as error:
        facts = facts_of(error)
        if facts.kind is None and (found := _MESSAGE.search(str(error))):
            facts.kind, facts.what = "invalid-program", " ".join(found[1].split())
            if overflow := _overflow(facts.what, ledger):
                full = _OUT_OF_MEMORY.search(facts.what)
                facts.kind = overflow_kind(in_dram=full is not None and full["memory"] == "DRAM")
                facts.what, facts.advice = f"{facts.what.rstrip('.')}. {overflow[0]}".strip(), overflow[1]
        raise


def _overflow(message: str, ledger: Ledger) -> tuple[str, str] | None:
    def held(in_dram: bool) -> list[Buffer]:
        alike = [one for one in ledger.live.values() if one.in_dram == in_dram and one.contents]
        alike = [one for one in alike if one.chip == alike[0].chip]
        return sorted((one.contents.buffer for one in alike), key=lambda buffer: buffer.address)

    def occupants(buffers: list[Buffer]) -> str:
        allocator = Allocator(0, 0, from_top=False)
        allocator.buffers = buffers
        return allocator.occupants()

    if found := _TOO_LARGE.search(message):
        return "", f"The CBs must shrink by {int(found['end']) - int(found['limit']):,} B."
    if found := _CLASH.search(message):
        lowest = [buffer.describe() for buffer in held(False) if buffer.address == int(found["limit"])]
        advice = f"Free {int(found['end']) - int(found['limit']):,} B a core from the lowest buffer"
        return f"L1 holds: {occupants(held(False))}.", f"{', '.join([advice, *lowest])}, or move it to DRAM."
    if found := _OUT_OF_MEMORY.search(message):
        in_dram, need, room = found["memory"] == "DRAM", int(found["need"]), int(found[3])
        holes = re.findall(r"largest free block: (\d+)", message)
        advice = "It cannot fit even in an empty bank: spread it over more banks"
        if need <= room:
            advice = f"Free {need - int(holes[0] if holes else 0):,} B a bank beside the largest free block"
        if found["memory"] == "L1_SMALL":
            return "", "Open the device with a larger l1_small_size."
        return f"It holds: {occupants(held(in_dram))}.", f"{advice}{'' if in_dram else ', or use DRAM'}."
    if _NO_ROOM.match(message) and (buffers := held(False)):
        advice = f"Free the lowest buffer, {buffers[0].describe()}, or move it to DRAM."
        return f"L1 holds: {occupants(buffers)}.", advice
    return None


@contextmanager
def of_opening() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if "requested_size <= system_size" in str(error):
            # The card holds the mesh, so this release has not found its other chips.
            raise not_modelled("With this release of ttnn, a mesh of several chips") from None
        if "Invalid number of memory banks" not in str(error):
            raise
        advice = "Choose a card's grid, such as 8x8 or 8x7, or one whose number of cores is a power of two."
        raise refusal("The installed ttnn does not take a --grid of this many cores.", advice=advice) from None
