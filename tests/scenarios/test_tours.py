"""Each stop points at the cell that its sentence is about."""

import math
import subprocess
import sys

import pytest
import torch
from tours import cell_at

from engine.hardware.chips import BLACKHOLE
from engine.recording import archive
from scenarios.catalog import all_scenarios, builtin_scenarios
from views import palette
from views.palette import CONSTANT, DATA, NEVER_WRITTEN, PADDING, SPOILED, WRONG
from workbench.commands.replay import run_variant


def given(*index, which=0):
    """An element of the script's first tensor, or of a later one."""
    return lambda run: [op for op in run.recording.ops if op.name == "from_torch"][which].outputs[0].values()[index]


def about(value, tolerance=0.01):
    return pytest.approx(value, rel=tolerance)


def first_exps(run):
    return [math.exp(given(0, 0, column)(run)) for column in (0, 1)]


WIDE_3 = torch.tensor(0x40404040, dtype=torch.int32).view(torch.float32).item()
SCORE = given(0, 0, 0, 0, which=1)
# For each stop, the value in its cell and that cell's state. A value may be a function of the variant's run.
CELLS = {
    "softmax-padding": [
        (0, PADDING),
        (1, PADDING),
        (lambda run: about(sum(first_exps(run)) + 30), SPOILED),
        (lambda run: about(first_exps(run)[1] / (sum(first_exps(run)) + 30)), WRONG),
        (-math.inf, PADDING),
        (0, PADDING),
    ],
    "softmax-sharded": [
        (given(0, 0, 0, 0), DATA),
        (given(0, 0, 0, 3), PADDING),
        (lambda run: about(math.exp(given(0, 0, 0, 3)(run))), PADDING),
        (about(1 / 32, 0.1), WRONG),
        (0, PADDING),
        (about(1 / 3), WRONG),
    ],
    "transpose-sharded": [(given(0, 0, 32, 0), DATA)] * 2 + [(given(0, 0, 32, 1), DATA)] * 2,
    "permute-nd": [(given(0, 0, 0, 0, 0), DATA)] + [(given(0, 0, 0, 0, 1), DATA)] * 4,
    "permute-composite": [(0, PADDING), (1, DATA), (0, DATA), (0, PADDING)],
    "permute-rank": [(given(0, 0, 0), DATA)] * 2 + [(given(0, 0, 0, which=1), DATA), (given(0, 0, 0), DATA)],
    "untilize-uninit": [
        (given(0, 0, 0, 31, 31), DATA),
        (given(0, 0, 0, 0, 0), DATA),
        (0, NEVER_WRITTEN),
        (given(0, 0, 0, 31, 31), None),
        (given(0, 0, 1, 1, 24), DATA),
    ],
    "transpose-l1-overflow": [(given(0, 0, 0, 0), DATA)] * 4,
    "permute-alignment": [(192, DATA), (0, NEVER_WRITTEN), (196, DATA), (196, WRONG), (192, DATA)],
    "pad-refused": [(0, PADDING), (0, PADDING), (WIDE_3, WRONG), (3, DATA)],
    "pad-ignored": [(0, PADDING), (0, PADDING), (0, WRONG), (3, CONSTANT)],
    "pad-fill": [(WIDE_3, CONSTANT), (0, NEVER_WRITTEN), (0, WRONG), (WIDE_3, WRONG), (3, DATA)],
    "pad-sharded": [(given(0, 0, 0, 3), DATA)] * 2 + [(3, CONSTANT), (given(0, 0, 0, 3), DATA)],
    "where-dtype": [(SCORE, DATA)]
    + [(lambda run: torch.tensor(SCORE(run)).bfloat16().item(), None)] * 2
    + [(SCORE, DATA)] * 2,
    "binary-dtype": [(1 + 2**-10, DATA), (1, DATA), (1 + 2**-10, DATA), (about(1.001, 1e-6), DATA)],
    "cb-formats": [(given(0, 0, which=1), DATA)] * 2 + [(lambda run: given(0, 0, which=1)(run) + 1, DATA)] * 2,
    "cb-deadlock": [(1, CONSTANT), (given(32, 0), DATA), (0, NEVER_WRITTEN), (lambda run: run.wanted[0].item(), DATA)],
    "missing-barrier": [(0, NEVER_WRITTEN), (0, NEVER_WRITTEN), (0, None), (given(0, 0), DATA)],
    "bfp8-padding": [
        (0, PADDING),
        (math.inf, PADDING),
        (0, SPOILED),
        (lambda run: about(run.wanted[0, 16].item(), 0.03), DATA),
    ],
}


@pytest.mark.parametrize("id", CELLS)
def test_each_stop_shows_what_it_says(played, id):
    for stop, (value, state) in zip(all_scenarios()[id].tour, CELLS[id], strict=True):
        run = played(id, stop.variant)
        seen, seen_state = cell_at(run.recording, stop.find(run.recording))
        assert seen == (value(run) if callable(value) else value), stop.text
        assert state in (None, seen_state), (stop.text, palette.CELL_STATES[seen_state])


@pytest.mark.parametrize("id", all_scenarios())
def test_each_tour_has_three_to_six_stops_and_visits_bug_and_fix(id):
    scenario = all_scenarios()[id]
    assert 3 <= len(scenario.tour) <= 6
    assert {"bug", scenario.cure} <= {stop.variant for stop in scenario.tour} <= scenario.variants.keys()


@pytest.mark.parametrize("id", ["softmax-padding", "pad-fill", "cb-deadlock"])
def test_anchors_follow_events_on_another_chip_and_schedule(id):
    scenario = all_scenarios()[id]
    runs = {name: run_variant(scenario, name, BLACKHOLE, schedule=3) for name in scenario.variants}
    for stop, (value, _) in zip(scenario.tour, CELLS[id], strict=True):
        run = runs[stop.variant]
        assert cell_at(run.recording, stop.find(run.recording))[0] == (value(run) if callable(value) else value)


def test_an_anchor_says_when_its_event_is_missing(played):
    with pytest.raises(LookupError):
        all_scenarios()["softmax-padding"].tour[2].find(played("softmax-padding", "fix").recording)


FIND_IN_SAVED = """
import functools, sys
from engine.recording import archive
from scenarios.catalog import builtin_scenarios

load = functools.cache(archive.load)
for scenario in builtin_scenarios().values():
    for stop in scenario.tour:
        print(stop.find(load(f"{sys.argv[1]}/{scenario.id}.{stop.variant}")))
assert "torch" not in sys.modules
"""


def test_anchors_work_on_saved_recordings_without_torch(played, tmp_path):
    stops = [(scenario.id, stop) for scenario in builtin_scenarios().values() for stop in scenario.tour]
    for id, variant in {(id, stop.variant) for id, stop in stops}:
        archive.save(played(id, variant).recording, tmp_path / f"{id}.{variant}")
    printed = subprocess.check_output([sys.executable, "-c", FIND_IN_SAVED, tmp_path], text=True)
    assert printed.splitlines() == [str(stop.find(played(id, stop.variant).recording)) for id, stop in stops]
