"""The chip's own rounding, as whole ops and kernels show it."""

import pytest
import torch
from programs import launch, pack_one, put, read_tiles, write_tiles
from tensors import values_of

from engine import kernel as k
from engine import ttnn
from engine.ops import pointwise
from engine.ops.kernels.elementwise import Step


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
