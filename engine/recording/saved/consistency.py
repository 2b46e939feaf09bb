"""What must hold between the fields of a file, beyond each one's own kind, for every reader to be able to trust it."""

import numpy as np

from engine import limits
from engine.hardware.addresses import chip_of
from engine.hardware.cards import CARDS
from engine.hardware.chips import CHIPS, Chip
from engine.placement.allocator import Buffer
from engine.placement.pages import place
from engine.placement.spec import TensorSpec
from engine.recording.agreement import WORST_ERROR
from engine.recording.model import Op, Recording
from engine.recording.saved.container import check
from engine.recording.snapshots import Snapshot


def check_recording(recording: Recording) -> None:
    chip, ops = recording.chip, recording.ops
    check_chip(chip)
    holders = [holder for op in ops for holder in (op, *op.launches, *op.parts)]
    snapshots = {snapshot for holder in holders for snapshot in holder.inputs + holder.outputs}  # type: ignore[attr-defined]
    for spec in {snapshot.spec for snapshot in snapshots}:
        _check_spec(spec)
    for buffer in {*recording.buffers, *(snapshot.buffer for snapshot in snapshots if snapshot.buffer)}:
        _check_buffer(buffer, chip, len(ops))
    for snapshot in snapshots:
        _check_snapshot(snapshot, chip, len(ops))
    for number, op in enumerate(ops):
        check(op.index == number, f"op {number} has another number")
        chips = [part.chip for part in op.parts] or [0]
        check(op.chip in chips and max(chips) < chip.count, f"op {number} is on a chip that is not there")
        check(len(set(chips)) == len(chips), f"op {number} is twice on one chip")
        for number_of_chip in chips:
            _check_op(op.on_chip(number_of_chip))
    if comparison := recording.comparison:
        named = [*comparison.agreed, *([] if comparison.first is None else [comparison.first])]
        check(all(number < len(ops) for number in named), "the comparison names an op that is not there")
    errors = (error for op in ops if op.agreement for error in (op.agreement.error, op.agreement.own))
    check(all(error is None or 0 <= error <= WORST_ERROR for error in errors), "an op's error is out of range")
    for finding in recording.findings:
        check(finding.op is None or finding.op < len(ops), "a finding names an op that is not there")
        check(finding.core is None or finding.core in chip.node_of, "a finding names a core that is not there")
        check(finding.chip < chip.count, "a finding names a chip that is not there")


def check_chip(chip: Chip) -> None:
    largest, columns = CHIPS[chip.name].grid, chip.noc_columns
    check(1 <= chip.grid.x <= largest.x and 1 <= chip.grid.y <= largest.y, "the chip has no such grid")
    check(chip.grid.x <= len(set(columns)) == len(columns), "the chip's columns do not match its grid")
    check(chip.noc_first_row + chip.grid.y < 63, "the chip's rows do not match its grid")
    check(not chip.card or CARDS[chip.card].family.name == chip.name, "the card has no such chip")
    check(chip.l1_base < chip.l1_size and chip.dram_base < chip.dram_size, "the chip has no memory to allocate")


def _check_spec(spec: TensorSpec) -> None:
    check(spec.memory.interleaved or spec.memory.shard_spec, "a sharded tensor has no shards")
    padded, logical = spec.padded_2d, spec.shape_2d
    check(
        len(spec.shape) <= len(spec.padded_shape) <= len(padded) == len(logical), "a tensor is padded to another rank"
    )
    check(all(whole >= part for whole, part in zip(padded, logical, strict=True)), "a tensor's padding is negative")
    check(padded[-1] % spec.page_shape[1] == padded[-2] % spec.page_shape[0] == 0, "a tensor ends within a page")
    check(np.prod([max(size, 1) for size in padded], dtype=float) < 1 << 48, "an empty tensor is too large")


def _check_buffer(buffer: Buffer, chip: Chip, ops: int) -> None:
    pages = buffer.pages
    banks = chip.on_every_chip(chip.dram_nodes) if pages.in_dram else chip.core_at
    check(all(node in banks for node in set(pages.nodes)), "a buffer lies on a node that is not there")
    check(chip_of(min(pages.nodes)) == chip_of(max(pages.nodes)), "a buffer lies on several chips")
    check(len(set(pages.nodes)) == len(pages.nodes), "a buffer lies twice on one node")
    check(buffer.end <= (chip.dram_size if pages.in_dram else chip.l1_size), "a buffer ends past its memory")
    check(buffer.page_bytes <= pages.pitch, "a buffer's pages overlap")
    check(buffer.page_count * buffer.page_bytes <= limits.MAX_TENSOR_BYTES, "a buffer is too large")
    if buffer.page_count:
        check(pages.bank_bytes(buffer.page_count) <= buffer.size, "a buffer is smaller than its pages")
        check(pages.owner_and_slot(buffer.page_count - 1)[0] < len(pages.nodes), "a buffer has too few shards")
        check(pages.shard is None or buffer.page_count % pages.columns == 0, "a buffer's shards do not fit its pages")
    check(buffer.allocated.op <= ops, "a buffer was allocated by an op that is not there")


def _check_snapshot(snapshot: Snapshot, chip: Chip, ops: int) -> None:
    spec, buffer = snapshot.spec, snapshot.buffer
    shape = (spec.page_count, spec.page_bytes)
    arrays = (array for array in (snapshot.pages, snapshot.unset) if isinstance(array, np.ndarray))
    check(all(array.shape == shape for array in arrays), "a tensor's bytes do not match its shape")
    check(buffer is None or (buffer.page_count, buffer.page_bytes) == shape, "a tensor does not match its buffer")
    if buffer is not None:
        wanted, pages = place(spec, chip), buffer.pages
        # The device may have been opened on a part of the recording's grid.
        is_on_fewer = not (wanted.in_dram or wanted.shard) and len(pages.nodes) < len(wanted.nodes)
        has_its_banks = is_on_fewer or len(wanted.nodes) == len(pages.nodes)
        check(wanted.in_dram == pages.in_dram and has_its_banks, "a tensor is not in its place")
    check(max(snapshot.data_op, snapshot.padding_op) < ops, "a tensor was made by an op that is not there")


def _check_op(op: Op) -> None:
    step = 0
    for launch in op.launches:
        check((launch.op, launch.first_step) == (op.index, step), f"the launches of op {op.index} do not follow on")
        check(all(snapshot.buffer for snapshot in launch.outputs), f"a launch of op {op.index} writes to the host")
        step = launch.last_step
    check(not op.launches if op.dropped else op.last_step == step, f"op {op.index} has the wrong number of steps")
    if op.golden is not None:
        check(op.outputs, f"op {op.index} has a reference and no output")
        shape = (op.outputs[0].spec.page_count, op.outputs[0].spec.page_elements)
        arrays = (array for array in (op.golden.values, op.golden.wrong) if array is not None)
        check(all(array.shape == shape for array in arrays), f"op {op.index}'s reference does not match its output")
        check(op.golden.wrong is None or op.golden.values is not None, f"op {op.index}'s reference is missing")
    for cb in op.refused_cbs:
        check(cb.page_size <= cb.size, f"{cb} is smaller than its page")
