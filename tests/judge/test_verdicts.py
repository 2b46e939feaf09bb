"""Verdicts on the built-in ttnn, and how they are reported."""

import json
import math

import pytest
import torch
from planting import IMPRECISE, MISMATCH, found, last
from programs import copy_tiles, launch, put, read_tiles, write_tiles

from engine import ttnn
from engine.compare import expect
from engine.hosts.builtin.ops import pointwise
from engine.hosts.builtin.ops.kernels.elementwise import Step
from engine.recording import archive
from views.report import findings_text
from workbench.cli import main
from workbench.picking import pick_element

CBS = {0: (ttnn.bfloat16, 2), 16: (ttnn.bfloat16, 2)}


def copied(x):
    return launch([x], ttnn.empty_like(x), CBS, read_tiles(0), copy_tiles, write_tiles())


def test_each_op_that_computes_has_a_verdict(session, device):
    x = put(torch.rand(32, 32), device)
    ttnn.to_torch(copied(ttnn.neg(x)))
    verdicts = [(op.name, op.verdict, op.reason) for op in session.recording.ops if op.verdict]
    assert verdicts == [("neg", "agrees", "by torch"), ("generic_op", "unjudged", "it has no reference")]
    assert findings_text(session.recording) == (
        "tilescope: no findings, on the built-in ttnn; 1 op judged, 1 not judged: generic_op (it has no reference)\n"
    )


@pytest.mark.parametrize("sign, verdict", [(1, "agrees"), (-1, "differs")])
def test_a_value_given_to_expect_judges_a_users_kernels(session, device, sign, verdict):
    values = torch.rand(32, 32).bfloat16()
    expect(copied(put(values, device)), sign * values)
    assert last(session, "generic_op").verdict == verdict


@pytest.mark.parametrize(
    "held, wanted, verdict",
    [
        (math.nan, math.nan, "agrees"),
        (math.inf, math.inf, "agrees"),
        (1, math.inf, "differs"),
        (1, math.nan, "differs"),
    ],
)
def test_expect_and_its_verdict_agree_on_inf_and_nan(session, device, held, wanted, verdict):
    values, reference = torch.ones(2, 32, 32).bfloat16()
    values[3, 4], reference[3, 4] = held, wanted
    assert expect(copied(put(values, device)), reference) == (verdict == "agrees")
    assert last(session, "generic_op").verdict == verdict


def test_verdicts_are_in_the_json_and_in_the_saved_file(tmp_path, capsys):
    script, report, saved = (tmp_path / name for name in ("a.py", "a.json", "a.tsrec"))
    script.write_text("import ttnn\nd = ttnn.open_device(device_id=0)\nttnn.neg(ttnn.rand((32, 32), device=d))\n")
    assert main(["run", str(script), "--ttnn", "builtin", "--json", str(report), "--save", str(saved)]) == 0
    assert "1 op judged, 1 not judged: rand" in capsys.readouterr().err.splitlines()[-1]
    verdicts = [(op["verdict"], op["reason"]) for op in json.loads(report.read_text())["ops"]]
    assert verdicts == [(op.verdict, op.reason) for op in archive.load(saved).ops]
    assert [verdict for verdict, _ in verdicts] == ["unjudged", "agrees"]


def test_an_op_in_place_is_judged_on_its_input_as_it_was(session, device, monkeypatch):
    """On what it leaves, the right result would fail, and zeros would pass."""
    x = put(torch.rand(32, 32) + 1, device)
    ttnn.multiply_(x, x)
    assert session.recording.ops[-1].verdict == "agrees" and found(session) == []
    right = pointwise.run
    monkeypatch.setattr(
        pointwise, "run", lambda name, xs, steps, *rest, **how: right(name, xs, [Step("subtract")], *rest)
    )
    ttnn.multiply_(x, x)
    assert found(session) == MISMATCH


def test_an_inf_that_the_matrix_unit_loses_is_a_warning(session, device):
    infs = put(torch.full((32, 32), math.inf), device)
    ttnn.add(infs, infs)
    assert found(session) == []
    ttnn.subtract(infs, infs)
    assert found(session) == IMPRECISE and session.recording.ops[-1].verdict == "inexact"


def test_an_experiment_leaves_no_mark(session, device):
    ones = put(torch.ones(32, 16384), device), put(torch.ones(16384, 32), device)
    config = ttnn.WormholeComputeKernelConfig(math_fidelity=ttnn.MathFidelity.HiFi4, packer_l1_acc=False)
    buffers, state = len(session.recording.buffers), torch.get_rng_state()
    ttnn.matmul(*ones, compute_kernel_config=config)
    assert "with that, the op agrees" in session.recording.findings[0].advice
    assert (len(session.recording.ops), len(session.recording.buffers)) == (3, buffers + 1)
    assert device.num_program_cache_entries() == 1 and torch.equal(state, torch.get_rng_state())


def test_the_scripts_torch_settings_do_not_reach_the_reference(session, device):
    a = put(torch.randn(64, 256), device, ttnn.float32)
    with torch.inference_mode(), torch.autocast("cpu"):
        ttnn.softmax(ttnn.matmul(a, a, transpose_b=True) / 256)
    assert [op.verdict for op in session.recording.ops[1:]] == ["agrees"] * 3 and found(session) == []


@pytest.mark.parametrize("is_early", [True, False])
def test_a_trace_that_a_card_would_let_overwrite_a_tensor(session, is_early):
    device = ttnn.open_device(trace_region_size=1 << 20)
    x, kept = put(torch.ones(32, 32), device), [put(torch.ones(32, 32), device)] * is_early
    ttnn.neg(ttnn.multiply(x, 3))
    trace = ttnn.begin_trace_capture(device)
    kept.append(ttnn.neg(ttnn.multiply(x, 3)))
    ttnn.end_trace_capture(device, trace)
    kept += [] if is_early else [put(torch.ones(32, 32), device)]
    ttnn.execute_trace(device, trace)
    assert found(session) == ([] if is_early else [("input-overwritten", "warning")])


def test_float32_sums_and_casts_inside_an_op_are_rounding(session, device):
    values = torch.rand(3, 96, 96, generator=torch.Generator().manual_seed(0)) * 4 - 2
    x = ttnn.from_torch(values, dtype=ttnn.float32, layout=ttnn.TILE_LAYOUT, device=device)
    narrow = ttnn.WormholeComputeKernelConfig(fp32_dest_acc_en=False)
    ttnn.cumsum(x, -1), ttnn.min(x, -1, compute_kernel_config=narrow), ttnn.sum(x, 0, compute_kernel_config=narrow)
    assert session.recording.errors == [] and [op.verdict for op in session.recording.ops[1:3]] == ["agrees", "inexact"]


@pytest.mark.parametrize("scalar", [math.inf, -math.inf, math.nan])
def test_zero_times_a_scalar_that_is_not_finite_is_a_warning(session, device, scalar):
    result = ttnn.multiply(put(torch.eye(32), device), scalar)
    assert ttnn.to_torch(result)[0, 1] == 0
    assert found(session) == IMPRECISE and "zero times anything" in session.recording.findings[0].what


def test_a_loss_of_precision_is_told_by_the_element_that_is_furthest_off(session, device):
    rows = torch.ones(32, 16384)
    rows[:31] /= 1024
    config = ttnn.WormholeComputeKernelConfig(math_fidelity=ttnn.MathFidelity.HiFi4, packer_l1_acc=False)
    ttnn.matmul(put(rows, device), put(torch.ones(16384, 32), device), compute_kernel_config=config)
    op, (finding,) = session.recording.ops[-1], session.recording.findings
    assert (
        op.golden.wrong.all() and finding.index == (31, 0) and "[31,0] is 8192, where torch gives 16384" in finding.what
    )
    assert pick_element(session.recording, op, None)[1] == (31, 0)
