"""One launch's events span two programs on two chips. They are joined from two runs, which use the same addresses."""

from dataclasses import replace

import numpy as np
import pytest
from programs import copy_tiles, launch, put, read_tiles, recorded, whole_numbers, write_tiles
from recordings import digests

from engine import ttnn
from engine.checks.launch import check_launch
from engine.checks.loops import compiling
from engine.events.log import Events
from engine.events.tables import Act
from engine.explain.places import cb_slot_address
from engine.hardware.addresses import chip_of, is_dram, noc_address, node_on_chip, split_address
from engine.hardware.cores import CoreCoord
from engine.recording import archive
from engine.recording.launches import Launch
from engine.recording.model import Op, Recording
from engine.recording.replay import Moment, Replay

CORE, TO_CHIP_1 = CoreCoord(0, 0), noc_address(node_on_chip(0, 1), 0)
TABLES = ("calls", "words", "actions", "changes", "writes", "sources", "results")
LISTS = ("threads", "sites", "keys", "values", "rules")


@pytest.fixture(autouse=True, params=["interpreted", "compiled"])
def loops(request, monkeypatch):
    monkeypatch.setattr(compiling, "_actions_seen", 0 if request.param == "interpreted" else 1 << 40)


@pytest.fixture
def reopened(tmp_path):
    def reopen(recording):
        archive.save(recording, tmp_path / "run.tsrec")
        return archive.load(tmp_path / "run.tsrec")

    return reopen


def copying(seed):
    with recorded() as (recording, device):
        x, cbs = put(whole_numbers(128, 32, seed=seed), device), dict.fromkeys((0, 16), (ttnn.bfloat16, 2))
        launch([x], ttnn.empty_like(x), cbs, read_tiles(0), copy_tiles, write_tiles(), cores=2)
    return recording


def move_to_chip_1(program, counts, sends_to_chip_0):
    """Its rows will follow so many of each table."""
    events = program.events
    for buffer in {snapshot.buffer for snapshot in program.inputs + program.outputs}:
        buffer.pages = replace(buffer.pages, nodes=tuple(node_on_chip(node, 1) for node in buffer.pages.nodes))
    events.cores = {core.on_chip(1): given for core, given in events.cores.items()}
    events.threads = [replace(thread, core=thread.core.on_chip(1), program=1) for thread in events.threads]
    numbers = {
        "calls": {"thread": "threads", "site": "sites", "words": "words"},
        "actions": {"call": "calls"},
        "changes": {"call": "calls", "key": "keys", "value": "values"},
        "writes": {"issued": "calls", "landed": "calls", "rule": "rules", "sources": "sources"}
        | dict.fromkeys(("result", "marks"), "results"),
        "sources": {"before": "writes"},
    }
    for name, columns in numbers.items():
        setattr(events, name, table := getattr(events, name).copy())
        for column, counted in columns.items():
            table[column][table[column] >= 0] += counts[counted]
    for places in (events.actions["source"], events.sources["address"]):
        places[places > 0] += TO_CHIP_1
    for places in (events.actions["target"], events.writes["target"]):
        places[(places > 0) & ~(sends_to_chip_0 & is_dram(split_address(places)[0]))] += TO_CHIP_1


@pytest.fixture
def joined(reopened):
    def join(sends_to_chip_0=False):
        recordings = [reopened(copying(seed)) for seed in (1, 2)]
        first, second = (recording.ops[-1].launches[0] for recording in recordings)
        second.keep_events()
        move_to_chip_1(second, {name: len(getattr(first.events, name)) for name in TABLES + LISTS}, sends_to_chip_0)
        one, two = first.events, second.events
        events = Events(one.steps + two.steps, one.cores | two.cores)
        for name in TABLES:
            setattr(
                events, name, np.concatenate([getattr(part, name)[: len(getattr(part, name))] for part in (one, two)])
            )
        for name in LISTS:
            setattr(events, name, [*getattr(one, name), *getattr(two, name)])
        inputs, outputs = (
            [replace(snapshot, data_op=0, padding_op=0) for snapshot in snapshots]
            for snapshots in (first.inputs + second.inputs, first.outputs + second.outputs)
        )
        both = Launch("both", 0, 0, inputs, outputs, steps=events.steps)
        both.events, buffers = events, list(dict.fromkeys(snapshot.buffer for snapshot in inputs + outputs))
        op = Op(0, "generic_op", recordings[0].ops[-1].line, launches=[both], last_step=both.steps)
        return Recording(replace(recordings[0].chip, count=2), ops=[op], buffers=buffers)

    return join


def findings_of(recording, buffers=None):
    (both,), buffers = recording.ops[0].launches, buffers or recording.buffers
    return check_launch(recording, both, buffers, [snapshot.buffer for snapshot in both.outputs])


def test_the_same_core_and_address_on_two_chips_are_apart(joined, reopened):
    live = joined()
    saved = reopened(live)
    assert digests(saved) == digests(live)
    for recording in (live, saved):
        (both,), replay = recording.ops[0].launches, Replay(recording)
        assert findings_of(recording) == []
        assert {(thread.program, thread.core.chip) for thread in both.events.threads} == {(0, 0), (1, 1)}
        assert [output.buffer.chip for output in both.outputs] == [0, 1]
        assert not np.array_equal(both.outputs[0].pages, both.outputs[1].pages)
        for output in both.outputs:
            core = CORE.on_chip(output.buffer.chip)
            slot = cb_slot_address(recording.chip, core, both.cbs_on(core)[16], 1)
            for address in (slot, output.buffer.page_address(1)):
                assert np.array_equal(replay.read(Moment(both), address, 2048).raw, output.pages[1])


def test_an_unordered_write_into_the_other_chip_is_a_race(joined, reopened):
    recording = joined(sends_to_chip_0=True)
    recording.findings = findings_of(recording)
    (finding,) = reopened(recording).findings
    assert finding.kind == "race" and "the writer on core (0,0) writes" in finding.what
    assert "the writer on core (0,0) of chip 1 writes" in finding.what
    assert finding.core == CORE.on_chip(1) != CORE
    assert (finding.as_json()["core"], finding.as_json()["chip"]) == ([0, 0], 1)


def test_a_tensor_on_one_chip_gives_no_room_on_the_other(joined):
    recording = joined()
    (both,) = recording.ops[0].launches
    writes = both.events.actions[both.events.actions["act"] == Act.WRITE]
    assert set(chip_of(split_address(writes["target"])[0])) == {0, 1}
    (finding,) = findings_of(recording, [one for one in recording.buffers if one is not both.outputs[1].buffer])
    assert (finding.kind, finding.chip) == ("out-of-bounds", 1) and "DRAM bank 0 of chip 1" in finding.what
