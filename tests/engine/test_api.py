"""The names and habits around the ops."""

import gc
import sys

import numpy as np
import pytest
import torch
from programs import put

from engine import limits, ttnn
from engine.hosts.builtin.api.modules import as_ttnn
from engine.runtime import session as sessions

X = torch.arange(64.0 * 40).reshape(64, 40) % 100


def test_memory_is_freed_with_the_last_reference(device):
    gc.disable()
    try:
        x = put(X, device, memory_config=ttnn.L1_MEMORY_CONFIG)
        view, address = ttnn.reshape(x, (1, 64, 40)), x.buffer_address()
        ttnn.layer_norm(ttnn.var(ttnn.softmax(x @ ttnn.transpose(x, 0, 1)), 0) + x[:, 0])
        del x
        assert put(X, device, memory_config=ttnn.L1_MEMORY_CONFIG).buffer_address() < address
        del view
        device.settle()
        assert device.l1.buffers == device.dram.buffers == []
    finally:
        gc.enable()


def test_a_view_shares_its_memory(device):
    x = put(X, device)
    view = ttnn.view(x, (2, 32, 40))
    ttnn.add_(view, 1)
    assert torch.equal(ttnn.to_torch(x).float(), X + 1)
    ttnn.deallocate(x, force=False)
    assert view.is_allocated()
    ttnn.deallocate(x)
    assert not view.is_allocated() and "not allocated" in str(view)
    with pytest.raises(RuntimeError, match="Invalid view"):
        ttnn.view(put(X, device), (40, 64))


def test_torch_tensors_are_copied_both_ways(device):
    values = X.clone()
    on_host = ttnn.from_torch(values)
    values.zero_()
    ttnn.to_torch(on_host).zero_()
    assert torch.equal(ttnn.to_torch(on_host), X)


@pytest.mark.parametrize(
    "values", [X.T, X.double(), X.half(), X[:1].expand(3, 40), X.clone().requires_grad_(), X.numpy(), X > 50]
)
def test_torch_tensors_as_people_have_them(device, values):
    assert torch.equal(ttnn.to_torch(put(values, device)).float(), torch.as_tensor(values).float())


def test_operators(device):
    x = put(X, device, ttnn.float32)
    results = [(2 - x) / 4, np.float32(3) * x, 8 / (x + 1), -(x**2), x >= 50, x == x, x % 7]
    wanted = [(2 - X) / 4, 3 * X, 8 / (X + 1), -(X**2), X >= 50, X == X, X % 7]
    for result, values in zip(results, wanted, strict=True):
        torch.testing.assert_close(ttnn.to_torch(result), values.float())


def test_keywords_that_change_results_are_followed(session, device):
    x, y = put(X, device, ttnn.float32), put(X + 1, device, ttnn.float32)
    out = ttnn.empty_like(x, layout=ttnn.ROW_MAJOR_LAYOUT)
    pairs = [
        (ttnn.sub(x, 50, activations=[ttnn.UnaryWithParam(ttnn.UnaryOpType.RELU)]), (X - 50).relu()),
        (ttnn.add(x, y, input_tensor_a_activations=[ttnn.UnaryOpType.NEG]), torch.ones_like(X)),
        (ttnn.div(y, 7, rounding_mode="floor"), ((X + 1) / 7).floor()),
        (ttnn.leaky_relu(x - 50, negative_slope=0.5), torch.nn.functional.leaky_relu(X - 50, 0.5)),
        (ttnn.max(x, 1, scalar=-2.0), (X * -2).amax(1)),
        (ttnn.clamp(x, max=y - 30), X - 29),
        (ttnn.neg(x, output_tensor=out), -X),
    ]
    for result, wanted in pairs:
        assert torch.equal(ttnn.to_torch(result), wanted)
    assert pairs[-1][0] is out and session.recording.findings == []


@pytest.mark.parametrize(
    "attempt, words",
    [
        (lambda x: ttnn.softmaxx, r"ttnn.softmaxx is not modelled by tilescope. Did you mean ttnn.softmax\?"),
        (lambda x: ttnn.experimental.minimal_matmul, "ttnn.experimental.minimal_matmul is not modelled"),
        (lambda x: ttnn.add(x, x, sub_device_id=1), r"ttnn.add\(sub_device_id=...\) is not modelled"),
        (lambda x: ttnn.concat([x, x], groups=2), r"ttnn.concat\(groups=...\)"),
        (lambda x: ttnn.BufferType.L1_SMALL, "ttnn.BufferType.L1_SMALL is not modelled by tilescope$"),
        (lambda x: x[[0, 1]], "indexing a tensor with list"),
        (lambda x: ttnn.open_mesh_device(ttnn.MeshShape(2, 4)), "a mesh of 2×4"),
    ],
)
def test_what_is_not_modelled_is_refused_by_name(device, attempt, words):
    with pytest.raises(NotImplementedError, match=words):
        attempt(put(X, device))


def test_past_a_limit_the_refusal_comes_before_the_work(device):
    with pytest.raises(RuntimeError, match="limit is 2,147,483,648 B"):
        ttnn.zeros((1 << 20, 1 << 20), device=device)
    with pytest.raises(RuntimeError, match="at most 8"):
        ttnn.ones((1,) * 9)
    with pytest.raises(RuntimeError, match="limit is"):
        ttnn.repeat(put(X, device), (1 << 20, 1 << 10))


def test_the_limit_on_dram_in_use(device, monkeypatch):
    monkeypatch.setattr(limits, "MAX_DRAM_BYTES", 20 << 20)
    held = ttnn.empty((1024, 2048), device=device)
    with pytest.raises(RuntimeError, match="past tilescope's limit"):
        ttnn.empty_like(held)


@pytest.mark.parametrize("layout", [ttnn.TILE_LAYOUT, ttnn.ROW_MAJOR_LAYOUT])
def test_tensors_with_no_elements(session, device, layout):
    x, tiles = put(torch.zeros(2, 0, 40), device, layout=layout), put(torch.zeros(2, 0, 40), device)
    results = [
        x + 1,
        ttnn.permute(x, (2, 0, 1)),
        ttnn.softmax(tiles),
        ttnn.sum(x, 1),
        ttnn.concat([x, x]),
        x[1],
        ttnn.layer_norm(tiles),
    ]
    results += [ttnn.pad(x, [(0, 0), (0, 2), (0, 0)], 1), ttnn.reshape(x, (0, 5)), ttnn.clone(x)]
    shapes = [
        (2, 0, 40),
        (40, 2, 0),
        (2, 0, 40),
        (2, 40),
        (4, 0, 40),
        (0, 40),
        (2, 0, 40),
        (2, 2, 40),
        (0, 5),
        (2, 0, 40),
    ]
    assert [ttnn.to_torch(result).shape for result in results] == shapes and session.recording.findings == []


def test_golden_functions():
    assert torch.equal(ttnn.get_golden_function(ttnn.exp)(X / 50), (X / 50).exp())
    assert torch.equal(ttnn.get_golden_function(ttnn.sub)(X, X + 2), torch.full_like(X, -2))


def test_the_program_cache_counts_distinct_programs(device):
    x = put(X, device)
    ttnn.exp(x), ttnn.exp(x), ttnn.neg(x)
    assert device.num_program_cache_entries() == 2


def test_as_a_library_no_state_outlives_the_device():
    sessions.end_implicit()
    with ttnn.manage_device(0) as device:
        assert ttnn.to_torch(ttnn.ones((2, 2), device=device) * 3).sum() == 12
        recording = sessions.current().recording
    assert len(recording.ops) == 3 and sessions.current().recording is not recording
    sessions.end_implicit()


def test_a_real_ttnn_comes_back(monkeypatch):
    monkeypatch.setitem(sys.modules, "ttnn", real := object())
    with as_ttnn():
        from ttnn.device import is_wormhole_b0

        assert sys.modules["ttnn"] is ttnn and is_wormhole_b0()
    assert sys.modules["ttnn"] is real
