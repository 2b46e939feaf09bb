"""Where a tensor's pages lie, and what a core's L1 holds at a moment."""

from typing import NamedTuple

import numpy as np

from engine.events.states import CircularBuffer
from engine.hardware.addresses import ceil_div
from engine.hardware.chips import Chip
from engine.hardware.cores import CoreCoord
from engine.placement.allocator import Buffer
from engine.placement.pages import place
from engine.placement.spec import TensorSpec
from engine.recording.model import Op, Recording


class Owner(NamedTuple):
    """A shard, or an interleaved tensor's bank."""

    number: int
    name: str
    core: CoreCoord | None  # None for a DRAM bank.
    pages: int
    room: int  # An uneven shard has room for more pages than it holds.


def page_owners(spec: TensorSpec, chip: Chip) -> np.ndarray:
    """The number of each page's owner, in the shape of the page grid."""
    return place(spec, chip).owner_and_slot(np.arange(spec.page_count))[0].reshape(spec.page_grid)


def owners(spec: TensorSpec, chip: Chip) -> list[Owner]:
    pages = place(spec, chip)
    numbers = np.arange(len(pages.nodes))
    if pages.shard is None:
        counts = ceil_div(spec.page_count - numbers, len(numbers)).tolist()
    else:
        places = zip(divmod(numbers, pages.shards_across), pages.shard, spec.page_grid, strict=True)
        down, across = ((whole - at * size).clip(0, size) for at, size, whole in places)
        counts = (down * across).tolist()
    room = pages.bank_bytes(spec.page_count) // pages.pitch
    return [
        Owner(n, chip.node_name(node), chip.core_at.get(node), counts[n], room) for n, node in enumerate(pages.nodes)
    ]


class Span(NamedTuple):
    start: int
    end: int
    use: str  # A key of palette.L1_USES.
    label: str
    holder: Buffer | CircularBuffer | None = None


def program_number(op: Op, step: int) -> int:
    """Of the launch that a step belongs to. A program whose CBs were refused comes after them all."""
    launch = op.launch_at(step)
    is_refused = op.refused_cbs and step >= op.last_step
    return len(op.launches) if is_refused or launch is None else op.launches.index(launch)


def l1_buffers(recording: Recording, core: CoreCoord) -> list[Buffer]:
    """Those that take addresses in the core's L1 at any time, whether or not it holds a page of them."""
    return [one for one in recording.buffers if one.size and not one.pages.in_dram and one.chip == core.chip]


def l1_map(recording: Recording, op: Op, step: int, core: CoreCoord) -> list[Span]:
    """By address. A "clash" span lies over the others, where refused CBs meet a tensor or the end of L1."""
    chip, launch = recording.chip, op.launch_at(step)
    refused = op.refused_cbs if step >= op.last_step else []
    number = program_number(op, step)
    cbs = refused or (list(launch.cbs_on(core).values()) if launch else [])
    spans = [Span(0, chip.l1_base, "reserved", "reserved")]
    spans += [Span(cb.address, cb.end, "cb", f"{cb} {cb.name}".strip(), cb) for cb in cbs if not cb.aliased]
    top = max(span.end for span in spans)
    tensors = [buffer for buffer in l1_buffers(recording, core) if buffer.alive_at(op.index, number)]
    for buffer in tensors:
        elsewhere = "" if chip.node_of[core] in buffer.pages.nodes else ", reserved here but held by other cores"
        spans.append(Span(buffer.address, buffer.end, "tensor", buffer.describe() + elsewhere, buffer))
    reached = 0
    for span in sorted(spans, key=lambda span: span.start) + [Span(chip.l1_size, 0, "", "")]:
        if span.start - reached >= chip.dram_alignment:
            spans.append(Span(reached, span.start, "free", "free"))
        reached = max(reached, span.end)
    lowest = min((buffer.address for buffer in tensors), default=chip.l1_size)
    if top > lowest:
        spans.append(Span(lowest, top, "clash", f"{top - lowest:,} B too many"))
    return sorted(spans, key=lambda span: span.start)
