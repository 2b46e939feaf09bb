"""Memory that is used after it has passed to another tensor. Each host finds these in its own way."""

from engine.explain.causes import at_op
from engine.placement.allocator import Buffer, Event
from engine.recording.findings import WARNING, Finding
from engine.recording.model import Op

USE_AFTER_FREE = "use-after-free"


def use_after_free(op: Op, reader: str, tensor: str, freed: Event, owner: Buffer | None) -> Finding:
    now = f"It now belongs to {owner.describe()}." if owner else "It is still free, and the next tensor may take it."
    what = f"{reader} reads a {tensor} tensor whose memory was freed at {freed.place}. {now}"
    advice = "Free a tensor only after the last use of it, of each view of it, and of each trace that reads it."
    return at_op(op, USE_AFTER_FREE, what, advice)


def overwritten_by_trace(op: Op, victim: Buffer, temporary: Buffer) -> Finding:
    what = (
        f"The trace overwrites {victim.describe()}. It lies where the capture had a temporary, {temporary.describe()}, "
        "and a trace knows only addresses."
    )
    advice = "Allocate every tensor that must outlast the trace before the capture begins."
    return at_op(op, "input-overwritten", what, advice, WARNING)
