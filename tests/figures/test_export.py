"""Files, the command and the Python call."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import matplotlib
import pytest
from drawing import OP_VIEWS

from engine.recording import archive
from views import figures
from views.figures import rendering
from workbench import notebook
from workbench.cli import main

SCRIPT = """import torch, ttnn
device = ttnn.open_device(device_id=0)
x = ttnn.from_torch(torch.arange(120.0).reshape(3, 40), ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device)
ttnn.neg(x)  # $\\frac{$ [b]x \x1b[31m -- <a> 漢
"""


@pytest.fixture(scope="module")
def softmax():
    return notebook.record("softmax-padding")


@pytest.fixture
def script(tmp_path):
    path = tmp_path / "$x^$[b].py"
    path.write_text(SCRIPT, encoding="utf-8")
    return path


def svg(figure):
    return rendering.render(figure, "svg")


@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("a.SVG", b"<?xml"), ("a.Pdf", b"%PDF")])
def test_the_suffix_chooses_the_format(tmp_path, name, start):
    assert main(["export", "softmax-padding", "--view", "Shards", "-o", str(tmp_path / name)]) == 0
    assert (tmp_path / name).read_bytes().startswith(start)
    assert os.listdir(tmp_path) == [name]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--view", "tiles", "-o", "a.jpg"], "must end in .png, .svg or .pdf"),
        (["--view", "pie", "-o", "a.png"], "invalid choice"),
        (["--view", "tiles", "-o", "missing/a.png"], "does not exist"),
        (["--view", "tiles", "--tensor", "weights", "-o", "a.png"], "such as output, input or input:1"),
    ],
)
def test_arguments_are_checked_before_the_run(tmp_path, monkeypatch, capsys, words, complaint):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "long.py").write_text("open('ran', 'w').close()")
    with pytest.raises(SystemExit, match="2"):
        main(["export", "long.py", *words])
    assert complaint in capsys.readouterr().err
    assert os.listdir(tmp_path) == ["long.py"]


def test_a_view_that_does_not_apply_is_bad_usage_and_leaves_the_file(tmp_path, capsys):
    (target := tmp_path / "a.png").write_text("old")
    assert main(["export", "softmax-padding", "--view", "cbs", "--op", "0", "-o", str(target)]) == 2
    assert "The cbs view does not apply. Op 0, from_torch" in capsys.readouterr().err
    assert target.read_text() == "old"


def test_the_command_saves_what_the_python_call_draws(tmp_path, softmax):
    words = ["--view", "tiles", "--op", "3", "--tensor", "input:0", "-o", str(tmp_path / "a.svg")]
    assert main(["export", "softmax-padding", *words]) == 0
    assert (tmp_path / "a.svg").read_bytes() == svg(notebook.figure(softmax, "tiles", op=3, tensor=("input", 0)))


@pytest.mark.parametrize("view", OP_VIEWS)
def test_a_saved_recording_gives_the_same_bytes(tmp_path, softmax, view):
    archive.save(softmax, tmp_path / "run.tsrec")
    assert svg(notebook.figure(tmp_path / "run.tsrec", view)) == svg(notebook.figure(softmax, view))


def test_another_process_gives_the_same_bytes_without_the_script(tmp_path, script):
    recording = notebook.record(script)
    archive.save(recording, tmp_path / "run.tsrec")
    script.unlink()
    command = [
        sys.executable,
        "-m",
        "workbench",
        "export",
        tmp_path / "run.tsrec",
        "--view",
        "cbs",
        "-o",
        tmp_path / "a.svg",
    ]
    subprocess.run(command, check=True, env=os.environ | {"PYTHONHASHSEED": "7"})
    assert (tmp_path / "a.svg").read_bytes() == svg(figures.draw(recording, "cbs"))


@pytest.mark.filterwarnings("error:Glyph")
def test_the_users_text_stays_text(drawn, script):
    figure = notebook.figure(script, "timeline")
    assert "neg at $x^$[b].py:4" in drawn(figure).text
    assert r"# $\frac{$ [b]x \x1b[31m -- <a> \u6f22" in drawn(figure).text
    assert ElementTree.fromstring(svg(figure)).tag.endswith("svg")


def test_threads_and_the_users_style_change_nothing(softmax):
    expected = svg(figures.draw(softmax, "memory"))
    with matplotlib.rc_context({"text.usetex": True, "font.family": "serif", "savefig.bbox": "tight"}):
        before = dict(dict.items(matplotlib.rcParams))
        with ThreadPoolExecutor(3) as pool:
            assert set(pool.map(lambda _: svg(figures.draw(softmax, "memory")), range(3))) == {expected}
        assert dict(dict.items(matplotlib.rcParams)) == before


def test_a_notebook_can_show_the_figure(softmax):
    assert notebook.figure(softmax, "timeline")._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("view", "name", "value"),
    [("shards", "step", "1"), ("tiles", "core", "0,0"), ("cbs", "tensor", "in"), ("drift", "op", "0")],
)
def test_an_option_that_a_view_would_ignore_is_refused_before_the_run(tmp_path, monkeypatch, capsys, view, name, value):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "long.py").write_text("open('ran', 'w').close()")
    assert main(["export", "long.py", "--view", view, f"--{name}", value, "-o", "a.png"]) == 2
    assert f"The {view} view takes no {name}." in capsys.readouterr().err
    assert os.listdir(tmp_path) == ["long.py"]
