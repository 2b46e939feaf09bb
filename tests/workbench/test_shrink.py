"""`tilescope shrink` on the built-in ttnn."""

import json
import math
from dataclasses import replace

import pytest
import torch

from engine import ttnn
from workbench.commands import shrink
from workbench.shrinking.repro import _is_plain_data, repro_of

MODEL = """
    put = lambda values, dtype: ttnn.from_torch(values, dtype=dtype, layout=ttnn.TILE_LAYOUT, device=device)
    x = put(torch.rand(2, 96, 84) + 1, ttnn.bfloat16)
    for _ in range(5):
        x = ttnn.sqrt(x + x)
    narrow = ttnn.typecast(ttnn.fill_implicit_tile_padding(x, 0.0), ttnn.{})
    ttnn.neg(ttnn.reciprocal(narrow, memory_config=ttnn.L1_MEMORY_CONFIG))
"""


def test_a_model_becomes_one_small_op_that_fails_alone(tilescope, script, tmp_path):
    tilescope("run", script(MODEL.format("bfloat8_b")), "--save", "model.tsrec")
    ran = tilescope("shrink", "model.tsrec", "-o", "small.py")
    assert ran.status == 0 and "only when the input is bfloat8_b" in ran.out
    assert "only when the input's width is not a multiple of 32" in ran.out
    text = (tmp_path / "small.py").read_text()
    assert "torch.ones([1, 1, 1])" in text and "memory_config" not in text and "engine" not in text
    again = tilescope("run", "small.py", "--json", "report.json")
    report = json.loads((tmp_path / "report.json").read_text())
    assert "AssertionError" in again.err and [one["kind"] for one in report["findings"]] == ["shared-exponent"]


def test_a_recording_is_shrunk_on_the_old_behaviour_that_it_ran_on(tilescope, script):
    softmax = "ttnn.softmax(ttnn.from_torch(torch.ones(40, 50), ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device))"
    assert tilescope("run", script(softmax), "--with-bug", "softmax-padding", "--save", "old.tsrec").status == 1
    assert tilescope("shrink", "old.tsrec", "-o", "small.py").status == 0


@pytest.mark.parametrize(
    "dtype, options, words",
    [
        ("bfloat16", [], "no finding"),
        ("bfloat8_b", ["--seconds", "0"], "above 0"),
        ("bfloat8_b", ["--seconds", "0.001"], "raise --seconds"),
    ],
)
def test_nothing_is_written_without_a_finding_or_time(tilescope, script, tmp_path, dtype, options, words):
    ran = tilescope("shrink", script(MODEL.format(dtype)), "-o", "small.py", *options)
    assert ran.status == 2 and words in ran.err and not (tmp_path / "small.py").exists()


def test_a_recordings_arguments_are_run_only_if_they_are_plain_data():
    assert _is_plain_data(("memory_config", "ttnn.MemoryConfig(ttnn.BufferType.L1, [1, -2.5], float('inf'))"))
    assert not any(_is_plain_data(("", source)) for source in ("open('x')", "input_0.__class__", "1\nprint()"))


def test_padding_of_nan_is_kept(session, device):
    ttnn.neg(ttnn.from_torch(torch.ones(2, 2), layout=ttnn.TILE_LAYOUT, device=device, pad_value=math.nan))
    op = replace(session.recording.ops[-1], call=(("", "input_0"),))
    names = {"torch": torch, "ttnn": ttnn, "device": device}
    exec("\n".join(repro_of(op).uploads()), names)
    assert ttnn.from_device(names["input_0"]).to_torch_with_padded_shape()[-1, -1].isnan()


def test_a_worker_that_does_not_start_is_no_answer(tilescope, script, monkeypatch):
    monkeypatch.setattr(shrink, "_run_options", lambda *_: ["--grid=99x99"])
    ran = tilescope("shrink", script(MODEL.format("bfloat8_b")), "-o", "small.py")
    assert ran.status == 2 and "did not start" in ran.err and "--grid" in ran.err and "does not show" not in ran.err


def test_a_scenario_is_shrunk_on_its_old_behaviour(tilescope):
    ran = tilescope("shrink", "softmax-padding", "-o", "small.py")
    assert ran.status == 0 and "has the finding padding-leak" in ran.out
    assert "padding-leak" in tilescope("run", "small.py", "--with-bug", "softmax-padding").err
