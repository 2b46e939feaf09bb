"""Freed memory, traces, and the program cache."""

import os
from pathlib import Path

import pytest
import torch
from planting import MISMATCH, behind, found, last

USE_AFTER_FREE = [("use-after-free", "error")]


def drawn(*shape):
    return torch.randn(shape or (32, 64)).bfloat16()


@pytest.mark.parametrize("others", [0, 1])
def test_a_view_whose_base_is_freed(ttnn, put, session, others):
    weights, base = put(drawn(64, 64)), put(drawn())
    view = ttnn.reshape(base, (1, 1, 32, 64))
    ttnn.matmul(view, weights)
    assert found(session) == []
    ttnn.deallocate(base)
    kept = [put(drawn()) for _ in range(others)]
    ttnn.matmul(view, weights)
    assert found(session) == USE_AFTER_FREE
    what = session.recording.findings[0].what
    assert str(last(session, "deallocate").line) in what and ("tensor of from_torch" in what) == bool(kept)


def test_a_view_keeps_its_base_alive(ttnn, put, session):
    view = ttnn.reshape(put(drawn()), (1, 1, 32, 64))
    ttnn.add(view, put(drawn()))
    assert found(session) == []


def captured(ttnn, device, program):
    program()
    trace = ttnn.begin_trace_capture(device)
    result = program()
    ttnn.end_trace_capture(device, trace)
    return trace, result


def test_the_ops_in_a_trace_are_judged_at_their_lines(ttnn, put, session, device):
    x = put(drawn().abs())
    with behind(ttnn.relu, lambda _, x: ttnn.abs.function(x)):
        trace, _ = captured(ttnn, device, lambda: ttnn.neg(ttnn.relu(x)))
    ttnn.execute_trace(device, trace)
    assert found(session) == [] and last(session, "execute_trace").verdict == "agrees"
    ttnn.copy_host_to_device_tensor(put(drawn(), device=None), x)
    ttnn.execute_trace(device, trace)
    op, (finding,) = last(session, "execute_trace"), session.recording.findings
    assert found(session) == MISMATCH and (finding.op, finding.line) == (op.index, last(session, "relu").line.number)
    assert op.verdict == "differs" and op.reason.startswith("relu at")


def test_a_trace_overwrites_a_tensor_that_came_after_its_capture(ttnn, put, session, device):
    x, early = put(drawn()), put(drawn())
    trace, result = captured(ttnn, device, lambda: ttnn.neg(ttnn.relu(x)))
    ttnn.execute_trace(device, trace)
    ttnn.add(result, early)
    assert found(session) == []
    late = put(drawn())
    ttnn.execute_trace(device, trace)
    assert found(session) == [("input-overwritten", "warning")]
    ttnn.add(result, late)
    assert found(session) == [("input-overwritten", "error")] and "tensor of relu" in session.recording.findings[0].what


@pytest.mark.parametrize("successor, findings", [("none", USE_AFTER_FREE), ("other", USE_AFTER_FREE), ("empty", [])])
def test_a_trace_whose_input_is_freed(ttnn, put, session, device, successor, findings):
    x = put(drawn())
    trace, result = captured(ttnn, device, lambda: ttnn.neg(x))
    ttnn.deallocate(x)
    if successor == "other":
        x = put(drawn())
    elif successor == "empty":
        x = ttnn.empty((32, 64), ttnn.bfloat16, ttnn.TILE_LAYOUT, device)
        ttnn.copy_host_to_device_tensor(put(torch.ones(32, 64), device=None), x)
    ttnn.execute_trace(device, trace)
    assert found(session) == findings and (findings or (ttnn.to_torch(result) == -1).all())


def test_an_experiment_leaves_no_mark(ttnn, put, session, device):
    ones = torch.ones(32, 16384)
    a, b, config = put(ones), put(ones.T.contiguous()), {"math_fidelity": ttnn.MathFidelity.HiFi4}
    ttnn.deallocate(filler := put(torch.full((64, 64), 7.0)))
    entries = device.num_program_cache_entries()
    result = ttnn.matmul(a, b, compute_kernel_config=ttnn.WormholeComputeKernelConfig(**config))
    assert "with that, the op agrees" in session.recording.findings[0].advice
    assert device.num_program_cache_entries() == entries + 1 and device.get_submeshes() == []
    assert (ttnn.to_torch(a) == 1).all() and (ttnn.to_torch(result) == 8192).all() and not filler.is_allocated()
    assert last(session, "matmul").index == 4 and len(last(session, "matmul").launches) == 1


OLD_BUGS = """
put = lambda x, dtype=ttnn.bfloat16: ttnn.from_torch(x, dtype=dtype, layout=ttnn.TILE_LAYOUT, device=device)
x = torch.randn(32, 64)
ttnn.neg(put(x), output_tensor=put(x))
ttnn.neg(put(x), output_tensor=put(x))
entries = device.num_program_cache_entries()
ttnn.neg(put(x), output_tensor=put(x, ttnn.float32))
print(device.num_program_cache_entries() - entries)
ttnn.addcdiv(*(put(x + 9, ttnn.bfloat8_b) for _ in range(3)), value=0.5, output_tensor=put(x, ttnn.bfloat8_b))
ttnn.update_cache(put(torch.randn(3, 1, 32, 64)), put(torch.randn(1, 1, 32, 64)), 5)
"""


@pytest.mark.skipif(not os.environ.get("TILESCOPE_TEST_OLDER_TTNN"), reason="needs the folder of an older ttnn")
def test_bugs_that_only_an_older_ttnn_has(run):
    assert run(OLD_BUGS).report["findings"] == []
    folders = os.pathsep.join([os.environ["TILESCOPE_TEST_OLDER_TTNN"], str(Path(__file__).parents[2])])
    ran = run(OLD_BUGS, env={"PYTHONPATH": folders})
    cached, unwritten, cache = ran.report["findings"]
    assert [one["line"] for one in (cached, unwritten, cache)] == [7, 9, 10] and ran.out == "0\n"
    assert "without the cache the op is right" in cached["message"] and "neg at repro.py:4" in cached["message"]
    assert "`output_tensor` was [32, 64] bfloat16" in cached["message"] and "is [32, 64] float32" in cached["message"]
    assert (unwritten["kind"], cache["kind"]) == ("uninitialized-read", "golden-mismatch")
