"""Commands on a stdout that takes only ASCII."""

import io
import sys

from workbench.cli import main

SCRIPT = """import torch, ttnn
device = ttnn.open_device(device_id=0)
x = ttnn.from_torch(torch.ones(32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device)
ttnn.multiply(x, x)
try:
    print("→")
except UnicodeEncodeError:
    print("as in Python")
"""


def test_signs_are_spelled_out_but_not_the_scripts(tmp_path, monkeypatch):
    (script := tmp_path / "größe.py").write_text(SCRIPT, encoding="utf-8")
    written = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written, "ascii"))
    assert [main([command, str(script), "--ttnn", "builtin"]) for command in ("run", "why")] == [0, 0]
    text = written.getvalue().decode("ascii")
    assert text.startswith("as in Python\n") and "gr\\xf6\\xdfe.py" in text and "\\u" not in text
