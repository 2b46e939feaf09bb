"""Tensors that an op damaged, although it should only have read them or was not given them."""

from collections.abc import Collection

import numpy as np

from engine.checks.evidence import Evidence
from engine.checks.scanning import Scan
from engine.hardware import codec
from engine.hardware.addresses import NODE_SHIFT
from engine.placement.allocator import Buffer
from engine.recording.snapshots import Snapshot


def check_inputs(evidence: Evidence, scan: Scan, writable: Collection[Buffer]) -> None:
    launch = evidence.launch
    for buffer in (buffer for buffer in scan.written if buffer not in writable):
        before = next((snapshot for snapshot in launch.inputs if snapshot.buffer is buffer), None)
        after = next((snapshot for snapshot in launch.outputs if snapshot.buffer is buffer), None)
        if before and after and before.pages is not None and before.unset is not True:
            _compare(evidence, scan, buffer, before, after)


def _compare(evidence: Evidence, scan: Scan, buffer: Buffer, before: Snapshot, after: Snapshot) -> None:
    spec = before.spec
    pages = np.flatnonzero((before.raw != after.raw).any(axis=1))
    if not len(pages):
        return
    old, new = (codec.decode(snapshot.raw[pages], spec.dtype) for snapshot in (before, after))
    changed = (old.view(f"u{old.itemsize}") != new.view(f"u{new.itemsize}")) & spec.logical_elements(pages)
    if changed.any():
        changed &= (old != new) & ((old == old) | (new == new))
    if not changed.any():
        return
    position, element = divmod(int(changed.argmax()), changed.shape[1])
    page_address = int(buffer.page_address(int(pages[position])))
    # In a block float, the element may have changed through its group's exponent.
    byte = spec.dtype.byte_of(element)
    rows = _writes_to(evidence, scan, page_address + byte, 1)
    rows = rows if len(rows) else _writes_to(evidence, scan, page_address, buffer.page_bytes)
    if not len(rows):
        return
    action = evidence.action(rows[-1])
    if any(finding.is_error and finding.kernel_place == action.line for finding in evidence.findings):
        return
    evidence.set_explained(action.line)
    is_given = any(snapshot.buffer is buffer for snapshot in evidence.recording.ops[evidence.launch.op].inputs)
    index = list(spec.index_of(*spec.cell_at(int(pages[position]), element)))
    what = (
        f"{action.name} overwrites data of {buffer.describe()}, which the op "
        f"{'should not change' if is_given else 'was not given'}: {int(changed.sum()):,} elements change, such as "
        f"{index} from {float(old[position, element]):g} to {float(new[position, element]):g}."
        f"{_meant_for(evidence, scan, buffer, before, pages, changed)}"
    )
    advice = (
        "Check the address and the core that the kernel is given. List a tensor that it may write in io_tensors."
        if action.thread.by_user
        else "This is a fault of the op. Give it a copy of the tensor, or another memory config."
    )
    evidence.report(action, "input-overwritten", what, advice)


def _writes_to(evidence: Evidence, scan: Scan, address: int, size: int) -> np.ndarray:
    actions = evidence.events.actions
    overlaps = (actions["target"] < address + size) & (address < actions["target"] + actions["size"])
    return np.flatnonzero(overlaps & scan.notes["writes"])


def _meant_for(
    evidence: Evidence, scan: Scan, buffer: Buffer, tensor: Snapshot, pages: np.ndarray, changed: np.ndarray
) -> str:
    """Names a shard that got no write, and has padding just where the damaged one has lost data."""
    layout, chip = buffer.pages, evidence.chip
    if layout.shard is None:
        return ""
    owners, slots = layout.owner_and_slot(pages)
    damaged = int(owners[changed.any(axis=1)][0])
    own = (owners == damaged) & changed.any(axis=1)
    for shard, node in enumerate(layout.nodes):
        twins = layout.page_at(shard, slots[own])
        if shard == damaged or not ((twins >= 0) & (twins < buffer.page_count)).all():
            continue
        is_padding = not (tensor.spec.logical_elements(twins) & changed[own]).any()
        if is_padding and not len(_writes_to(evidence, scan, (node << NODE_SHIFT) + buffer.address, buffer.size)):
            return (
                f" The writes went to shard {damaged}, on {chip.node_name(layout.nodes[damaged])}. The same places of "
                f"shard {shard}, on {chip.node_name(node)}, are padding and got no write, so they were meant for it."
            )
    return ""
