"""Starting, cancelling and repeating runs. These start real child processes."""

import subprocess
import sys
import tempfile

import pytest

from engine.recording import archive
from scenarios.catalog import all_scenarios
from workbench.cli import main
from workbench.sources import Request

NO_TORCH = "import ttnn\ndevice = ttnn.open_device(device_id=0)\n"
ALLOCATE = "ttnn.allocate_tensor_on_device(ttnn.Shape([{}, 32]), ttnn.bfloat16, ttnn.TILE_LAYOUT, device)\n"


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Where the runs keep their files."""
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


async def test_two_keys_from_launch_to_the_cause_of_the_first_scenario(launch, scratch):
    first, second, *_ = all_scenarios().values()
    async with launch(Request("")) as user:
        assert first.symptom in user.text and "enter debug it" in user.text
        await user.press("down")
        assert f"story {second.title}" in user.text
        await user.press("up", "enter")
        assert "f goes" in user.text
        await user.press("f")
        assert "30 padding" in user.pane("findings") and "did reduce_tile" in user.pane("kernels")
        assert not list(scratch.glob("tilescope-*"))
        await user.press("o")
        assert "scenarios" in user.text
        await user.press("escape")
        assert "did reduce_tile" in user.pane("kernels")


async def test_a_rerun_keeps_the_place_and_the_breakpoints(launch, runs, tmp_path):
    recording = next(iter(runs("add").values()))
    script = tmp_path / "add.py"
    script.write_text(recording.sources[recording.ops[0].line.file])
    async with launch(Request(str(script)), size=(120, 40)) as user:
        await user.settle()
        await user.press(*["j"] * 7, "b", "c", "c")
        assert "●36▶" in user.text and "call 18/" in user.text
        edited = script.read_text().replace("    k.add_init(CB_A, CB_B)\n", "    k.add_init(CB_A, CB_B)\n" * 2)
        script.write_text("def (")
        await user.press("r")
        assert "SyntaxError" in user.text
        script.write_text(edited)
        await user.press("r")
        assert "●37▶" in user.text and "call 19/" in user.text and "did add_tiles" in user.text
        await user.press("V")
        assert "before" in user.text and "the compute calls cb_wait_front" in user.text


async def test_a_cancelled_run_keeps_what_came_before(launch, tmp_path, scratch):
    script = tmp_path / "endless.py"
    script.write_text(NO_TORCH + ALLOCATE.format(64) + "print('spinning [b]')\nwhile True: pass\n")
    async with launch(Request(str(script))) as user:
        user.send(*"fwncv?2")
        await user.until("spinning [b]")
        await user.press("escape", "1")
        assert "interrupted" in user.text and "▸ 0 allocate" in user.text
        assert not list(scratch.glob("tilescope-*"))


async def test_a_script_that_ignores_the_interrupt_can_be_killed(launch, tmp_path):
    script = tmp_path / "deaf.py"
    script.write_text(
        "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\nprint('spinning')\nwhile True: pass\n"
    )
    async with launch(Request(str(script))) as user:
        await user.until("spinning")
        user.send("escape")
        await user.until("esc again kills it")
        await user.press("escape")
        assert "scenarios" in user.text


async def test_the_picker_holds_a_scenario_to_the_ttnn_that_was_asked_for(launch):
    async with launch(Request("", ttnn="installed")) as user:
        await user.press("enter")
        assert "only the built-in ttnn has" in user.notices[-1]
        assert "open your own script" in user.text


async def test_the_picker_opens_scripts_and_recordings(launch, runs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "views").mkdir()
    (tmp_path / "views" / "__init__.py").touch()
    (tmp_path / "echo.py").write_text("import sys\nprint(sys.argv[1:])\n")
    (tmp_path / "crash.py").write_text("import os\nprint('last words')\nos.kill(os.getpid(), 9)\n")
    (tmp_path / "cut.tsrec").write_bytes(b"PK\x03\x04")
    archive.save(next(iter(runs("deadlock").values())), tmp_path / "saved.tsrec")
    async with launch(Request("")) as user:
        await user.enter("o", "missing.py")
        assert "missing.py is neither a file nor a scenario" in user.text
        await user.press("ctrl+u", "s", "a", "tab", "enter")
        assert "1 finding (deadlock)" in user.text
        await user.press("o")
        await user.enter("o", "echo.py -n 'a b'")
        assert "['-n', 'a b']" in user.pane("output")
        await user.press("o")
        await user.enter("o", "crash.py")
        await user.enter("o", "cut.tsrec")
        assert "killed by signal 9" in user.notices[0] and "last words" in user.notices[0]
        assert "truncated or damaged" in user.notices[1]


async def test_the_findings_of_a_killed_script_are_shown(launch, tmp_path):
    fault = "ttnn.reciprocal(ttnn.ones((8, 20), ttnn.bfloat8_b, ttnn.TILE_LAYOUT, ttnn.open_device()))"
    (tmp_path / "killed.py").write_text(f"import os, ttnn\n{fault}\nos.kill(os.getpid(), 9)\n")
    async with launch(Request(str(tmp_path / "killed.py")), size=(120, 40)) as user:
        await user.settle()
        await user.press("f")
        assert "shared-exponent" in user.pane("findings") and "Signal 9" in user.pane("findings")


@pytest.mark.parametrize(
    "name, expected",
    [
        ("empty", ["The script printed nothing", "no op"]),
        ("failed", ["✗ failed", "cb[in0] a[/2] ␛[31m", "ValueError: no [bold]luck"]),
        ("refused", ["invalid-program", "raised", "▶ ttnn.add("]),
    ],
)
async def test_runs_that_went_nowhere_say_so(debug, name, expected):
    async with debug(name) as user:
        assert [part for part in expected if part not in user.text] == []


def test_bad_usage_is_refused_before_the_screen_is_taken(capsys):
    assert main(["debug", "softmax-paddin"]) == 2
    assert "Did you mean softmax-padding" in capsys.readouterr().err
    assert main(["debug", "softmax-padding"]) == 2
    assert "needs a terminal" in capsys.readouterr().err


def test_heavy_imports_stay_off_the_way_to_the_first_frame_and_torch_stays_out():
    program = """
import sys, workbench.commands.debug, workbench.tui.app, scenarios.catalog
scenarios.catalog.all_scenarios()
print([name for name in ("numpy", "torch", "matplotlib") if name in sys.modules])
import workbench.tui.screens.debug_screen
print([name for name in ("torch", "matplotlib") if name in sys.modules])
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[]\n[]\n"
