"""What each view shows, and why it sometimes cannot."""

import numpy as np
import pytest
import torch
from drawing import OP_VIEWS

from engine import kernel as k
from engine import limits, ttnn
from engine.hardware.chips import BLACKHOLE, WORMHOLE
from engine.hardware.cores import CoreCoord
from engine.recording.replay import Replay
from scenarios.catalog import builtin_scenarios
from tests.support.programs import copy_tiles, launch, put, read_tiles, recorded, whole_numbers, write_tiles
from views import figures
from views.data.activity import tracks_of
from views.figures.matrix import covering
from views.figures.sheet import Box
from workbench import notebook

BF16 = ttnn.bfloat16


def negated(shape, chip=WORMHOLE, **options):
    with recorded(chip=chip) as (recording, device):
        ttnn.neg(put(whole_numbers(*shape), device, **options))
    return recording


def copied(compute=copy_tiles, cbs=None, beside=lambda device: None, shape=(64, 64)):
    with recorded() as (recording, device):
        kept = beside(device)
        source, target = put(whole_numbers(*shape), device), put(torch.zeros(shape), device)
        launch([source], target, cbs or {0: (BF16, 2), 16: (BF16, 2)}, read_tiles(0), compute, write_tiles(), cores=2)
        del kept
    return recording


@pytest.fixture(scope="module")
def softmax():
    return notebook.record("softmax-padding")


@pytest.fixture(scope="module")
def deadlocked():
    def compute():
        k.cb_wait_front(1, 1)

    return copied(compute, {0: (BF16, 3), 1: (BF16, 1), 16: (BF16, 2)})


@pytest.fixture(scope="module")
def clashed():
    def hog(device):
        return ttnn.empty([72 * 32, 300 * 32], BF16, ttnn.TILE_LAYOUT, device, ttnn.L1_MEMORY_CONFIG)

    return copied(cbs={0: (BF16, 300), 16: (BF16, 200)}, beside=hog)


@pytest.mark.parametrize("scenario", builtin_scenarios())
def test_every_view_of_a_scenario_is_legible_or_says_why_not(drawn, scenario):
    recording, reasons = notebook.record(scenario), {}
    for view in OP_VIEWS:
        try:
            seen = drawn(notebook.figure(recording, view))
        except figures.NotApplicable as reason:
            reasons[view] = str(reason)
        else:
            assert recording.title in seen.text
            assert not seen.illegible(), view
    assert reasons.keys() <= {"cbs", "timeline"}
    assert all("ran no kernel" in reason for reason in reasons.values())


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((), {}),
        ((1, 1), {}),
        ((2, 3, 2, 33, 17), {}),
        ((40, 70), {"dtype": ttnn.bfloat8_b}),
        ((20_000, 4), {"chip": BLACKHOLE, "memory_config": ttnn.L1_MEMORY_CONFIG}),
        ((1000, 1100), {}),
    ],
)
def test_awkward_tensors_are_legible(drawn, shape, options):
    recording = negated(shape, **options)
    assert {view: drawn(figures.draw(recording, view)).illegible() for view in OP_VIEWS} == dict.fromkeys(OP_VIEWS, [])


def test_tiles_hatches_all_but_the_logical_corner(drawn, softmax):
    seen = drawn(figures.draw(softmax, "tiles", tensor=("input", 0)))
    left, top, right, _ = seen.bounds("tile-padding")
    cell, padding = (right - left) / 32, seen.named["tile-padding"].get_path()
    middles = [(left + (column + 0.5) * cell, top + (row + 0.5) * cell) for row in range(32) for column in range(32)]
    assert np.argwhere(~padding.contains_points(middles).reshape(32, 32)).tolist() == [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert "Padded to [8, 32, 32]" in seen.text and "The padding of input 0 holds 0, left by op 1" in seen.text
    assert f"{float(softmax.ops[3].inputs[0].values()[0, 1, 1]):.4g}" in seen.text


def test_tiles_follows_the_step(drawn):
    recording = negated((40, 40))
    before, after = (drawn(figures.draw(recording, "tiles", step=step)) for step in (0, recording.ops[1].last_step))
    assert "tile-never-written" in before.named and "Nothing has written the padding" in before.text
    assert "tile-never-written" not in after.named


def test_one_wrong_element_in_a_million_shows(drawn):
    recording = negated((1000, 1100))
    op, spec = recording.ops[1], recording.ops[1].outputs[0].spec
    values = op.outputs[0].values().astype(np.float32)
    values[500, 701] += 1000
    op.golden.exact, op.golden.values, op.golden.wrong = False, spec.paged(values), spec.paged(values > 500)
    seen = drawn(figures.draw(recording, "error"))
    assert "Wrong: 1 of 1,100,000 elements. The largest difference is 1000, at [500,701]." in seen.text
    left, right, bottom, top = seen.named["run-0-difference"].get_extent()
    x, y = seen.bounds("run-0-difference-wrong")[:2]
    assert ((y - top) / (bottom - top), (x - left) / (right - left)) == pytest.approx((0.5, 701 / 1100), abs=0.005)
    overview = drawn(figures.draw(recording, "tiles"))
    assert "Values near [500,701]" in overview.text and "whole-wrong" in overview.named


def test_error_of_a_scenario_has_the_fix_too(drawn, softmax):
    seen = drawn(notebook.figure(softmax, "error"))
    assert "softmax-padding (fix)" in seen.text
    assert "run-0-difference-wrong" in seen.named and "run-1-difference-wrong" not in seen.named
    assert np.array_equal(*(seen.named[f"run-{side}-reference"].get_array() for side in (0, 1)))


def test_the_difference_has_a_scale_of_its_own(drawn):
    with recorded() as (recording, device):
        ttnn.exp(put(torch.linspace(-1, 5, 1024).reshape(32, 32), device))
    pixels = drawn(figures.draw(recording, "error")).named["run-0-difference"].get_array().astype(float)
    assert not recording.findings and pixels[..., 2].min() < pixels[..., 2].max() / 2


def test_a_users_kernel_is_compared_with_the_other_run(drawn):
    def stale():
        k.compute_kernel_hw_startup(0, 16)
        for _ in range(2):
            k.cb_reserve_back(16, 1)
            k.cb_push_back(16, 1)

    good = copied()
    differing = np.count_nonzero(whole_numbers(64, 64))
    assert f"Wrong: {differing:,} of 4,096" in drawn(figures.draw(copied(stale), "error", other=good)).text
    assert "Every element is equal" in drawn(figures.draw(copied(), "error", other=good)).text


def test_memory_marks_the_clash_where_cbs_and_tensors_meet(drawn, clashed):
    seen = drawn(figures.draw(clashed, "memory"))
    clash, cbs, tensors = (seen.bounds(name) for name in ("clash", "cbs", "tensors"))
    assert clash == pytest.approx((cbs[0], cbs[1], cbs[2], tensors[3]))
    excess = clashed.ops[-1].refused_cbs[-1].end - clashed.buffers[0].address
    assert f"clash: {excess:,} B too many" in seen.text
    assert not seen.illegible()


def test_memory_shows_a_tensor_for_as_long_as_it_lives_among_many_ops(drawn):
    with recorded() as (recording, device):
        tensors = [ttnn.empty([32, 32], BF16, ttnn.TILE_LAYOUT, device) for _ in range(100)]
        tensors.append(ttnn.empty([32, 32], BF16, ttnn.TILE_LAYOUT, device, ttnn.L1_MEMORY_CONFIG))
        tensors += [ttnn.empty([32, 32], BF16, ttnn.TILE_LAYOUT, device) for _ in range(199)]
        ttnn.deallocate(tensors[100])
        tensors += [ttnn.empty([32, 32], BF16, ttnn.TILE_LAYOUT, device) for _ in range(99)]
    holder = WORMHOLE.core_at[WORMHOLE.l1_nodes[0]]
    seen = drawn(figures.draw(recording, "memory", core=holder))
    (left, _, right, _), (since, _, until, _) = seen.bounds("reserved"), seen.bounds("tensors")
    assert [(x - left) / (right - left) * 400 for x in (since, until)] == pytest.approx([100, 300])
    assert not seen.illegible()


def test_cbs_shows_the_rings_at_the_deadlock(drawn, deadlocked):
    seen = drawn(figures.draw(deadlocked, "cbs"))
    rings = {name for name in seen.named if "-slots-" in name}
    assert rings == {"cb-0-slots-0-1-filled", "cb-0-slots-2-2-free", "cb-1-slots-0-0-free", "cb-16-slots-0-1-free"}
    assert {name for name in seen.named if "-contents-" in name} == {"cb-0-contents-0", "cb-0-contents-1"}
    assert "waits on CB 1: needs 1 filled, has 0" in seen.text


def test_cbs_shows_the_pages_of_the_chosen_core(drawn, deadlocked):
    pixels = drawn(figures.draw(deadlocked, "cbs", core=(1, 0))).named["cb-0-contents-1"].get_array().astype(int)
    tile = whole_numbers(64, 64).numpy()[32:, 32:]
    assert np.array_equal(np.sign(pixels[..., 0] - pixels[..., 2]), np.sign(tile))


def test_cbs_of_a_clean_run_picks_a_step_with_pages_in_them(drawn):
    assert any(name.endswith(("filled", "being-read")) for name in drawn(figures.draw(copied(), "cbs")).named)


def test_timeline_marks_who_is_stuck_and_the_cause(drawn, deadlocked):
    seen = drawn(figures.draw(deadlocked, "timeline"))
    assert seen.words_in("compute-stuck") == ["stuck on CB 1, the cause"]
    assert seen.words_in("writer-stuck") == ["stuck on CB 16"]
    assert "reader-stuck" not in seen.named and "finding-0" in seen.named


def test_timeline_has_each_call_in_its_kernels_lane(drawn):
    recording = copied()
    op = recording.ops[-1]
    tracks = tracks_of(Replay(recording), op.launches[0], CoreCoord(1, 0))
    calls = {role: track.steps for role, track in tracks.items()}
    for role in calls:
        seen = drawn(figures.draw(recording, "timeline", core=(1, 0), step=int(calls[role][3])))
        x = seen.bounds("cursor")[0] + 1
        lanes = {name: seen.bounds(f"{name}-calls") for name in calls}
        busy = [
            name
            for name, box in lanes.items()
            if seen.named[f"{name}-calls"].get_path().contains_point((x, box[1] + 5))
        ]
        assert busy == [role]


def test_a_long_timeline_is_enlarged_near_the_step(drawn):
    seen = drawn(figures.draw(copied(shape=(64, 1024)), "timeline", step=0))
    assert "enlarged below" in seen.text and "Steps 1 to" in seen.text
    assert not seen.illegible()


@pytest.mark.parametrize(
    ("view", "asked", "reason"),
    [
        ("pie", {}, "no view named pie; there are tiles, shards"),
        ("tiles", {"op": 99}, "no op 99"),
        ("cbs", {"step": 10**6}, "has steps 0 to"),
        ("cbs", {"step": -1}, "no step -1"),
        ("memory", {"core": (8, 0)}, r"cores \(0,0\) to \(7,7\)"),
        ("timeline", {"core": (7, 7)}, r"runs nothing on core \(7,7\)"),
        ("cbs", {"core": (7, 7)}, r"runs nothing on core \(7,7\)"),
        ("tiles", {"tensor": ("input", 4)}, "no input 4; it has output 0, input 0"),
        ("shards", {"op": 0}, "is on the host. Ops that use device memory: 2"),
        ("timeline", {"op": 0}, r"Ops that ran kernels: 3 \(softmax\)"),
    ],
)
def test_a_view_that_does_not_apply_says_what_would(softmax, view, asked, reason):
    with pytest.raises(figures.NotApplicable, match=reason):
        figures.draw(softmax, view, **asked)


def test_a_refused_op_still_has_its_inputs(drawn, clashed):
    assert "generic_op's input 0" in drawn(figures.draw(clashed, "tiles")).text
    with pytest.raises(figures.NotApplicable, match="because it was refused. The memory view"):
        figures.draw(clashed, "cbs")
    with pytest.raises(figures.NotApplicable, match="did not finish"):
        figures.draw(clashed, "error")


@pytest.mark.parametrize("view", ["tiles", "shards"])
def test_an_empty_tensor_has_nothing_to_draw(view):
    with pytest.raises(figures.NotApplicable, match="empty"):
        figures.draw(negated((0, 32)), view)


def test_a_dropped_op_keeps_its_placement_but_not_its_contents(drawn, monkeypatch):
    monkeypatch.setattr(limits, "RECORDING_BYTES", 1)
    recording = negated((40, 40))
    assert "page-3-DRAM-bank-3" in drawn(figures.draw(recording, "shards", op=0)).named
    for view in ("tiles", "cbs", "timeline", "error"):
        with pytest.raises(figures.NotApplicable, match="has no detail"):
            figures.draw(recording, view, op=0)


def test_covering_boxes_cover_each_flag_once():
    flags = np.random.default_rng(0).random((9, 11)).repeat(2, axis=0) < 0.5
    covered = np.zeros(flags.shape, int)
    for x, y, width, height in covering(flags, Box(0, 0, 11, 18)).astype(int):
        covered[y : y + height, x : x + width] += 1
    assert np.array_equal(covered, flags)


def test_a_step_chooses_the_output_of_an_op_that_did_not_finish(drawn, deadlocked):
    assert "input 0" in drawn(figures.draw(deadlocked, "tiles")).text
    assert "output 0 at step 2" in drawn(figures.draw(deadlocked, "tiles", step=2)).text
