"""A saved recording names neither its user's folders nor the strings that the script's loops went through."""

import zipfile

import pytest

from engine.recording import archive
from engine.recording.saved.paths import RelativePaths
from workbench import sources

SCRIPT = """import os, sys, torch, ttnn
sys.path.append(os.path.join(os.path.dirname(os.path.dirname(__file__)), "common"))
from far_layers import negated
device = ttnn.open_device(device_id=0)
x = ttnn.from_torch(torch.ones(32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device)
for number, token in enumerate(os.environ["TOKENS"].split()):
    x = negated(x)
ttnn.reshape(x, (5, 5))
"""


def test_a_file_has_no_secret_and_opens_with_its_sources(tmp_path, monkeypatch):
    script, helper = tmp_path / "alice/model/run.py", tmp_path / "alice/common/far_layers.py"
    for file, text in {script: SCRIPT, helper: "import ttnn\ndef negated(x): return ttnn.neg(x)\n"}.items():
        file.parent.mkdir(parents=True)
        file.write_text(text)
    monkeypatch.setenv("TOKENS", "hf_secret hf_other")
    recording = sources.load(sources.Request(str(script), ttnn="builtin"), echo=lambda: False)
    assert str(script) in recording.failure
    archive.save(recording, saved := tmp_path / "run.tsrec")
    with zipfile.ZipFile(saved) as file:
        content = b"".join(map(file.read, file.namelist()))
    assert not [word for word in (b"alice", b"hf_secret", b"hf_other") if word in content]

    elsewhere = archive.load(saved)
    negations = [op for op in elsewhere.ops if op.name == "neg"]
    assert [op.stack[-1].rounds for op in negations] == ["number=0", "number=1"]
    assert negations[0].line.file == "../common/far_layers.py" and "ttnn.neg" in elsewhere.source_line(
        *negations[0].line
    )
    assert 'File "run.py", line 8' in elsewhere.failure
    at_home = archive.load(saved.rename(script.with_name("run.tsrec")))
    assert [op.stack for op in at_home.ops] == [op.stack for op in recording.ops]


@pytest.mark.parametrize(
    ("folder", "file", "stored"),
    [
        ("/tmp/try", "/home/alice/metal/k.cpp", "~/metal/k.cpp"),
        ("/home/bob", "/home/alice/k.cpp", "~/k.cpp"),
        ("/home/alice/try", "/home/alice/metal/k.cpp", "./../metal/k.cpp"),
        ("/home/alice", "/home/alice/.cache/tilescope/k.hpp", "cache/k.hpp"),
        ("/home/alice/try", "/opt/metal/k.cpp", "/opt/metal/k.cpp"),
        ("/home/alice/try", pytest.__file__, "pytest/__init__.py"),
    ],
)
def test_a_file_is_named_from_the_nearest_place(monkeypatch, folder, file, stored):
    monkeypatch.setenv("HOME", "/home/alice")
    monkeypatch.setenv("TILESCOPE_CACHE", "~/.cache/tilescope")
    assert RelativePaths(folder).stored(file) == stored
