"""Which words are shown as floats too."""

import numpy as np
import pytest

from engine.explain.float_bits import with_float


@pytest.mark.parametrize(
    ("value", "shown"),
    [(1e-5, "1e-05f"), (1, "1.0f"), (-2.5, "-2.5f"), (128**-0.5, "0.0883883f"), (-1e30, "-1e+30f"), (-np.inf, "-inf")],
)
def test_a_floats_bits_are_shown_as_it_whether_signed_or_not(value, shown):
    for word in (int(np.float32(value).view(kind)) for kind in (np.uint32, np.int32)):
        assert with_float(word) == f"{word} <{shown}>"


def test_a_pair_of_bfloat16_is_named():
    assert with_float(0x3C003C00, "0x3c003c00") == "0x3c003c00 <2×bf16 0.0078125>"


def test_counts_addresses_and_masks_are_left_alone():
    masks = [0xFFFFFFFF, 0x7FFFFFFF, 0x80000000, 0xFFFF0000, 0xFFB01000, 1 << 40]
    for word in [*range(-70, 5000), *range(0x19D60, 1 << 28, 0x12340), *masks]:
        assert with_float(word) == str(word)
