"""`tilescope shrink` on a bug of ttnn 0.81.1."""

import pytest
import torch

from engine.recording.budget import drop_detail
from workbench.errors import UsageError
from workbench.shrinking.repro import repro_of

MODEL = """import torch, ttnn
device = ttnn.open_device(device_id=0)
values = torch.ones(96, 160)
values[70, 111] = 0.0629
x = ttnn.from_torch(values, ttnn.float32, layout=ttnn.TILE_LAYOUT, device=device)
ttnn.pow(x, 1000.0, memory_config=ttnn.L1_MEMORY_CONFIG)
"""


def test_one_wrong_element_becomes_a_script_that_fails_its_own_assert(command, run, tmp_path):
    (tmp_path / "model.py").write_text(MODEL)
    assert command("shrink", "model.py", "-o", "small.py", "--seconds", 300).status == 0
    text = (tmp_path / "small.py").read_text()
    assert "torch.full([1, 1], 0.06" in text and "memory_config" not in text
    ran = run(tmp_path / "small.py")
    assert "AssertionError" in ran.err and ran.kinds == ["golden-mismatch"]


def test_an_op_that_is_too_large_to_keep_its_steps_can_be_shrunk(ttnn, put, session, monkeypatch):
    monkeypatch.setattr(type(session), "is_op_whole", property(lambda _: False, lambda *_: None))
    ttnn.pow(put(torch.full((32, 32), 0.0629), dtype=ttnn.float32), 1000.0)
    op = session.recording.ops[-1]
    assert op.dropped and repro_of(op).inputs[0].shape == (32, 32)
    drop_detail(op)
    with pytest.raises(UsageError, match="--keep"):
        repro_of(op)
