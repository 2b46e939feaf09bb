"""What the judge lets pass and what it does not, on results that the tests make up. It needs neither host's kernels."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from engine.hardware.formats import BFLOAT16, FLOAT32, INT32, DataType
from engine.hardware.fpu import MathFidelity
from engine.judge.arithmetic import Arithmetic
from engine.judge.assessment import assess
from engine.judge.cases import Operand, Run
from engine.judge.operands import values_of
from engine.judge.reference import NoAnswer, OutOfRange, Partly, Reference
from engine.placement.config import Layout
from engine.placement.spec import TensorSpec
from engine.recording.snapshots import Snapshot
from engine.torch_bridge import as_numpy

NARROW = Arithmetic(8, has_narrow_dst=True, uses_matrix_unit=True, fidelity=MathFidelity.HiFi2, stages=1)
WIDE = Arithmetic(24, stages=1)
F = torch.nn.functional


def stored(values, dtype):
    spec = TensorSpec(tuple(values.shape), dtype, Layout.TILE)
    return Snapshot(spec, None, spec.to_pages(as_numpy(values)), 0, 0)


def drawn(*shape, size=1.0, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed + sum(shape))) * size


def failures(function, inputs, change=lambda right: right, dtype=BFLOAT16, arithmetic=NARROW):
    operands = [stored(one, dtype) for one in inputs]
    right = function(*(values_of(one, torch.float64) for one in operands))
    result = change(right.values if isinstance(right, Partly) else right)
    run = Run(operands, [stored(result.float() if result.is_floating_point() else result, dtype)], arithmetic)
    return assess(Reference(function, tuple(map(Operand, range(len(inputs))))), run).failures


def attention(q, k, v):
    return (q @ k.mT / 8 / q.abs().mean() / k.abs().mean()).softmax(-1) @ v


# Each with the shapes of its inputs, and the scale that must be found.
OPS = {
    "add": (torch.add, [(64, 96)] * 2, 0.03),
    "multiply": (torch.mul, [(64, 96)] * 2, 0.03),
    "silu": (F.silu, [(64, 96)], 0.03),
    "matmul": (torch.matmul, [(64, 512), (512, 96)], 0.09),
    "sum": (lambda x: x.sum(0), [(8, 64, 96)], 0.09),
    "layer_norm": (lambda x: F.layer_norm(x, [96], eps=1e-12), [(64, 96)], 0.09),
    "attention": (attention, [(64, 64)] * 3, 0.09),
}


@given(st.sampled_from(sorted(OPS)), st.integers(-4, 3), st.sampled_from(["up", "down", "row", "tile"]))
def test_a_fault_is_found_at_any_magnitude(name, exponent, fault):
    function, shapes, share = OPS[name]
    inputs = [drawn(*shape, size=10.0**exponent, seed=seed) for seed, shape in enumerate(shapes)]

    def faulty(right):
        wrong = right * {"up": 1 + share, "down": 1 - share}.get(fault, 1)
        if fault == "row":
            wrong[40] = 0
        elif fault == "tile":
            wrong[32:, :32] = wrong[32:, 32:64].clone()
        return wrong

    assert not failures(function, inputs) and failures(function, inputs, faulty)


@pytest.mark.parametrize("share, is_found", [(2e-3, True), (2e-4, True), (2e-7, False)])
def test_float32_is_held_to_its_own_digits(share, is_found):
    wrong = failures(torch.tanh, [drawn(64, 64)], lambda right: right * (1 + share), FLOAT32, WIDE)
    assert bool(wrong) == is_found


def test_a_scale_that_hides_under_the_bound_is_found_in_one_row_of_many():
    def one_row(right):
        right[5] *= 1.15
        return right

    (failure,) = failures(torch.matmul, [drawn(256, 4096), drawn(4096, 512)], one_row)
    assert "Its row is 1.1" in failure.remark and failure.wrong.any(-1).nonzero().tolist() == [[5]]


@pytest.mark.parametrize("shape", [(32, 32), (1024, 1024)], ids=["small", "large"])
def test_one_element_is_found_whatever_the_size(shape):
    def one_element(right):
        right[20, 7] *= 1.05
        return right

    (failure,) = failures(torch.mul, [drawn(*shape, size=1e-3), drawn(*shape, size=1e-3, seed=1)], one_element)
    assert failure.wrong.nonzero().tolist() == [[20, 7]]


@pytest.mark.parametrize(
    "right, got, passes",
    [
        (-math.inf, -math.inf, True),
        (math.nan, math.inf, True),
        (-math.inf, math.inf, False),
        (-math.inf, -1e30, False),
        (math.inf, math.nan, False),
        (math.nan, 1.0, False),
        (1.0, math.inf, False),
    ],
)
def test_inf_and_nan_count(right, got, passes):
    shift = torch.zeros(32, 32).index_fill(0, torch.tensor([3]), right)
    wrong = failures(torch.add, [drawn(32, 32), shift], lambda sums: sums.index_fill(0, torch.tensor([3]), got))
    assert (not wrong) == passes


def test_integers_are_exact_and_wrap():
    large = [torch.full((32, 32), (1 << 30) + 1, dtype=torch.int32)] * 2
    assert not failures(torch.add, large, lambda right: right - (1 << 32), INT32)
    assert failures(torch.add, large, lambda right: right - (1 << 32) + 1, INT32)


def test_a_move_may_not_change_a_last_bit():
    assert not failures(torch.t, [drawn(64, 32)])
    assert failures(torch.t, [drawn(64, 32)], lambda right: right * (1 + 2**-7))


@pytest.mark.parametrize("fault", [None, "element", "scale", "elsewhere"])
def test_an_update_of_a_block_float_cache_is_judged_in_the_rows_that_it_changes_and_in_the_others(fault):
    cache, new = stored(drawn(4, 128, 64), DataType.BFLOAT8_B), stored(drawn(4, 1, 64, seed=1), BFLOAT16)

    def updated(cache, new):
        cache[:, 70:71] = new
        return cache

    result = updated(values_of(cache), values_of(new) * (1.04 if fault == "scale" else 1))
    result[2, 5 if fault == "elsewhere" else 70, 9] += 0.25 * (fault in ("element", "elsewhere"))
    run = Run([cache, new], [stored(result, DataType.BFLOAT8_B)], NARROW)
    wrong = [one.wrong.nonzero().tolist() for one in assess(Reference(updated, (Operand(0), Operand(1))), run).failures]
    if fault == "scale":
        assert {row for _, row, _ in wrong[0]} == {70}
    else:
        assert wrong == {None: [], "element": [[[2, 70, 9]]], "elsewhere": [[[2, 5, 9]]]}[fault]


def test_a_reference_that_changes_its_operand_before_a_sum_starts_afresh():
    x = stored(drawn(32, 64), BFLOAT16)
    run = Run([x], [stored(2 * values_of(x).sum(-1), BFLOAT16)], NARROW)
    calls = []
    reference = Reference(lambda x: calls.append(float(x[0, 0])) or x.mul_(2).sum(-1), (Operand(0),))
    assert not assess(reference, run).failures and calls == [float(values_of(x)[0, 0])] * 2


@pytest.mark.parametrize("size, may_vanish", [(2.0**-127, True), (-(2.0**-130), True), (2.0**-126, False)])
def test_only_a_denormal_input_may_count_as_zero(size, may_vanish):
    x = torch.zeros(512, 256)
    x[-1, -1] = size
    assert (not failures(torch.mul, [x, torch.full_like(x, 2.0**100)], torch.zeros_like)) == may_vanish


def test_a_wrong_shape_is_a_complaint():
    (failure,) = failures(torch.neg, [drawn(32, 64)], lambda right: right[None])
    assert failure.complaint == "has shape [1, 32, 64]"


def test_a_cancellation_is_allowed_for_only_where_it_is():
    x = drawn(32, 256)
    x[0] = x[0].abs() * 100 * torch.tensor([1, -1]).repeat(128)

    def off_in(row):
        return lambda right: right + 8.0 * (torch.arange(32) == row)

    assert not failures(lambda x: x.sum(-1), [x], off_in(0)) and failures(lambda x: x.sum(-1), [x], off_in(1))


def test_a_low_fidelity_may_shrink_a_product_and_not_swell_it():
    low = Arithmetic(8, uses_matrix_unit=True, fidelity=MathFidelity.LoFi, stages=1)
    high = Arithmetic(8, uses_matrix_unit=True, stages=1)
    inputs = [drawn(64, 64), drawn(64, 64, seed=1)]
    results = [(0.95, low), (1.05, low), (0.95, high)]
    passes = [not failures(torch.mm, inputs, lambda x, s=scale: x * s, arithmetic=how) for scale, how in results]
    assert passes == [True, False, False]


def test_block_float_weights_widen_no_budget():
    operands = [stored(drawn(64, 512), BFLOAT16), stored(drawn(512, 64, size=0.02), DataType.BFLOAT4_B)]
    right = torch.mm(*map(values_of, operands))
    reference = Reference(torch.mm, (Operand(0), Operand(1)))
    runs = [Run(operands, [stored(right * scale, BFLOAT16)], NARROW) for scale in (1, 0.91)]
    assert [bool(assess(reference, run).failures) for run in runs] == [False, True]


@pytest.mark.parametrize(
    "change, remark",
    [
        (lambda indices: indices.index_fill(1, torch.tensor([0]), 40), "has only 40 places"),
        (lambda indices: indices.flip(1), "selects another value"),
        (lambda indices: indices.index_copy(1, torch.tensor([1]), indices[:, :1]), "comes twice"),
        (lambda indices: indices[:, [1, 0, 2, 3]], None),
    ],
)
def test_indices_are_judged_by_what_they_select(change, remark):
    x = drawn(32, 40)
    x[:, [3, 9]] = 50
    source = stored(x, BFLOAT16)
    values, indices = values_of(source).topk(4)
    run = Run([source], [stored(values, BFLOAT16), stored(change(indices), INT32)], NARROW)
    remarks = [one.remark for one in assess(Reference(lambda x: x.topk(4), (Operand(0),)), run).failures]
    assert remark in remarks[0] if remark else not remarks


def test_what_a_reference_leaves_undefined_is_free():
    def first_rows(x):
        return Partly(-x, (torch.arange(64) < 32)[:, None])

    assert not failures(first_rows, [drawn(64, 32)], lambda right: right.index_fill(0, torch.tensor([40]), 9))
    assert failures(first_rows, [drawn(64, 32)], lambda right: right.index_fill(0, torch.tensor([4]), 9))


def test_a_reference_says_why_it_has_no_answer():
    x, at = stored(drawn(32, 32), BFLOAT16), stored(torch.full((32, 32), 32), INT32)
    with pytest.raises(NoAnswer, match="random"):
        assess(Reference(torch.rand_like, (Operand(0),)), Run([x], [x], NARROW))
    with pytest.raises(OutOfRange) as raised:
        assess(Reference(torch.gather, (Operand(0), 1, Operand(1))), Run([x, at], [x], NARROW))
    assert (raised.value.index, raised.value.size) == (32, 32)
