"""Softmax took the padded width for the real one."""

from contextlib import AbstractContextManager
from typing import Any

from scenarios.model import Scenario, Variant


def script(device: Any) -> Any:
    import torch
    import ttnn

    torch.manual_seed(0)
    logits = torch.empty(8, 2, 2).uniform_(-10, 10).bfloat16()
    tensor = ttnn.to_layout(ttnn.from_torch(logits), ttnn.TILE_LAYOUT)
    tensor = ttnn.to_device(tensor, device)
    return ttnn.to_torch(ttnn.softmax(tensor, dim=-1, numeric_stable=False))


def without_the_mask() -> AbstractContextManager[Any]:
    from unittest import mock

    from engine.ops import softmax

    today = softmax.fused
    return mock.patch.object(softmax, "fused", lambda *args, **options: today(*args, **options | {"masked": False}))


SCENARIO = Scenario(
    id="softmax-padding",
    title="Softmax counts tile padding",
    symptom="Rows of a [8,2,2] softmax do not sum to 1.",
    cause="The kernel summed all 32 columns of the tile, and each of the 30 padding zeros added exp(0) = 1.",
    fix="The writer builds a mask, and compute turns the padding to -inf before the exponential.",
    link="https://github.com/tenstorrent/tt-metal/issues/4599",
    variants={"bug": Variant(script, without_the_mask), "fix": Variant(script)},
)
