"""Tiles that are read or written in another format, or at another size, than they have."""

import numpy as np

from engine.checks.evidence import Action, Evidence, astray, cb_subject
from engine.checks.loops.rows import Stray
from engine.checks.scanning import Scan
from engine.events.code import Site
from engine.events.states import PACK, SRC_A, SRC_B, CircularBuffer
from engine.events.tables import Act
from engine.explain.core_log import core_log
from engine.hardware.addresses import is_dram, noc_address, split_address
from engine.hardware.cores import CoreCoord
from engine.hardware.formats import FORMATS
from engine.hardware.tiles import TILE
from engine.recording.snapshots import Snapshot

KIND = "stale-config"
_RECONFIG = {SRC_A: "reconfig_data_format_srca", SRC_B: "reconfig_data_format_srcb", PACK: "pack_reconfig_data_format"}


def check_page_sizes(evidence: Evidence, scan: Scan) -> None:
    """A page that is smaller than its tile is the cause of whatever then goes astray in its CB."""
    rows = np.flatnonzero((scan.notes["stray"] > 0) | (scan.notes["breach"] > 0))
    for row in evidence.first_at_each_site(rows[~evidence.are_held_to_harm(rows)]):
        action = evidence.action(row)
        address = action.address(action.act in (Act.PACK, Act.READ))
        cb = evidence.cb_of(action, address)
        if cb is None or cb.foreign_format or cb.tile != (TILE, TILE) or cb.row_width:
            continue
        needed = cb.dtype.tile_bytes
        if cb.page_size < needed == action.size and evidence.is_news(action.line, cb_subject(cb.index)):
            evidence.set_explained(astray(action.thread))
            what = (
                f"{cb} has pages of {cb.page_size:,} B, but a tile of its format, {cb.dtype.label}, takes {needed:,} "
                f"B. So {action.name} runs out of its page, into {evidence.occupant(address + cb.page_size)}."
            )
            advice = f"Give {cb} a page size of {needed} and a total size of {needed * cb.capacity}."
            evidence.report(action, "out-of-bounds", what, advice, cb.index)


def check_settings(evidence: Evidence, scan: Scan) -> None:
    """The unpacker's and the packer's formats against the CB's."""
    rows = np.flatnonzero(scan.notes["stray"] == Stray.FORMAT)
    rows = rows[~evidence.are_held_to_harm(rows)]
    for row in evidence.first_at_each_site(rows):
        action = evidence.action(row)
        of_the_call = map(evidence.action, rows[evidence.events.actions["call"][rows] == action.call])
        misread = [(one, cb) for one in of_the_call if (cb := evidence.cb_of(one, one.address(one.act is Act.PACK)))]
        if misread and not evidence.is_explained(astray(action.thread)):
            _report_setting(evidence, misread)


def _setters(evidence: Evidence, action: Action) -> dict[str, Site]:
    """The settings that hold the format which an action used, each with the call that set it."""
    events, found = evidence.events, {}
    for key, (calls, values) in core_log(events, action.thread.core).changes.items():
        count = calls.searchsorted(action.call, side="right")
        is_its_own = key in ((PACK,) if action.act is Act.PACK else (SRC_A, SRC_B))
        if is_its_own and count and events.values[values[count - 1]] == FORMATS[action.value].label:
            found[key] = events.site_of(int(calls[count - 1]))
    return found


def _report_setting(evidence: Evidence, misread: list[tuple[Action, CircularBuffer]]) -> None:
    action, cb = misread[0]
    used, packs, setters = FORMATS[action.value], action.act is Act.PACK, _setters(evidence, action)
    key = PACK if packs else next(iter(setters)) if len(setters) == 1 else "unpack format"
    setter = next(iter(setters.values()), None)
    if not evidence.is_news(action.line, cb_subject(cb.index), key):
        return
    result = f"written as {used.label}, {used.tile_bytes} B a tile" if packs else f"read as {used.label}"
    set_by = f", set by {setter.name} at {setter.line}" if setter else ""
    what = f"{cb} holds {cb.dtype.label}, but the {key} is {used.label}{set_by}: its bytes are {result}."
    call = f"{_RECONFIG[key]}({cb.index})" if key in _RECONFIG else f"reconfig_data_format for {cb}"
    advice = f"Call {call} before {action.name}."
    second, other = next(((one, its) for one, its in misread if its is not cb), (None, None))
    if second and other and not packs:
        what += f" Likewise {other} holds {other.dtype.label}, and is read as {FORMATS[second.value].label}."
        a, b = (other, cb) if key == SRC_B else (cb, other)
        both = f"reconfig_data_format({a.index}, {b.index})" if key in _RECONFIG else "reconfig_data_format for both"
        advice = f"Call {both} before {action.name}."
        if setter and key in _RECONFIG and used is other.dtype and FORMATS[second.value] is cb.dtype:
            what += f" The two are swapped: {action.name} reads {a} through SrcA, and {b} through SrcB."
            reverses = ", or give it <SrcOrder::Reverse>" * ("matmul" in action.name and "startup" in setter.name)
            advice = f"Swap the two CBs in {setter.name} at {setter.line}{reverses}."
    evidence.report(action, KIND, what, advice, cb.index)


def check_tensor_formats(evidence: Evidence) -> None:
    """A tiled tensor's format against that of the CB through which the compute kernel reads or writes it."""
    launch, events = evidence.launch, evidence.events
    tensors = [one for one in (*launch.inputs, *launch.outputs) if one.buffer and one.spec.tiled]
    for core in {id(setup): core for core, setup in reversed(events.cores.items())}.values() if launch.by_user else ():
        for cb in events.cores[core].cbs.values():
            others = [one for one in tensors if not _suits(evidence, core, cb, one)]
            for tensor, acts in ((one, acts) for one in others for acts in _THROUGH_CBS):
                if action := _passing_through(evidence, core, cb, tensor, *acts):
                    _report_tensor_format(evidence, action, cb, tensor)


_THROUGH_CBS = ((Act.READ, Act.UNPACK), (Act.WRITE, Act.PACK))


def _suits(evidence: Evidence, core: CoreCoord, cb: CircularBuffer, tensor: Snapshot) -> bool:
    """Another format of the same width is a cast of bits, and CBs that share their memory may have several."""
    sharing = (one for one in evidence.events.cores[core].cbs.values() if one.address < cb.end and cb.address < one.end)
    return any(one.dtype.tile_bytes == tensor.spec.dtype.tile_bytes or one.foreign_format for one in sharing)


def _passing_through(
    evidence: Evidence, core: CoreCoord, cb: CircularBuffer, tensor: Snapshot, transfer: Act, use: Act
) -> Action | None:
    """The first transfer between the tensor and the CB, if the compute kernel works on those very bytes."""
    assert tensor.buffer is not None
    actions, buffer = evidence.events.actions, tensor.buffer
    near, far = ("target", "source") if transfer is Act.READ else ("source", "target")
    start = noc_address(evidence.chip.node_of[core], cb.address)
    uses = evidence.rows_on(core, use)
    uses = uses[(start <= actions[far][uses]) & (actions[far][uses] < start + cb.size)]
    if not len(uses) or cb.aliased:
        lies_over = len(uses) and not buffer.pages.in_dram and buffer.address == cb.address
        return evidence.action(uses[0]) if lies_over else None
    rows = evidence.rows_on(core, transfer)
    nodes, offsets = split_address(actions[far][rows])
    in_tensor = (is_dram(nodes) == buffer.pages.in_dram) & (buffer.address <= offsets) & (offsets < buffer.end)
    rows = rows[in_tensor & np.isin(actions[near][rows], actions[far][uses])]
    # A kernel that stores into the page converts the values itself.
    stores = actions["target"][evidence.rows_on(core, Act.STORE)]
    is_converted = ((start <= stores) & (stores < start + cb.size)).any()
    return evidence.action(rows[0]) if len(rows) and not is_converted else None


def _report_tensor_format(evidence: Evidence, action: Action, cb: CircularBuffer, tensor: Snapshot) -> None:
    assert tensor.buffer is not None
    dtype, is_input = tensor.spec.dtype, action.act in (Act.READ, Act.UNPACK)
    if evidence.is_news(action.line, cb_subject(cb.index)):
        what = (
            f"{cb} is declared as {cb.dtype.label}, but its tiles {'come from' if is_input else 'go to'} "
            f"{tensor.buffer.describe()}. Nothing converts them on the way, so they are read "
            f"as {cb.dtype.label if is_input else dtype.label}."
        )
        advice = f"Give {cb} the format {dtype.label}, with pages of {dtype.tile_bytes} B."
        evidence.report(action, KIND, what, advice, cb.index)
