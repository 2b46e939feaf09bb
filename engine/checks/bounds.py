"""Accesses that leave their CB, tensor or semaphore, or are misaligned."""

import numpy as np

from engine.checks.evidence import Action, Evidence, astray, cb_subject, index_of
from engine.checks.loops.rows import Stray
from engine.checks.scanning import Scan
from engine.events.tables import NONE, Act
from engine.hardware.addresses import OFFSET_MASK, is_dram, split_address
from engine.hardware.chips import L1_ALIGNMENT, SEMAPHORE_PITCH, SEMAPHORES

_SIGNALS = (Act.INCREMENT, Act.AWAIT_EQUAL, Act.AWAIT_AT_LEAST)
_NEAR = 65536


def check_bounds(evidence: Evidence, scan: Scan) -> None:
    rows = np.flatnonzero(scan.notes["stray"] > Stray.FORMAT)
    strays, at_targets = scan.notes["stray"][rows], scan.notes["strays_at_target"][rows]
    harmful = (strays == Stray.MISALIGNED) | (at_targets & (strays != Stray.UNDECLARED))
    rows = rows[harmful | ~evidence.are_held_to_harm(rows)]
    for row in evidence.first_at_each_site(rows, scan.notes["stray"][rows]):
        action, at_target = evidence.action(row), bool(scan.notes["strays_at_target"][row])
        if not evidence.is_explained(astray(action.thread)):
            _REPORTS[Stray(scan.notes["stray"][row])](evidence, action, at_target)


def _report_undeclared(evidence: Evidence, action: Action, at_target: bool) -> None:
    node, offset = split_address(action.address(at_target))
    declared = [pair for core in evidence.events.cores.values() for pair in core.semaphores.items()]
    number, misfit = divmod(offset - declared[0][1], SEMAPHORE_PITCH) if declared else (0, 1)
    number += declared[0][0] if declared else 0
    is_known = not misfit and 0 <= number < SEMAPHORES
    is_signal = action.act in _SIGNALS or "semaphore" in action.name
    is_the_apis_own = action.thread.uses_firmware_memory and not is_signal and not is_known
    if is_the_apis_own or not evidence.is_news(action.line, ("word", offset)):
        return
    place = evidence.chip.node_name(node)
    if is_known or is_signal:
        what = f"uses {f'semaphore {number}' if is_known else f'a semaphore at {offset:#x}'} on {place}, where the "
        what += "program declares no such semaphore, so the word holds whatever was left there"
        advice = "Declare it with a SemaphoreDescriptor on every core that uses it or is signalled."
    else:
        what = f"writes {action.size} B at {offset:#x} on {place}, which is the firmware's part of L1"
        advice = "Check the address."
    evidence.report(action, "out-of-bounds", f"{action.name} {what}.", advice)


def _report_outside(evidence: Evidence, action: Action, at_target: bool) -> None:
    address = action.address(at_target)
    node, offset = split_address(address)
    access = f"{action.name} {'writes' if at_target else 'reads'} {action.size} B"
    before = [cb for cb in evidence.cbs_on(node) if 0 <= offset - cb.end < _NEAR]
    cb = evidence.cb_of(action, address) or max(before, key=lambda cb: cb.end, default=None)
    buffer = evidence.buffer_at(address)
    if action.cb != NONE:
        what = f"{access} outside {cb}, and {'overwrites' if at_target else 'takes in'} {evidence.occupant(address)}."
        advice = "Check the tile's index, which counts from the CB's pointer and never wraps."
    elif buffer and node in buffer.pages.nodes:
        page = buffer.pages.page_at(buffer.pages.nodes.index(node), (offset - buffer.address) // buffer.pages.pitch)
        what = f"{access} of page {page} of {buffer.describe()}, which has {buffer.page_count} pages."
        advice, cb = "Check the first page and the page count that this core is given.", None
    else:
        near = f", {offset - cb.end} B past the end of {cb}" if cb else ""
        what = f"{access} at {offset:#x} on {evidence.chip.node_name(node)}{near}, "
        what += "where there is no CB and no allocated tensor."
        advice = "Check the address, the page number, and that the tensor has not been freed."
    if evidence.is_news(action.line, cb_subject(index_of(cb))):
        evidence.report(action, "out-of-bounds", what, advice, index_of(cb))


def _report_overrun(evidence: Evidence, action: Action, at_target: bool) -> None:
    address = action.address(at_target)
    cb, buffer = evidence.cb_of(action, address), evidence.buffer_at(address)
    if buffer and action.cb == NONE:
        node, pages = split_address(address)[0], buffer.pages
        held = len(range(pages.nodes.index(node), buffer.page_count, len(pages.nodes))) if not pages.shard else 0
        end = buffer.address + held * pages.pitch if held else buffer.end
        report_overrun(evidence, action, at_target, end, f"the end of {buffer.describe()}")
    elif cb:
        report_overrun(evidence, action, at_target, cb.end, f"the end of {cb}", cb.index)


def report_overrun(
    evidence: Evidence, action: Action, at_target: bool, end: int, limit: str, cb: int | None = None
) -> None:
    address = action.address(at_target)
    excess = (address & OFFSET_MASK) + action.size - end
    if evidence.is_news(action.line, cb_subject(cb)):
        what = (
            f"{action.name} {'writes' if at_target else 'reads'} {action.size} B, which runs {excess} B past {limit} "
            f"and {'overwrites' if at_target else 'takes in'} {evidence.occupant(address + action.size - excess)}."
        )
        advice = "Make the sizes agree: the transfer's, the page's, and the tile size of the format."
        evidence.report(action, "out-of-bounds", what, advice, cb)


def _report_misaligned(evidence: Evidence, action: Action, at_target: bool) -> None:
    (node, start), end = split_address(action.source), action.target & OFFSET_MASK
    alignment = evidence.chip.dram_alignment if is_dram(node) else L1_ALIGNMENT
    cb = evidence.cb_at(action.address(at_target))
    if evidence.is_news(action.line, cb_subject(index_of(cb))):
        what = (
            f"{action.name} moves {action.size} B from {start:#x} to {end:#x}. The NoC needs both equal modulo "
            f"{alignment}, and they are {start % alignment} and {end % alignment}: other bytes arrive."
        )
        advice = f"Round the CB's page size and any offsets up to a multiple of {alignment} B."
        evidence.report(action, "misaligned", what, advice, index_of(cb))


_REPORTS = {
    Stray.UNDECLARED: _report_undeclared,
    Stray.OUTSIDE: _report_outside,
    Stray.OVERRUN: _report_overrun,
    Stray.MISALIGNED: _report_misaligned,
}
