"""Ops against their goldens. The faults are bugs that ttnn 0.81.1 has."""

import pytest
import torch


def kinds(session):
    return [finding.kind for finding in session.recording.findings]


def matmul(ttnn, put, a, b, fidelity, fp32=False):
    config = ttnn.WormholeComputeKernelConfig(
        math_fidelity=getattr(ttnn.MathFidelity, fidelity), fp32_dest_acc_en=fp32, packer_l1_acc=False
    )
    return ttnn.to_torch(ttnn.matmul(put(a), put(b), compute_kernel_config=config))


def test_a_sum_that_stalls_is_lost_precision(ttnn, put, session):
    ones = torch.ones(32, 16384).bfloat16()
    assert (matmul(ttnn, put, ones, ones.T.contiguous(), "HiFi4", fp32=True) == 16384).all() and kinds(session) == []
    assert (matmul(ttnn, put, ones, ones.T.contiguous(), "HiFi4") == 8192).all()
    (finding,) = session.recording.findings
    assert finding.kind == "precision-loss" and not finding.is_error
    assert "fp32_dest_acc_en=True" in finding.advice and "matmul_block" in finding.what


def test_approximations_that_were_asked_for_are_no_finding(ttnn, put, session):
    torch.manual_seed(0)
    a, b = torch.randn(64, 256).bfloat16(), torch.randn(256, 64).bfloat16()
    matmul(ttnn, put, a, b, "LoFi")
    ttnn.exp(put(3 * a), fast_and_approximate_mode=True)
    judged = [op.name for op in session.recording.ops if op.golden is not None]
    assert judged == ["matmul", "exp"] and kinds(session) == []


@pytest.mark.parametrize("shape", [(64, 64), (512, 512)], ids=["small", "large"])
def test_one_wrong_element_is_found(ttnn, put, session, monkeypatch, shape):
    x = torch.rand(shape).bfloat16()
    x[40, 7] = 5
    ttnn.add(put(x), put(x))
    assert kinds(session) == []
    monkeypatch.setattr(ttnn.add, "golden_function", lambda a, b, **_: a + b + 4 * (a > 3))
    ttnn.add(put(x), put(x))
    assert [(finding.kind, finding.index) for finding in session.recording.findings] == [("golden-mismatch", (40, 7))]


def test_one_element_that_a_large_move_gets_wrong_is_found(ttnn, put, session, monkeypatch):
    x = torch.rand(320, 256).bfloat16()
    x[40, 7] = 5
    ttnn.transpose(put(x), 0, 1)
    assert session.recording.ops[-1].golden is not None and kinds(session) == []
    monkeypatch.setattr(ttnn.transpose, "golden_function", lambda a, *_: a.clamp_(max=3).T)
    ttnn.transpose(put(x), 0, 1)
    assert [(finding.kind, finding.index) for finding in session.recording.findings] == [("golden-mismatch", (7, 40))]


def test_the_inner_op_is_blamed(ttnn, put, session, monkeypatch):
    monkeypatch.setattr(ttnn.sum, "golden_function", lambda x, dim: x.mean(dim))
    ttnn.sum(put(1 + torch.rand(2, 40, 48).bfloat16()), dim=0)
    (finding,) = session.recording.findings
    assert finding.kind == "golden-mismatch" and "inner op FastReduceNC, launch 2 of 3" in finding.what


def test_judging_draws_none_of_the_scripts_random_numbers(ttnn, put):
    x, state = put(torch.ones(32, 32).bfloat16()), torch.get_rng_state()
    ttnn.add_(x, x)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    "right, wrong, call",
    [
        ("ttnn.softplus(put([[-9.0, 0.0]]))", "ttnn.softplus(put([[-1e7, -8.8e6, -1.5e7, 0.0]]))", "softplus_tile"),
        ("ttnn.tril(put([[-1e9] * 32] * 32))", "ttnn.tril(put([[-float('inf')] * 32] * 32))", "mul"),
    ],
    ids=["softplus", "tril"],
)
def test_inf_where_none_is_due_is_blamed_on_the_call_that_made_it(run, right, wrong, call):
    put = "ttnn.from_torch(torch.tensor(rows), dtype=ttnn.float32, layout=ttnn.TILE_LAYOUT, device=device)"
    (finding,) = run(f"put = lambda rows: {put}\n{right}\n{wrong}\n", "--chip", "blackhole").report["findings"]
    assert (finding["kind"], finding["line"]) == ("golden-mismatch", 4) and call in finding["message"]
    assert finding["kernel_file"].endswith((".cpp", ".hpp"))


@pytest.mark.parametrize("order, found", [("ROW_MAJOR", []), ("COL_MAJOR", ["input-overwritten"])])
def test_a_sum_that_spoils_its_input(ttnn, put, session, order, found):
    cores = ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(1, 1))])
    spec = ttnn.ShardSpec(cores, (64, 128), getattr(ttnn.ShardOrientation, order))
    memory = ttnn.MemoryConfig(ttnn.TensorMemoryLayout.BLOCK_SHARDED, ttnn.BufferType.L1, spec)
    x = put(torch.rand(1, 1, 100, 256).bfloat16(), pad_value=7.0, memory_config=memory)
    ttnn.sum(x, dim=2, keepdim=True, memory_config=ttnn.DRAM_MEMORY_CONFIG)
    assert kinds(session) == found


def test_a_half_may_be_rounded_either_way(ttnn, put, session):
    halved = ttnn.requantize(put(torch.arange(1024).view(32, 32).int() % 32, dtype=ttnn.int32), 0.1, 0, 0.2, 0)
    assert ttnn.to_torch(halved)[0, :6].tolist() == [0, 1, 1, 2, 2, 3]
    assert session.recording.ops[-2].golden is not None and kinds(session) == []


def test_outputs_of_unlike_shapes_are_told_apart_with_no_op(ttnn, put, session):
    fused = put(torch.rand(1, 64, 96).bfloat16())
    heads = ttnn.transformer.split_query_key_value_and_split_heads(fused, num_heads=1)
    assert [tuple(one.shape)[2:] for one in heads] == [(64, 32), (32, 64), (64, 32)]
    assert session.recording.ops[-1].golden is not None and kinds(session) == []


def test_a_scan_may_update_its_state(ttnn, put, session):
    def on_one_core(rows):
        core = ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(0, 0))])
        spec = ttnn.ShardSpec(core, (rows, 32), ttnn.ShardOrientation.ROW_MAJOR)
        return ttnn.MemoryConfig(ttnn.TensorMemoryLayout.WIDTH_SHARDED, ttnn.BufferType.L1, spec)

    ones = [put(torch.ones(1, 1, 32, 32).bfloat16(), memory_config=on_one_core(32)) for _ in range(2)]
    state = put(torch.zeros(1, 1, 1, 32).bfloat16(), layout=ttnn.ROW_MAJOR_LAYOUT, memory_config=on_one_core(1))
    ttnn.experimental.prefix_scan(*ones, state, memory_config=on_one_core(32))
    assert (ttnn.to_torch(state) == 32).all() and kinds(session) == []


def test_the_first_rows_of_causal_attention_may_err_by_their_own_size(ttnn, put, session):
    torch.manual_seed(0)
    queries, keys, values = (put(torch.randn(1, 8, 512, 64).bfloat16()) for _ in range(3))
    ttnn.transformer.scaled_dot_product_attention(queries, keys, values, is_causal=True)
    assert session.recording.errors == []
