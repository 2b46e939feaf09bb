"""Wrong results on the installed ttnn get a finding, and their right twins get none."""

import math

import pytest
import torch
from planting import IMPRECISE, MISMATCH, behind, changing, found, last

from engine.judge.reference import TTNN_GOLDEN, Reference

F = torch.nn.functional


def drawn(*shape, size=1.0):
    return (torch.randn(shape or (2, 45, 77), generator=torch.Generator().manual_seed(sum(shape))) * size).bfloat16()


@pytest.mark.parametrize("size", [1e-4, 5e-3, 1e3])
def test_an_add_that_multiplies(ttnn, put, session, size):
    a, b, multiply = put(drawn(size=size)), put(drawn(size=size).flip(0)), ttnn.multiply.function
    ttnn.add(a, b)
    assert found(session) == [] and last(session, "add").reason == "by ttnn's golden function"
    with behind(ttnn.add, lambda _, x, y: multiply(x, y)):
        ttnn.add(a, b)
    assert found(session) == MISMATCH and last(session, "add").verdict == "differs"
    assert "where ttnn's golden function gives" in session.recording.findings[0].what


@pytest.mark.parametrize("scale, findings", [(1.0, []), (1.03, MISMATCH), (0.97, MISMATCH), (0.0, MISMATCH)])
def test_a_product_of_small_values(ttnn, put, session, scale, findings):
    with behind(ttnn.multiply, changing(ttnn, lambda values: values * scale)):
        ttnn.multiply(put(drawn(size=0.02)), put(drawn(size=0.02)))
    assert found(session) == findings


@pytest.mark.parametrize("change", [torch.neg, torch.zeros_like], ids=["the other inf", "no mask"])
def test_a_mask_that_is_lost(ttnn, put, session, change):
    scores, mask = put(torch.zeros(45, 77)), put(torch.full((45, 77), -math.inf).triu(1))
    ttnn.add(scores, mask)
    assert found(session) == []
    with behind(ttnn.add, changing(ttnn, change)):
        ttnn.add(scores, mask)
    assert found(session) == MISMATCH


@pytest.mark.parametrize("weights", ["bfloat4_b", "bfloat8_b"])
@pytest.mark.parametrize("scale", [1.0, 0.91, 0.75, 0.0])
def test_a_matmul_with_block_float_weights(ttnn, put, session, weights, scale):
    with behind(ttnn.matmul, changing(ttnn, lambda values: values * scale)):
        ttnn.matmul(put(drawn(45, 770)), put(drawn(770, 77, size=0.02), dtype=getattr(ttnn, weights)))
    assert found(session) == ([] if scale == 1 else MISMATCH)


def test_an_approximation_does_not_excuse_a_function_that_is_wrong_everywhere(ttnn, put, session):
    small = put(drawn(size=1e-3))
    ttnn.silu(small)
    assert found(session) == []
    with behind(ttnn.silu, changing(ttnn, torch.zeros_like)):
        ttnn.silu(small)
    assert found(session) == MISMATCH


@pytest.mark.parametrize("fault", ["shape", "rank", "dtype"])
def test_a_wrong_shape_or_dtype(ttnn, put, session, fault):
    faults = {
        "shape": lambda result: result[:, :40],
        "rank": ttnn.unsqueeze_to_4D,
        "dtype": lambda result: ttnn.typecast(result, ttnn.float32),
    }
    with behind(ttnn.neg, lambda honest, x: faults[fault](honest(x))):
        ttnn.neg(put(drawn()))
    assert found(session) == MISMATCH and fault.replace("rank", "shape") in session.recording.findings[0].what


def test_an_op_that_hands_back_its_input(ttnn, put, session):
    with behind(ttnn.relu, lambda _, x: x):
        ttnn.relu(put(drawn().abs()))
        assert found(session) == [] and last(session, "relu").verdict is None
        ttnn.relu(put(drawn()))
    assert found(session) == MISMATCH


def test_an_op_in_place_is_judged_on_its_input_as_it_was(ttnn, put, session):
    x = put(drawn().abs() + 2)
    ttnn.multiply_(x, x)
    assert found(session) == [] and last(session, "multiply_").verdict == "agrees"
    with behind(ttnn.multiply_, changing(ttnn, torch.zeros_like)):
        ttnn.multiply_(x, x)
    assert found(session) == MISMATCH


def test_an_empty_output_tensor_does_not_turn_the_judge_off(ttnn, put, session, device):
    x, empty = put(drawn()), lambda: ttnn.empty((2, 45, 77), ttnn.bfloat16, ttnn.TILE_LAYOUT, device)
    ttnn.neg(x, output_tensor=empty())
    assert found(session) == [] and last(session, "neg").verdict == "agrees"
    with behind(ttnn.neg, lambda _, x, **options: ttnn.abs.function(x, **options)):
        ttnn.neg(x, output_tensor=empty())
    assert found(session) == MISMATCH


@pytest.mark.parametrize("has_reference", [True, False])
def test_an_output_that_nothing_writes(ttnn, put, session, monkeypatch, has_reference):
    x = put(drawn())
    if not has_reference:
        monkeypatch.setattr(ttnn.neg, "golden_function", None)
    ttnn.neg(x, output_tensor=put(drawn()))
    assert found(session) == [] and last(session, "neg").verdict == ("agrees" if has_reference else "unjudged")
    with behind(ttnn.neg, lambda honest, x, output_tensor: honest(x)):
        ttnn.neg(x, output_tensor=put(drawn()))
    with behind(ttnn.neg, lambda honest, x: [honest(x), ttnn.empty_like(x)][1]):
        ttnn.neg(x)
    first, second = session.recording.errors
    assert (first.kind, second.kind) == ("uninitialized-read",) * 2
    assert "`output_tensor`" in first.what and "6,930 of 6,930" in second.what


@pytest.mark.parametrize("has_reference", [True, False])
def test_a_sort_that_returns_the_paddings_indices(ttnn, put, session, monkeypatch, has_reference):
    if not has_reference:
        monkeypatch.setattr("engine.hosts.installed.host.reference_for", lambda *_: "it has no reference")
    x = drawn(32, 40)
    ttnn.sort(put(x), dim=-1)
    assert found(session) == []
    x[:, ::3] = math.inf
    ttnn.sort(put(x), dim=-1)
    assert found(session) == MISMATCH and "has only 40 places" in session.recording.findings[0].what


@pytest.mark.parametrize("has_reference", [True, False])
def test_a_token_outside_the_table(ttnn, put, session, monkeypatch, has_reference):
    if not has_reference:
        monkeypatch.setattr("engine.hosts.installed.host.reference_for", lambda *_: "it has no reference")
    rows = {"layout": ttnn.ROW_MAJOR_LAYOUT}
    tensors = [put(drawn(64, 64), **rows), put(drawn(64, 64), **rows)]
    for token in (63, 100):
        assert found(session) == []
        ttnn.embedding(put(torch.tensor([[1, token] + [1] * 30]).int(), dtype=ttnn.uint32, **rows), tensors[0])
    assert found(session) == [("out-of-bounds", "error")]
    assert "index 100, as element [0,1]" in session.recording.findings[0].what


# Bugs that ttnn 0.81.1 has: a call that is right, one that is not, and what that one gets.
LIVE = {
    "pow near one": ("pow(full(0.5), full(3))", "pow(full(0.99609375), full(100))", IMPRECISE),
    "the tail of softplus": ("softplus(put(drawn(32, 32, size=4)))", "softplus(full(-7))", IMPRECISE),
    "pow of NaN": ("pow(full(2, f32), full(0.5, f32))", "pow(full(math.nan, f32), full(0.5, f32))", MISMATCH),
    "tanh's gradient": ("tanh_bw(full(1), full(0.5))", "tanh_bw(full(1, f32), full(3.1, f32))", IMPRECISE),
    "a typecast that saturates": ("typecast(integers(900), u16)", "typecast(integers(90508), u16)", MISMATCH),
    "the maximum of uint32": ("max(integers(900, ttnn.int32))", "max(integers(900))", MISMATCH),
}


@pytest.mark.parametrize("name", LIVE)
def test_a_public_report(ttnn, put, session, name):
    right, wrong, findings = LIVE[name]
    words = globals() | {"ttnn": ttnn, "put": put, "f32": ttnn.float32, "u16": ttnn.uint16}
    words["full"] = lambda value, dtype=ttnn.bfloat16: put(torch.full((32, 32), float(value)), dtype=dtype)
    words["integers"] = lambda value, dtype=ttnn.uint32: put(torch.full((32, 32), value).int(), dtype=dtype)
    eval(f"ttnn.{right}", words)
    assert found(session) == [] and session.recording.ops[-1].verdict == "agrees"
    eval(f"ttnn.{wrong}", words)
    assert found(session) == findings and session.recording.findings[0].op == len(session.recording.ops) - 1


def test_right_results_that_once_looked_wrong(ttnn, put, session):
    ttnn.gather(put(drawn(4, 8)), -1, put(torch.randint(0, 8, (4, 8)).int(), dtype=ttnn.uint32))
    ttnn.max(put(drawn(1, 1, 32, 32)), dim=-1, scalar=-2.0)
    assert found(session) == [] and [last(session, name).verdict for name in ("gather", "max")] == ["agrees"] * 2


def test_an_op_that_uses_its_input_as_scratch(ttnn, put, session):
    with behind(ttnn.neg, lambda honest, x: [honest(x), ttnn.multiply_(x, 2.0)][0]):
        ttnn.neg(put(drawn()))
    assert found(session) == [("input-overwritten", "error")]


@pytest.mark.parametrize("gap, findings", [(0.25, []), (64, IMPRECISE)])
def test_scores_that_round_to_a_tie(ttnn, put, session, gap, findings):
    scores, mask = torch.zeros(1, 1, 32, 32), torch.zeros(1, 1, 1, 32)
    scores[..., 0], scores[..., 1], mask[..., 0] = 128 * gap, 129 * gap, 3.9
    ttnn.transformer.attention_softmax_(put(scores), attention_mask=put(mask), head_size=64)
    assert found(session) == findings


def test_a_softmax_that_overflows_names_the_setting(ttnn, put, session):
    logits = put(torch.arange(128.0).expand(32, -1))
    ttnn.softmax(logits, -1, numeric_stable=True)
    assert found(session) == []
    ttnn.softmax(logits, -1, numeric_stable=False)
    assert found(session) == IMPRECISE and "numeric_stable=True" in session.recording.findings[0].advice


def golden_only(ttnn, operation, call, *_):
    """In place of the host's choice: a golden function that looks at no keyword."""
    return Reference(lambda x, **_: F.elu(x), call.args, call.kwargs, TTNN_GOLDEN, unnamed=tuple(call.kwargs))


def test_an_argument_that_a_golden_ignores_leaves_the_op_unjudged(ttnn, put, session, monkeypatch):
    monkeypatch.setattr("engine.hosts.installed.host.reference_for", golden_only)
    ttnn.elu(put(drawn()), alpha=3.0)
    assert found(session) == [] and last(session, "elu").reason == "ttnn's golden function ignores `alpha`"
    with behind(ttnn.elu, changing(ttnn, torch.neg)):
        ttnn.elu(put(drawn()), alpha=3.0)
    assert found(session) == MISMATCH


@pytest.mark.parametrize("is_reused", [True, False])
def test_a_cache_that_is_half_filled(ttnn, put, session, device, is_reused):
    if is_reused:
        ttnn.deallocate(put(drawn(1, 2, 64, 32)))
    cache = ttnn.empty((1, 2, 64, 32), ttnn.bfloat16, ttnn.TILE_LAYOUT, device)
    ttnn.fill_cache(cache, put(drawn(1, 2, 32, 32)), 0)
    assert found(session) == [] and last(session, "fill_cache").verdict == "agrees"
    ttnn.to_torch(cache)
    (finding,) = session.recording.findings
    assert not finding.is_error and finding.op == last(session, "empty").index and "from_torch" not in finding.what


@pytest.mark.parametrize("value, findings", [(3.0, []), (0.0, MISMATCH)])
def test_a_pad_to_a_shape_whose_new_elements_were_padding(ttnn, put, session, value, findings):
    with behind(ttnn.pad, lambda honest, x, shape, start, _: honest(x, shape, start, value)):
        ttnn.pad(put(drawn(1, 2, 3, 4)), [1, 2, 32, 32], [0, 0, 0, 0], 3.0)
    assert found(session) == findings and last(session, "pad").verdict != "unjudged"


@pytest.mark.parametrize(
    "change, findings",
    [(torch.clone, IMPRECISE), (torch.zeros_like, MISMATCH), (torch.neg, MISMATCH)],
    ids=["as it is", "no mask", "the other inf"],
)
def test_a_mask_that_is_made_with_a_scalar_inf(ttnn, put, session, change, findings):
    with behind(ttnn.multiply, changing(ttnn, change)):
        ttnn.multiply(put(torch.ones(32, 32).triu(1)), -math.inf)
    assert found(session) == findings
