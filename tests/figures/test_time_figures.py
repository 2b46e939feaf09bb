"""The traffic on the grid, and the roofline."""

import pytest
from timed_run import pipeline

from views import figures


def test_the_traffic_names_the_busiest_link_and_each_tiles_bytes(drawn):
    figure = drawn(figures.draw(pipeline(rounds=12).recording(), "traffic"))
    assert "NoC 0 into core (0,0), with 24 KiB" in figure.text and "estimated" in figure.text
    assert [label.get_text() for label in figure.labels].count("24") == 1 and not figure.illegible()


def test_an_op_lies_under_the_roof_and_higher_when_it_is_faster(drawn):
    slow, fast = (drawn(figures.draw(pipeline(cycles=400, pages=pages).recording(), "roofline")) for pages in (1, 2))
    assert slow.bounds("roof")[1] < fast.bounds("op-0")[1] < slow.bounds("op-0")[1]
    assert "estimates" in slow.text and not slow.illegible()


def test_the_built_in_ttnn_has_no_roofline():
    recording = pipeline().recording()
    recording.ttnn = "builtin"
    with pytest.raises(figures.NotApplicable, match="not those of a card"):
        figures.draw(recording, "roofline")
