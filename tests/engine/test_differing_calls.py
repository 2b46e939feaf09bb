"""The first kernel calls in which two runs differ."""

import pytest
import torch
from programs import launch, put, recorded
from timed_run import Written

from engine import kernel as k
from engine import ttnn
from engine.events.tables import Act
from engine.explain.difference import first_difference


def reserving(counts):
    """Each core reserves its own counts of pages, one after another."""

    def reader():
        for count in counts[k.get_arg_val(0)]:
            k.cb_reserve_back(0, count)

    with recorded() as (recording, device):
        x = put(torch.zeros(32, 32), device)
        launch([x], x, {0: (ttnn.bfloat16, 4)}, reader, cores=len(counts), units=len(counts))
    return recording


@pytest.mark.parametrize(
    "counts, core, calls",
    [
        ([[1, 1], [1, 1], [1, 2]], "(2,0)", "=2) in the second"),
        ([[1, 1], [1], [1, 1]], "(1,0)", "nothing more in the second"),
        ([[1, 3], [1, 1], [2, 1]], "(2,0)", "=2) in the second"),
        ([[1, 1]] * 4, "(3,0)", "calls nothing more in the first"),
    ],
    ids=["an argument", "fewer calls", "the earlier of two", "one core more"],
)
def test_every_core_is_compared(counts, core, calls):
    usual = reserving([[1, 1]] * 3)
    assert first_difference(usual, reserving([[1, 1]] * 3)) is None
    difference = first_difference(usual, reserving(counts))
    assert difference.calls.startswith(f"On core {core} the reader") and calls in difference.calls


def test_every_chip_and_launch_is_compared():
    def run(last):
        written = Written(chips=2)
        for chip, act in enumerate((Act.RESERVE, last)):
            written.act(written.thread("reader", chip=chip), act)
        return written.recording()

    difference = first_difference(run(Act.RESERVE), run(Act.WAIT))
    assert difference.steps == (2, 2) and "core (0,0) of chip 1 the reader calls reserve()" in difference.calls
    longer = run(Act.RESERVE)
    longer.ops[0].launches *= 2
    assert "calls nothing more in the first" in first_difference(run(Act.RESERVE), longer).calls
