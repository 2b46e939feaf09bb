"""What goes on beside the debugger: edits to a run's files, and a shrink."""

import os

import programs
import pytest

from workbench import sources
from workbench.sources import Request
from workbench.tui.screens import debug_screen

CRUSHED = """import torch, ttnn
device = ttnn.open_device(device_id=0)
x = ttnn.from_torch(torch.full((8, 20), 0.5), dtype=ttnn.bfloat8_b, layout=ttnn.TILE_LAYOUT, device=device)
ttnn.reciprocal(x)
"""
RELOADS = """import pathlib, runpy, ttnn, torch
from programs import launch
device, file = ttnn.open_device(device_id=0), pathlib.Path(__file__).with_name("kernel.py")
x = ttnn.from_torch(torch.ones(32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device)
for pages, is_loaded in ((1, True), (2, False), (2, True)):
    file.write_text(f"import engine.kernel as k\\ndef reader():\\n    k.cb_reserve_back(0, {pages}){' ' * pages}\\n")
    reader = runpy.run_path(str(file))["reader"] if is_loaded else reader
    launch([x], x, {0: (ttnn.bfloat16, 2)}, reader)
"""
TYPO = f"""import sys, torch, ttnn, engine.kernel as k
sys.path.append({os.path.dirname(programs.__file__)!r})
from programs import launch
device = ttnn.open_device(device_id=0)
x = ttnn.from_torch(torch.ones(32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device)
def reader():
    k.cb_reserve_back(0, 1)
    k.cb_reserve_back(0, 2)
launch([x], x, {{0: (ttnn.bfloat16, 2)}}, reader)
"""


@pytest.fixture
def opened(launch, tmp_path):
    def start(text, size=(100, 30)):
        (tmp_path / "model.py").write_text(text)
        request = Request(str(tmp_path / "model.py"))
        return launch(request, {request: sources.load(request, echo=lambda: False)}, size)

    return start


async def test_a_file_is_marked_while_its_text_is_not_that_of_the_run(opened, tmp_path, monkeypatch):
    monkeypatch.setattr(debug_screen, "LOOK_SECONDS", 0.01)
    async with opened(CRUSHED) as user:
        await user.press("1", "enter")
        assert "has changed" not in user.text
        (tmp_path / "model.py").write_text(f"# More.\n{CRUSHED}")
        await user.until("✎ model.py has changed. r runs again")
        assert "model.py:4 (edited since)" in user.text and "# More." not in user.text
        (tmp_path / "model.py").write_text(CRUSHED)
        user.app.screen.controls.edits.look()
        await user.settle()
        assert "has changed" not in user.text and "edited" not in user.text


async def test_a_python_kernel_has_a_new_text_once_it_is_loaded_again(opened):
    async with opened(RELOADS, (200, 50)) as user:
        for op, pages in ((1, 1), (2, 1), (3, 2)):
            await user.enter("g", f"{op}:1")
            assert f"3▶ k.cb_reserve_back(0, {pages})" in user.pane("kernels")


async def test_an_op_that_is_refused_does_not_lose_the_place(opened, tmp_path):
    async with opened(TYPO) as user:
        await user.enter("g", "1:2")
        (tmp_path / "model.py").write_text(TYPO.replace("bfloat16, 2)", "bfloat16, 2000)"))
        await user.press("r")
        await user.until("It stopped short of the place")
        await user.press("[")
        (tmp_path / "model.py").write_text(TYPO)
        await user.press("r")
        await user.until("kept the place")
        assert user.moment == (1, 2)


async def test_z_shrinks_the_finding_at_the_cursor_while_the_keys_still_answer(opened, tmp_path):
    async with opened(CRUSHED) as user:
        await user.press("[", "Z")
        assert "This op has no finding to shrink. f goes to one." in user.text
        await user.press("f")
        await user.enter("Z", str(tmp_path / "model.py"))
        await user.press("enter")
        assert "model.py is a source of this run" in user.text
        user.send("escape", "Z", *str(tmp_path / "small.py"), "enter", "[")
        await user.until("Shrinking op 1")
        await user.until("trial")
        assert user.moment[0] == 0
        await user.settle()
        assert "small.py" in user.text and "Shrinking" not in user.text
        assert "It shows only when" in " ".join(user.text.replace("▌", "").split())
        assert "ttnn.reciprocal(" in (tmp_path / "small.py").read_text()


async def test_a_shrink_can_be_stopped(opened, tmp_path):
    async with opened(CRUSHED) as user:
        user.send("f", "Z", *str(tmp_path / "small.py"), "enter", "Z", "Z")
        await user.until("Op 1 was not shrunk")
        assert not (tmp_path / "small.py").exists()
