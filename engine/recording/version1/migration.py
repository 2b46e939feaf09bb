"""A file of version 1 as today's recording, whose launches work out their results with version 1's own rules."""

import zipfile
from dataclasses import fields
from enum import Enum
from functools import partial
from itertools import accumulate
from types import SimpleNamespace
from typing import Any

import numpy as np

from engine import limits
from engine.effects.effect import Effect, Region, Rule
from engine.effects.moves import COPY
from engine.events.log import Core, Events, Thread
from engine.events.states import CircularBuffer, DstState
from engine.hardware.chips import Chip
from engine.hardware.cores import CoreCoord, CoreRange, CoreRangeSet
from engine.hardware.formats import DataType
from engine.placement import config
from engine.placement.allocator import Buffer, Event, Line
from engine.placement.pages import Accessor, PageMap
from engine.placement.spec import TensorSpec
from engine.recording import lockstep
from engine.recording.deferred import DeferredWrites
from engine.recording.findings import Finding
from engine.recording.launches import Launch, Wait, host_events
from engine.recording.model import Golden, Op, Recording
from engine.recording.saved import event_schema, schema
from engine.recording.saved.consistency import check_chip, check_recording
from engine.recording.saved.container import check, read_member
from engine.recording.saved.event_consistency import check_runs
from engine.recording.snapshots import Snapshot
from engine.recording.version1 import calls, contractions, elementwise, numbers, packing
from engine.recording.version1.objects import Type, decode

_MOST_STEPS = _MOST_ADDRESSES = 1 << 25  # In one launch. Version 1 could not hold more in memory.
_MEMBERS = {"objects.json": limits.MAX_FILE_JSON_BYTES, "arrays.bin": limits.MAX_FILE_BYTES}
_REDUCE = "operands rounding pool dim count"
# Each rule with its fields, and its tag in today's schema.
_RULES: dict[Any, tuple[str, str]] = {
    elementwise.Store: ("", "store"),
    elementwise.Increment: ("", "increment"),
    elementwise.Expire: ("", "expire"),
    elementwise.Fpu: ("operands function result rounding fidelity", "fpu"),
    elementwise.Sfpu: ("operands function result rounding parameters", "sfpu"),
    contractions.Reduce: (_REDUCE, "reduce"),
    contractions.DstReduce: (_REDUCE, "dst_reduce"),
    contractions.Matmul: ("operands rounding rows depth columns fidelity", "matmul"),
    packing.Pack: ("source result count item_bytes arrangement mask precise accumulates", "pack"),
}
_TYPES = {rule.__name__: Type(rule, names) for rule, (names, _) in _RULES.items()} | {
    "Recording": Type(Recording, "chip title scenario ops buffers findings sources output failure status notes", True),
    "Op": Type(
        Op, "index name line arguments inputs outputs launches last_step golden error refused_cbs faulty dropped", True
    ),
    "Launch": Type(
        SimpleNamespace,
        "name op first_step inputs outputs gangs threads ticks effects waits steps by_user checked",
        True,
    ),
    "Gang": Type(SimpleNamespace, "cores cbs dst_capacity changes", True),
    "Thread": Type(SimpleNamespace, "role name home gang calls runtime_args constants finished", True),
    "Golden": Type(Golden, "exact values wrong"),
    "Finding": Type(Finding, "kind severity what advice op step file line core cb index repeats"),
    "Snapshot": Type(Snapshot, "spec buffer pages data_op padding_op unset"),
    "Wait": Type(Wait, "thread resource ledger on is_root"),
    "CircularBuffer": Type(CircularBuffer, "index name dtype page_size size address aliased row_width"),
    "CBState": Type(lambda **_: None, "write_pointer read_pointer received acked reserved waited"),
    "DstState": Type(DstState, "sections computing packing formats"),
    "Effect": Type(Effect, "rule target sources immediate lanes issued tick"),
    "Region": Type(Region, "addresses size"),
    "Copy": Type(lambda: COPY, ""),
    "Operand": Type(elementwise.Operand, "dtype fraction_bits view"),
    "Chip": Type(
        Chip,
        "name grid l1_size l1_base dram_banks dram_size dram_base dram_alignment cb_count noc_columns noc_first_row "
        "packer_per_face",
    ),
    "CoreCoord": Type(CoreCoord, "x y"),
    "CoreRange": Type(CoreRange, "start end"),
    "CoreRangeSet": Type(lambda rectangles: CoreRangeSet(rectangles[:256]), "rectangles"),
    "Buffer": Type(Buffer, "label pages page_count page_bytes address size allocated freed"),
    "Event": Type(Event, "op launch line"),
    "Line": Type(Line, "file number"),
    "PageMap": Type(PageMap, "in_dram pitch nodes shard columns"),
    "Accessor": Type(Accessor, "pages address"),
    "TensorSpec": Type(TensorSpec, "shape dtype layout memory padded_to"),
    "MemoryConfig": Type(config.MemoryConfig, "memory_layout buffer_type shard_spec"),
    "ShardSpec": Type(
        lambda grid, extent, orientation: config.ShardSpec(grid, extent, orientation), "grid extent orientation"
    ),
}
_ENUMS = {
    enum.__name__: enum
    for enum in (
        *(DataType, config.Layout, config.BufferType, config.TensorMemoryLayout, config.ShardOrientation),
        *(numbers.MathFidelity, contractions.PoolType, contractions.ReduceDim, calls.SrcOrder, calls.BroadcastType),
    )
}


def migrate(archive: zipfile.ZipFile, manifest: dict[str, Any]) -> Recording:
    check(manifest["fields"] == {name: kind.fields.split() for name, kind in _TYPES.items()}, "unknown fields")
    text, blob = (read_member(archive, name, most) for name, most in _MEMBERS.items())
    recording = decode(text, blob, _TYPES, _ENUMS)
    check(type(recording) is Recording, "its last object is not a recording")
    check_chip(schema.CHIP.read(schema.CHIP.write(recording.chip, None), None))  # type: ignore[arg-type]
    for op in recording.ops:
        op.launches = [_launch(old, recording.chip) for old in op.launches]
    check_recording(recording)
    return recording


def _launch(old: Any, chip: Chip) -> Launch:
    launch = Launch(old.name, old.op, old.first_step, old.inputs, old.outputs, steps=old.steps)
    launch.by_user, launch.checked = old.by_user, old.checked
    _check_effects(old.effects, chip)
    if not old.threads and old.outputs and old.effects:
        (written,) = old.effects
        launch.events = host_events(written.target.addresses.ravel(), written.target.size, written.immediate)
        return launch
    widths = [len(old.gangs[thread.gang].cores) for thread in old.threads]
    first_threads = list(accumulate(widths, initial=0))
    first_calls = list(accumulate((widths[thread] for thread in old.ticks), initial=0))
    check(first_threads[-1] <= 3 * len(chip.cores), "a launch has more threads than the chip")
    check(first_calls[-1] == old.steps <= _MOST_STEPS, "a launch has the wrong number of steps")
    launch.waits = [
        Wait(first_threads[w.thread], w.resource, w.ledger, tuple(first_threads[n] for n in w.on), w.is_root)
        for w in old.waits
    ]
    launch.deferred = DeferredWrites(old.effects)
    launch.make_events = partial(_events, old, chip, launch.deferred, first_calls)
    return launch


def _check_effects(effects: list[Effect], chip: Chip) -> None:
    """They are about to be run, before the checks of today's format have seen them."""
    regions = [region for effect in effects for region in (effect.target, *effect.sources)]
    counts = [region.addresses.size for region in regions]
    check(sum(counts) <= _MOST_ADDRESSES, "a launch has too many writes")
    check(all(region.addresses.ndim == 2 and type(region.size) is int for region in regions), "a write has no shape")
    sizes = np.array([region.size for region in regions], np.int64).repeat(counts)
    addresses = np.concatenate([np.zeros(0, np.int64), *(r.addresses for r in regions)], axis=None, casting="no")
    check_runs(addresses, sizes, chip)
    check(sizes.sum() <= limits.MAX_LAUNCH_WRITTEN, "a launch writes too much")


def _events(old: Any, chip: Chip, deferred: DeferredWrites, first_calls: list[int]) -> Events:
    events, streams = Events(), []
    for thread in old.threads:
        gang = old.gangs[thread.gang]
        events.cores |= dict.fromkeys(gang.cores, Core(gang.cbs, gang.dst_capacity))
        for core, arguments in zip(gang.cores, thread.runtime_args, strict=True):
            own = Thread(core, thread.role, thread.name, thread.home, arguments, thread.constants)
            own.by_user, own.finished = old.by_user, thread.finished
            events.threads.append(own)
        streams.append(lockstep.Stream(len(gang.cores), thread.calls))
    lockstep.tabulate_calls(events, streams, old.ticks, calls.declared)
    lockstep.tabulate_waits(events, chip)
    lockstep.tabulate_changes(events, (change for gang in old.gangs for change in gang.changes), first_calls)
    deferred.tabulate(events, first_calls)
    events.rules = [_explaining(rule) for rule in events.rules]
    return events


def _explaining(rule: Rule) -> Rule:
    """Today's rule that tells where this one's elements come from. It is never run."""
    if rule is COPY:
        return rule
    return event_schema.RULE.read([_RULES[type(rule)][1], _as_json(rule)], None)  # type: ignore[arg-type]


def _as_json(value: Any) -> Any:
    if isinstance(value, Rule | elementwise.Operand):
        return {field.name: _as_json(getattr(value, field.name)) for field in fields(value)}  # type: ignore[arg-type]
    if isinstance(value, tuple):
        return [_as_json(part) for part in value]
    return value.name if isinstance(value, Enum) else value
