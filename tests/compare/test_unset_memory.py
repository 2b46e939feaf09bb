"""A reference's memory that was never set may hold any bits."""

import numpy as np
import pytest

from engine.compare.parts import _bounded


@pytest.mark.filterwarnings("error")
def test_a_signalling_nan_gives_no_warning():
    values = np.array([0x7F800001, 0x3F800000], np.uint32).view(np.float32)
    assert _bounded(values).tolist() == [0, 1]
