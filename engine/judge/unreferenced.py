"""Faults that need no reference: a result that nothing wrote, and indices that lead nowhere."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from engine.events.tables import BY_FABRIC, Act
from engine.explain import causes
from engine.explain.places import index_text
from engine.hardware.addresses import is_dram, split_address
from engine.hardware.tiles import TILE
from engine.judge.cases import Case
from engine.judge.reference import OutOfRange
from engine.recording.findings import ERROR, WARNING, Finding
from engine.recording.launches import Launch
from engine.recording.model import Op
from engine.recording.snapshots import Snapshot
from engine.torch_bridge import as_numpy

_MOST_INDICES = 64
_FAR_ENDS = ((Act.READ, "source"), (Act.WRITE, "target"))


def has_packets(launch: Launch) -> bool:
    return not launch.make_events and bool((launch.events.actions["noc"] & BY_FABRIC).any())


def finding_in(op: Op, case: Case) -> Finding | None:
    """For an op that has no reference."""
    if not case.launches or case.by_user:
        return None
    return unwritten_result(op, case, {}) or _wrong_indices(op, case) or _stray_index(op, case)


def unwritten_result(op: Op, case: Case, is_free: Mapping[Snapshot, Any]) -> Finding | None:
    """`is_free` has each result that a reference speaks of, with the elements that it leaves undefined."""
    run, name = case.run, case.call.name
    if case.by_user:
        return None
    for number in case.unused_outputs:
        what = f"{name} never writes the tensor that it is given as {case.call.argument_with(number)}."
        return causes.at_op(
            op, "uninitialized-read", what, "This is a fault of the op. Use the tensor that it returns."
        )
    is_input_unset = any(one.unset is not False for number, one in enumerate(run.operands) if number not in run.written)
    for output in run.returned:
        is_given = any(one.buffer is output.buffer for one in run.operands)
        if output.unset is False or not output.spec.volume or is_input_unset or is_given:
            continue
        flags = causes.unset_elements(output)
        if is_free.get(output) is not None:
            flags &= ~output.spec.paged(as_numpy(is_free[output]))
        if count := int(flags.sum()):
            # An op across chips may return scratch, or a result that only another chip gets.
            is_blank = count == output.spec.volume and not any(map(has_packets, case.launches))
            index, is_sure = output.spec.first_index(flags), output in is_free or is_blank
            what = (
                f"{name} leaves {count:,} of {output.spec.volume:,} output elements unwritten, such as "
                f"{index_text(index)}. They hold whatever the memory held."
            )
            advice = "This is a fault of the op." if is_sure else "Use only the part that it writes."
            return causes.at_op(op, "uninitialized-read", what, advice, ERROR if is_sure else WARNING, index)
    return None


def _wrong_indices(op: Op, case: Case) -> Finding | None:
    run = case.run
    if (
        len(run.returned) != 2
        or not run.operands
        or [one.spec.dtype.is_integer for one in run.returned] != [False, True]
    ):
        return None
    from engine.judge.indices import against_own_values
    from engine.judge.operands import values_of

    values, chosen = map(values_of, run.returned)
    if (found := against_own_values(chosen, values, values_of(run.operands[0]).float())) is None:
        return None
    flags, remark = found
    index = tuple(map(int, np.argwhere(as_numpy(flags))[0]))
    what = (
        f"{int(flags.sum()):,} of the {flags.numel():,} integers that {case.call.name} returns do not fit its values: "
        f"{index_text(index)} is {int(chosen[index]):,}. {remark}"
    )
    return causes.at_op(op, "golden-mismatch", what, "This is a fault of the op.")


def _stray_index(op: Op, case: Case) -> Finding | None:
    """A kernel reaches past a tensor's last page, to just where one of the op's integers would lead it."""
    operands = [one for one in case.run.operands if one.buffer and one.pages is not None and one.spec.volume]
    integers = [one.values().astype(np.int64).ravel() for one in operands if one.spec.dtype.is_integer]
    if not integers:
        return None
    given = np.unique(np.concatenate(integers))
    for tensor in operands:
        spec, pages = tensor.spec, _pages_past(tensor, case)
        for dim, size in enumerate(spec.shape_2d[:-1]) if len(pages) else ():
            stride = math.prod(spec.pages_by_dimension[dim + 1 :])
            for index in given[given >= size][:_MOST_INDICES].tolist():
                first = index // (TILE if spec.tiled and dim == len(spec.shape_2d) - 2 else 1) * stride
                end = first + spec.page_count - (spec.pages_by_dimension[dim] - 1) * stride
                if ((first <= pages) & (pages < end)).any():
                    from engine.judge.wording import out_of_range

                    what = f"places along dimension {dim} of a {spec.describe()} tensor"
                    return out_of_range(op, case, OutOfRange(index, size, what))
    return None


def _pages_past(tensor: Snapshot, case: Case) -> np.ndarray:
    """The numbers of the pages that an interleaved tensor would have where transfers go that reach none of the op's."""
    buffer = tensor.buffer
    assert buffer is not None
    found = [np.zeros(0, np.int64)]
    own = {one.buffer for one in (*case.run.operands, *(one for launch in case.launches for one in launch.outputs))}
    for launch in case.launches if buffer.pages.shard is None else ():
        actions = launch.events.actions
        addresses = np.concatenate([actions[end][actions["act"] == act] for act, end in _FAR_ENDS])
        nodes, offsets = split_address(addresses[np.isin(split_address(addresses)[0], buffer.pages.nodes)])
        is_stray = offsets >= buffer.address
        for other in (one for one in own if one and one is not buffer):
            is_stray &= (is_dram(nodes) != other.pages.in_dram) | (offsets < other.address) | (offsets >= other.end)
        bank_of = {node: bank for bank, node in enumerate(buffer.pages.nodes)}
        banks = np.array([bank_of[node] for node in nodes[is_stray].tolist()], np.int64)
        found.append((offsets[is_stray] - buffer.address) // buffer.pages.pitch * len(bank_of) + banks)
    pages = np.concatenate(found)
    return pages[pages >= buffer.page_count]
