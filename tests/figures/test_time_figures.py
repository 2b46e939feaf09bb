"""The traffic on the grid, and the roofline."""

import pytest
from timed_run import Written, pipeline

from engine.events.tables import Act
from engine.recording.launches import Launch
from engine.recording.model import Op, Part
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


def on_two_chips():
    """Chip 0 reads 8 KiB, and chip 1 then reads 3."""
    run = Written(chips=2)
    for chip, size in enumerate((8192, 3072)):
        run.act(run.thread("reader", chip=chip), Act.READ, run.l1(1, chip=chip), [run.l1(0, chip=chip)], size)
    recording = run.recording()
    recording.ops[0].parts = tuple(Part(chip, (0, chip)) for chip in range(2))
    return recording


@pytest.mark.parametrize("on_chip, chip, size", [(None, 0, "8"), (0, 0, "8"), (1, 1, "3")])
def test_the_traffic_is_that_of_the_chip_that_is_named(drawn, on_chip, chip, size):
    figure = drawn(figures.draw(on_two_chips(), "traffic", on_chip=on_chip, core=None if on_chip is None else (1, 0)))
    assert f"This is chip {chip}." in figure.text
    assert "core-on-noc-0" not in figure.named if on_chip is None else figure.words_in("core-on-noc-0") == [size]
    assert f"This is chip {chip}." in drawn(figures.draw(on_two_chips(), "traffic", on_chip=on_chip)).text


@pytest.mark.parametrize("view", ["memory", "cbs", "timeline"])
def test_a_step_on_another_chip_does_not_leave_the_one_that_is_named(drawn, view):
    assert "core (0,0) of chip 1" in drawn(figures.draw(on_two_chips(), view, on_chip=1, step=1)).text
    assert "chip 1" not in drawn(figures.draw(on_two_chips(), view, step=1)).text


def test_a_step_in_a_write_from_the_host_has_no_traffic():
    recording = pipeline().recording()
    (op,) = recording.ops
    op.launches.append(Launch("write", 0, op.last_step, steps=1))
    op.last_step += 1
    with pytest.raises(figures.NotApplicable, match=f"no kernel at step {op.last_step}"):
        figures.draw(recording, "traffic", step=op.last_step)


def test_an_op_with_no_point_cannot_be_marked():
    recording = pipeline().recording()
    recording.ops.append(Op(1, "to_torch", recording.ops[0].line))
    with pytest.raises(figures.NotApplicable, match="Op 1, to_torch .* has no point"):
        figures.draw(recording, "roofline", op=1)
