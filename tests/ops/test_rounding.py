"""The chip's own rounding, as whole ops and kernels show it."""

import math

import nan_cases
import pytest
import torch
from programs import launch, pack_one, put, read_tiles, write_tiles
from tensors import assert_close, values_of

from engine import kernel as k
from engine import ttnn
from engine.hosts.builtin.ops import pointwise
from engine.hosts.builtin.ops.kernels.elementwise import Step


def filled(value, device, dtype=ttnn.bfloat16, shape=(32, 32)):
    return put(torch.full(shape, float(value)), device, dtype)


def only_value(tensor):
    (value,) = values_of(tensor).unique().tolist()
    return value


def added_by_a_kernel(a, b, device, **config):
    def compute():
        k.compute_kernel_hw_startup(0, 1, 16)
        k.add_init(0, 1)
        k.cb_wait_front(0, 1)
        k.cb_wait_front(1, 1)
        k.tile_regs_acquire()
        k.add_tiles(0, 1, 0, 0, 0)
        pack_one()

    cbs = {0: (ttnn.bfloat16, 1), 1: (ttnn.bfloat16, 1), 16: (ttnn.float32, 1)}
    inputs, output = [filled(a, device), filled(b, device)], filled(0, device, ttnn.float32)
    return only_value(launch(inputs, output, cbs, read_tiles(0, 1), compute, write_tiles(tensor=2), **config))


def test_the_fpu_adds_with_eleven_bits(device):
    assert added_by_a_kernel(1, 2**-10 + 2**-12, device, fp32_dest_acc_en=True) == 1 + 2**-10
    assert added_by_a_kernel(1, 2**-11, device, fp32_dest_acc_en=True) == 1 + 2**-10


def test_a_16_bit_dst_rounds_ties_away_from_zero(device):
    assert added_by_a_kernel(1, 2**-8, device) == 1 + 2**-7
    assert added_by_a_kernel(-1, -(2**-8), device) == -1 - 2**-7


@pytest.mark.parametrize("phases, name", [(1, "LoFi"), (2, "HiFi2"), (3, "HiFi3"), (4, "HiFi4")])
def test_matmul_adds_one_partial_product_for_each_phase_of_its_fidelity(device, phases, name):
    (a_high, a_low), (b_high, b_low) = (1.25, 2**-7), (1.5, 2**-6)
    parts = [a_high * b_high, a_high * b_low, a_low * b_high, a_low * b_low]
    a, b = filled(a_high + a_low, device, shape=(32, 1)), filled(b_high + b_low, device, shape=(1, 32))
    config = ttnn.WormholeComputeKernelConfig(math_fidelity=ttnn.MathFidelity[name], fp32_dest_acc_en=True)
    assert only_value(ttnn.matmul(a, b, compute_kernel_config=config, dtype=ttnn.float32)) == sum(parts[:phases])


@pytest.mark.parametrize("dtype, error", [(ttnn.bfloat16, 2**-5), (ttnn.float32, 2**-14)])
def test_a_result_a_few_units_off_is_a_mismatch(session, device, monkeypatch, dtype, error):
    right = pointwise.run

    def scaled(name, values, steps, *rest):
        return right(name, values, [*steps, Step("leaky_relu", (1 + error,))], *rest)

    monkeypatch.setattr(pointwise, "run", scaled)
    ttnn.neg(filled(3, device, dtype))
    assert [finding.kind for finding in session.recording.errors] == ["golden-mismatch"]


def kinds(session):
    return [(finding.kind, finding.is_error) for finding in session.recording.findings]


@pytest.mark.parametrize("wide, in_l1, total", [(False, False, 8192), (True, False, 16384), (False, True, 16256)])
def test_a_long_sum_stalls_only_in_a_16_bit_dst(session, device, wide, in_l1, total):
    """Accumulation in L1 saves all but the last block, which is added in DST."""
    ones = filled(1, device, shape=(32, 16384)), filled(1, device, shape=(16384, 32))
    compute = ttnn.WormholeComputeKernelConfig(
        math_fidelity=ttnn.MathFidelity.HiFi4, fp32_dest_acc_en=wide, packer_l1_acc=in_l1
    )
    blocks = ttnn.MatmulMultiCoreReuseProgramConfig(
        compute_with_storage_grid_size=(1, 1),
        **{"in0_block_w": 4, "out_subblock_h": 1, "out_subblock_w": 1, "per_core_M": 1, "per_core_N": 1},
    )
    assert only_value(ttnn.matmul(*ones, compute_kernel_config=compute, program_config=blocks)) == total
    assert kinds(session) == ([("precision-loss", False)] if total == 8192 else [])


def test_zero_times_infinity_is_zero_in_the_matrix_unit(device):
    assert only_value(ttnn.matmul(filled(0, device), filled(math.inf, device))) == 0


def test_the_packer_rounds_each_sum_that_it_adds_in_l1(device):
    def compute():
        k.compute_kernel_hw_startup(0, 16)
        k.copy_init(0)
        k.cb_wait_front(0, 1)
        k.cb_reserve_back(16, 1)
        for lap in range(5):
            k.acquire_dst()
            k.fill_tile_init()
            k.fill_tile(0, 0.75 if lap else 256.0)
            k.pack_reconfig_l1_acc(int(lap > 0))
            k.pack_tile(0, 16, 0, out_of_order_output=True)
            k.release_dst()
        k.cb_push_back(16, 1)

    for dtype, total in ((ttnn.bfloat16, 256), (ttnn.float32, 259)):
        cbs, output = {0: (ttnn.bfloat16, 1), 16: (dtype, 1)}, filled(0, device, dtype)
        tensor = launch([filled(0, device)], output, cbs, read_tiles(0), compute, write_tiles(), fp32_dest_acc_en=True)
        assert only_value(tensor) == total


def test_statistics_lose_nothing_to_the_mean(session, device):
    assert values_of(ttnn.layer_norm(filled(0.1, device, ttnn.float32, (32, 100)))).abs().max() < 0.05
    near_1000 = 1000 + torch.randn(32, 256, generator=torch.Generator().manual_seed(0))
    assert_close(ttnn.var(put(near_1000, device, ttnn.float32), -1), near_1000.var(-1), 0.1)
    assert session.recording.errors == []


def test_a_softmax_that_overflows_is_a_finding(session, device):
    ttnn.softmax(put(torch.arange(128.0).expand(32, -1), device), -1, numeric_stable=False)
    assert kinds(session) == [("precision-loss", False)]
    assert "numeric_stable" in session.recording.findings[0].advice


def test_infinity_does_not_pass_for_a_large_number(session, device, monkeypatch):
    right = pointwise.run
    monkeypatch.setattr(pointwise, "run", lambda name, xs, steps, *rest: right(name, xs, [Step("square")], *rest))
    ttnn.abs(filled(1e30, device))
    assert kinds(session) == [("golden-mismatch", True)]


@pytest.mark.parametrize("scale", [1, 1e-28, 1e30])
@pytest.mark.parametrize("outlier, found", [(1, []), (90, [("shared-exponent", False)])])
def test_outliers_that_round_their_neighbours_to_whole_numbers(session, device, outlier, found, scale):
    values = torch.randn(64, 256, generator=torch.Generator().manual_seed(0))
    values[:, 5::64] = outlier
    put(values * scale, device, ttnn.bfloat8_b)
    assert kinds(session) == found


@pytest.mark.parametrize("dtype", [ttnn.bfloat8_b, ttnn.bfloat4_b])
def test_an_ordinary_spread_in_a_block_float_is_no_finding(session, device, dtype):
    values = torch.randn(512, 512, generator=torch.Generator().manual_seed(0))
    ttnn.gelu(ttnn.relu(put(values, device, dtype)))
    assert kinds(session) == []


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("call", nan_cases.ANSWERS)
def test_a_nan_lies_beyond_the_inf_of_its_sign(device, call, dtype):
    nan_cases.assert_answer(ttnn, device, call, dtype)
