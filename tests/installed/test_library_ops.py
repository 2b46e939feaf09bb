"""ttnn's own ops and kernels."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

from engine.explain.why import why_output
from engine.recording.replay import Replay

CORPORA = Path(__file__).parents[1] / "conformance"


def last(session, name):
    return next(op for op in reversed(session.recording.ops) if op.name == name)


@pytest.mark.parametrize(
    "name", ["binary/add", "norm/softmax", "move/permute", "move/embedding", "matmul/multicast-2d"]
)
def test_the_answers_of_the_vendors_simulator(device, session, name):
    judge = runpy.run_path(str(CORPORA / "check.py"))["judge"]
    cases = map(json.loads, (CORPORA / "library.jsonl").read_text().splitlines())
    case = next(case for case in cases if case["id"] == name)
    assert judge(case, np.load(CORPORA / "library.npz"), device) == ("pass", "", True)
    assert session.recording.findings == []


def test_a_chain_runs_through_the_inner_ops_to_a_host_value(ttnn, put, session):
    ttnn.sum(put(torch.rand(2, 40, 48).bfloat16()), dim=0)
    op = last(session, "sum")
    assert [launch.name for launch in op.launches] == ["FillPad", "FastReduceNC", "Slice"]
    hops = why_output(Replay(session.recording), op, op.outputs[0], (3, 5))
    assert any("ttnn/operations" in hop.line.file for hop in hops) and "host value" in hops[-1].text
    temporary = op.launches[1].outputs[0].buffer
    assert (temporary.allocated.op, temporary.freed.op) == (op.index, op.index)
    assert op.golden is not None and session.recording.findings == []


def test_a_chain_follows_every_face_of_a_transposed_tile(ttnn, put, session):
    ttnn.transpose(put(torch.rand(32, 32).bfloat16()), 0, 1)
    op = last(session, "transpose")
    for row, column in [(1, 2), (3, 20), (21, 5), (30, 17)]:
        origin = why_output(Replay(session.recording), op, op.outputs[0], (row, column))[-1]
        assert f"host value [{column},{row}]" in origin.text


def test_a_chain_follows_a_value_through_a_sort_that_pads_with_inf(ttnn, put, session):
    values = (torch.randperm(32 * 192, generator=torch.Generator().manual_seed(0)) + 0x2000).short()
    values = values.view(torch.bfloat16).view(32, 192).float()
    ttnn.sort(put(values), dim=-1)
    op = session.recording.ops[-1]
    origin = why_output(Replay(session.recording), op, op.outputs[0], (5, 0))[-1]
    assert "host value" in origin.text and origin.place.index == (5, values[5].argmin())


def test_a_trace_runs_only_when_it_is_replayed(ttnn, put, device, session):
    x = put(torch.zeros(32, 64).bfloat16())
    ttnn.add(x, x)
    trace = ttnn.begin_trace_capture(device, cq_id=0)
    y = ttnn.add(ttnn.add(x, x), x)
    ttnn.end_trace_capture(device, trace, cq_id=0)
    assert last(session, "add").launches == []
    for value in (2.0, 5.0):
        given = ttnn.from_torch(torch.full((32, 64), value), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT)
        ttnn.copy_host_to_device_tensor(given, x)
        ttnn.execute_trace(device, trace, cq_id=0, blocking=False)
        assert (ttnn.to_torch(y) == 3 * value).all()
    op = last(session, "execute_trace")
    assert "host value" in why_output(Replay(session.recording), op, op.outputs[0], (1, 2))[-1].text
    ttnn.release_trace(device, trace)
    with pytest.raises(RuntimeError, match="has been released"):
        ttnn.execute_trace(device, trace)
    assert session.recording.findings == []


def test_a_cached_program_takes_new_addresses(ttnn, put, device):
    kept = [put(torch.full((32, 64), value).bfloat16()) for value in (1.0, 2.0, 4.0)]
    sums = [ttnn.to_torch(ttnn.add(x, x))[0, 0].item() for x in kept]
    assert sums == [2, 4, 8] and device.num_program_cache_entries() == 1


def test_a_read_that_runs_on_into_the_output_is_no_race(ttnn, put, session):
    values = torch.arange(60.0).view(12, 5).bfloat16()
    result = ttnn.reshape(put(values, layout=ttnn.ROW_MAJOR_LAYOUT), (10, 6))
    assert torch.equal(ttnn.to_torch(result), values.view(10, 6)) and session.recording.findings == []
