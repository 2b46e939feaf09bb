"""The error along a model."""

from pathlib import Path

import pytest

from views import figures
from workbench import notebook

EXAMPLE = Path(__file__).parents[2] / "examples" / "mlp.py"


def test_the_line_steps_up_at_the_departure(drawn):
    seen = drawn(notebook.figure(EXAMPLE, "drift"))
    assert not seen.illegible() and "op 23, relu at mlp.py:22: 4" in seen.text and "layer=3" in seen.text
    agreeing, departed, first = (seen.bounds(name) for name in ("accumulated", "departed", "first"))
    assert agreeing[2] == departed[0] < first[0] < departed[2]
    # Up is towards 0, and no op's own error is as large as the departure.
    assert departed[1] < agreeing[1] < seen.bounds("own")[1]


def test_a_run_that_was_not_compared_says_so():
    with pytest.raises(figures.NotApplicable, match="was not compared"):
        figures.draw(notebook.record("bfp8-padding"), "drift")
