"""A saved file holds all of a recording, results included, so that replaying it only copies."""

import dataclasses
import json

import numpy as np
import pytest
from programs import copy_tiles, launch, put, read_tiles, recorded, sharded, whole_numbers, write_tiles
from recordings import KEPT, digests

from engine import ttnn
from engine.effects.effect import Rule
from engine.events import tables
from engine.events.code import Form, Parameter, Scope, Site, Variable
from engine.events.log import Core, Events, Thread
from engine.hardware.chips import WORMHOLE, Chip
from engine.hardware.cores import CoreCoord
from engine.placement.allocator import Line
from engine.recording import archive, launches
from engine.recording.launches import Launch
from engine.recording.model import Op, Recording
from engine.recording.replay import Replay
from engine.recording.saved import container, event_schema, files, schema
from engine.recording.saved.composites import Record
from engine.recording.saved.kinds import Kind

NOT_SAVED = {
    Chip: {"may_grow"},
    Launch: {"make_events", "held_bytes", "deferred"},
    Recording: {"write_indexes", "folder", "gather_sources"},
}
X = whole_numbers(2, 40, 36) / 8
CBS = {0: (ttnn.bfloat16, 2), 16: (ttnn.bfloat16, 2)}


@pytest.fixture
def reopened(tmp_path):
    def reopen(recording):
        archive.save(recording, tmp_path / "run.tsrec")
        return archive.load(tmp_path / "run.tsrec")

    return reopen


def records(kind):
    if isinstance(kind, Record):
        yield kind
    parts = kind.values() if isinstance(kind, dict) else vars(kind).values() if isinstance(kind, Kind) else ()
    for part in parts:
        yield from records(part)


def rule_classes(cls=Rule):
    return {cls}.union(*(rule_classes(child) for child in cls.__subclasses__() if "version1" not in child.__module__))


def test_the_schema_has_every_field_and_every_rule():
    found = {
        record.cls: set(record.fields) for root in (schema.CONTENTS, event_schema.EVENTS) for record in records(root)
    }
    for cls, saved in found.items():
        declared = getattr(cls, "_fields", None) or [field.name for field in dataclasses.fields(cls)]
        assert saved == set(declared) - NOT_SAVED.get(cls, set()), f"Add {cls.__name__}'s new field to the schema"
    assert {cls for cls in rule_classes() if not cls.__subclasses__()} <= found.keys()


@pytest.mark.parametrize("schedule", [None, 3])
def test_every_write_is_the_same_in_the_file_with_no_rule_run(monkeypatch, reopened, schedule):
    with recorded(schedule=schedule) as (recording, device):
        x = put(X, device)
        ttnn.matmul(ttnn.softmax(x), x, transpose_b=True, core_grid=ttnn.CoreGrid(y=1, x=2))
        rows = ttnn.to_layout(x, ttnn.ROW_MAJOR_LAYOUT)
        ttnn.sum(ttnn.typecast(ttnn.to_layout(rows[:, 3:9, :5], ttnn.TILE_LAYOUT), ttnn.bfloat8_b), 1)
        shards = put(whole_numbers(64, 32), device, memory_config=sharded("HEIGHT", 2, 1, (32, 32)))
        ttnn.add_(shards, shards)
        launch([x], ttnn.empty_like(x), CBS, read_tiles(0), copy_tiles, write_tiles(), cores=2)
    live, opened = digests(recording), reopened(recording)
    for rule in rule_classes():
        monkeypatch.setattr(rule, "run", None)
        monkeypatch.setattr(rule, "mark", None)
    assert digests(opened) == live == digests(reopened(opened))


def test_stacks_and_locals_are_kept(reopened):
    core, line = CoreCoord(0, 0), Line("reader.cpp", 7)
    events = Events(1, {core: Core({})}, [Thread(core, "compute", "kernel", line, part="math", finished=True)])
    events.sites, events.calls = [Site("", line)], np.array([(0, 0, 1, 0)], tables.CALL)
    events.scopes = [Scope("kernel_main", line, (Variable("tile", Form.UNSIGNED, -8),)), Scope("helper", line)]
    events.frames = np.array([(-1, 0, 0xFFB00100), (0, 1, 0xFFB000E0)], tables.FRAME)
    events.locals = np.array([(0, 0xFFB000F8, 42)], tables.LOCAL)
    events.links = np.array([(0, 0, 1, 2, 3, 4, 0, 0)], tables.LINK)
    program = Launch("program", 0, 0, steps=1, checked=True)
    program.events = events
    recording = Recording(WORMHOLE, ttnn="0.81.1", ops=[Op(0, "generic_op", line, launches=[program], last_step=1)])
    opened = reopened(recording).ops[0].launches[0].events
    assert opened.scopes == events.scopes and opened.threads[0].part == "math"
    assert all(np.array_equal(getattr(opened, name), getattr(events, name)) for name in ("frames", "locals", "links"))


def test_a_recording_outlives_its_file(tmp_path):
    with recorded() as (recording, device):
        ttnn.exp(put(X, device))
    archive.save(recording, tmp_path / "run.tsrec")
    opened = archive.load(tmp_path / "run.tsrec", lazily=True)
    (tmp_path / "run.tsrec").unlink()
    assert digests(opened) == digests(recording)


def test_a_kept_file_of_version_2_opens_with_its_own_values():
    """If this fails, the schema has changed in a way that needs a new version. Do not make the file again."""
    recording = archive.load(KEPT / "version-2" / "run.tsrec")
    assert digests(recording) == json.loads((KEPT / "version-2" / "digests.json").read_text())["run.tsrec"]
    assert [finding.kind for finding in recording.findings] == ["deadlock"] and recording.ops[0].variable == "x"


@pytest.mark.parametrize("host, frame", [("builtin", tables.NONE), ("0.81.1", 0)])
def test_what_version_2_left_unsaid_is_filled_in(reopened, monkeypatch, host, frame):
    core, line = CoreCoord(0, 0), Line("reader", 7)
    threads = [Thread(core, role, "kernel", line, by_user=role == "reader") for role in ("reader", "writer")]
    events = Events(1, {core: Core({})}, threads, [Site("call", line, (Parameter("step", Form.SIGNED),))])
    events.calls, events.words = np.array([(0, 0, frame, 0)], tables.CALL), np.array([0xFFFFFFFE])
    events.scopes, events.frames = [Scope("kernel_main", line)], np.array([(-1, 0, 0)], tables.FRAME)
    program = Launch("program", 0, 0, steps=1)
    program.events = events
    recording = Recording(WORMHOLE, ttnn=host, ops=[Op(0, "generic_op", line, launches=[program], last_step=1)])

    def facts(opened):
        own = opened.ops[0].launches[0].events
        flags = [(thread.held_to_harm, thread.uses_firmware_memory) for thread in own.threads]
        return opened.has_unlisted_tensors, flags, own.call(0).arguments[0].first

    as_saved = (False, [(False, False)] * 2, 0xFFFFFFFE)
    assert facts(reopened(recording)) == as_saved
    monkeypatch.setattr(files, "VERSION", 2)
    assert facts(reopened(recording)) == (as_saved if host == "builtin" else (True, [(False, True), (True, True)], -2))


def test_the_events_of_a_long_launch_are_read_once(reopened, monkeypatch):
    monkeypatch.setattr(files, "_LONG_STEPS", 1000)
    monkeypatch.setattr(files, "_MANY_WRITES", 100)
    monkeypatch.setattr(launches, "_KEPT_EVENT_BYTES", 0)
    with recorded() as (recording, device):
        for side in (32, 512, 32, 32):
            ttnn.exp(put(whole_numbers(side, side), device))
    opened = reopened(recording)
    short, long, *others = (op.launches[0] for op in opened.ops if op.name == "exp")
    before = [launch.events for launch in (short, long, *others)]
    assert short.events is not before[0] and long.events is before[1]
    assert Replay(opened).index(long) is Replay(opened).index(long)


def test_more_blocks_than_are_compressed_at_a_time(reopened, monkeypatch):
    monkeypatch.setattr(container, "_BLOCKS_AT_A_TIME", 2)
    with recorded() as (recording, device):
        ttnn.exp(put(whole_numbers(320, 512) / 16, device))
    assert digests(reopened(recording)) == digests(recording)
