"""Files that release 0.1.0 saved open whole, with the values that it replayed from them.

The files and digests are kept as that release made them. If a test here fails, mend the migration, never the files.
"""

import functools
import json

import pytest
from recordings import KEPT, all_writes, digests

from engine.effects.effect import Rule
from engine.explain.call_text import call_text
from engine.explain.why import why_output
from engine.recording import archive
from engine.recording.replay import Replay

DIGESTS = json.loads((KEPT / "version-1" / "digests.json").read_text())


@functools.cache
def opened(name):
    return archive.load(KEPT / "version-1" / name)


def subclasses(cls):
    return [cls, *(descendant for child in cls.__subclasses__() for descendant in subclasses(child))]


@pytest.mark.parametrize("name", DIGESTS)
def test_every_write_is_as_it_was_whatever_todays_rules_compute(monkeypatch, name):
    for rule in subclasses(Rule):
        if "version1" not in rule.__module__ and rule.__name__ != "Copy":
            monkeypatch.setattr(rule, "run", None)
            monkeypatch.setattr(rule, "mark", None)
    assert digests(archive.load(KEPT / "version-1" / name)) == DIGESTS[name]


def test_the_files_use_every_rule():
    used = {type(write.rule).__name__ for name in DIGESTS for op in opened(name).ops for write in all_writes(op)}
    assert used == {"Copy", "Store", "Increment", "Expire", "Fpu", "Sfpu", "Reduce", "DstReduce", "Matmul", "Pack"}


def test_findings_chains_and_sources_are_kept():
    recording = opened("faults.tsrec")
    assert [finding.kind for finding in recording.findings] == ["shared-exponent", "uninitialized-read", "deadlock"]
    replay = Replay(recording)
    for op in recording.ops:
        for launch in op.launches:
            for snapshot in launch.outputs:
                index = (0,) * len(snapshot.spec.shape)
                hops = why_output(replay, op, snapshot, index)
                assert op.error or hops[0].value == hops[:2][-1].value == snapshot.values()[index]
            assert all(site.line.file in recording.sources for site in launch.events.sites)


def test_calls_keep_the_parameters_that_they_had():
    recording = opened("arithmetic.tsrec")
    made = (launch.events for op in recording.ops for launch in op.launches)
    texts = {call_text(recording.chip, events.call(n)) for events in made for n in range(events.steps)}
    assert {"mask_tile(dst=0, mask=2, value=-1)", "power_tile(dst=0, exponent=0.5)", "softplus_tile(dst=0)"} <= texts
    assert "reduce_init(a=0, scaler=1, out=16, pool=MAX, dim=REDUCE_COL)" in texts


def test_a_deadlock_names_the_threads_that_wait():
    launch = opened("kernels.tsrec").ops[-1].launches[0]
    waiting = [(launch.events.threads[wait.thread].role, wait.resource, wait.is_root) for wait in launch.waits]
    assert waiting == [("writer", "CB 16", True)]
