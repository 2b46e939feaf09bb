"""Whole models, each with one bug or none."""

from pathlib import Path

import pytest

from workbench import sources
from workbench.sources import Request

MODELS = str(Path(__file__).parents[1] / "support" / "planted_models.py")
# For each bug, the op to blame and the torch call that it should have matched.
BUGS = {
    "mlp": {
        "weight": ("linear", "linear"),
        "bias": ("linear", "linear"),
        "cast": ("typecast", "linear"),
        "relu": ("relu", "gelu"),
        "silu": ("silu", "gelu"),
        "linear": ("matmul", "linear (product before the bias)"),
        "residual": ("add", "add"),
    },
    "encoder": {
        "keys": ("matmul", "scaled_dot_product_attention (scores)"),
        "scale": ("multiply", "scaled_dot_product_attention (scaled scores)"),
        "axis": ("softmax", "scaled_dot_product_attention (probabilities)"),
        "heads": ("linear", "linear"),
        "residual": ("add", "add"),
    },
    "decoder": {
        "weight": ("linear", None),
        "mask": ("scaled_dot_product_attention", "scaled_dot_product_attention"),
        "norm": ("layer_norm", "mul"),
        "gelu": ("gelu", "silu"),
        "down": ("linear", "matmul"),
    },
    "convnet": {"weight": ("conv2d", "convolution"), "residual": ("add", "add"), "gelu": ("gelu", "relu")},
}


def run(model, bug):
    recording = sources.load(Request(MODELS, arguments=(model, bug), compare=True), echo=lambda: False)
    assert recording.failure is None
    return recording


@pytest.mark.parametrize(("model", "bug"), [(model, bug) for model in BUGS for bug in BUGS[model]])
def test_the_op_with_the_bug_is_blamed(model, bug):
    recording = run(model, bug)
    op = recording.ops[recording.comparison.first]
    assert bug in recording.source_line(*op.line).partition("#")[2].split()
    assert "layer=1" in str(op.stack[0])
    assert (op.name, op.agreement.reference and op.agreement.reference.name) == BUGS[model][bug]
    assert (recording.findings[0].kind, recording.findings[0].op) == ("divergence", op.index)
    agreed = [recording.ops[number].agreement for number in recording.comparison.agreed]
    assert agreed and all(one.error < 0.02 and not one.departed for one in agreed)


@pytest.mark.parametrize(("model", "bug"), [*((model, "none") for model in BUGS), ("mlp", "narrow"), ("mlp", "detour")])
def test_a_right_model_agrees_to_its_last_op(model, bug):
    recording = run(model, bug)
    assert recording.comparison.first is None and not recording.errors
    assert 0 < recording.ops[-2].agreement.error < 0.015
