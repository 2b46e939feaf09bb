"""Machine code is compiled again if it is not what was saved, or if its source has changed."""

from pathlib import Path

import numpy as np
import pytest

from engine.native import compiling, stamps
from engine.native.compiling import with_arrays


def twice(values):
    return values[0] * 2


def called_afresh(value):
    """The result, and whether its machine code came from the cache."""
    function = with_arrays.__wrapped__(twice)
    return function(np.array([value])), bool(function.stats.cache_hits)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TILESCOPE_CACHE", str(tmp_path))


def garbled(content):
    start = content.index(b"ELF") + 80
    return content[:start] + bytes(32) + content[start + 32 :]


@pytest.mark.parametrize("suffix, damage", [("nbc", garbled), ("nbc", lambda c: c[:200]), ("nbi", lambda c: b"junk")])
def test_a_damaged_file(tmp_path, suffix, damage):
    assert called_afresh(3) == (6, False)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(damage(file.read_bytes()))
    assert [called_afresh(3), called_afresh(3)] == [(6, False), (6, True)]


def test_code_that_a_racing_run_saved_for_other_types(tmp_path):
    called_afresh(3), called_afresh(0.25)
    for_integers, for_floats = sorted(tmp_path.rglob("*.nbc"))
    for_floats.write_bytes(for_integers.read_bytes())
    assert called_afresh(0.25) == (0.5, False)


@pytest.mark.parametrize(
    "statement",
    [
        "from ours.parts.middle import SIZE",
        "from ours.parts import other, middle as m",
        "from ours.parts import (\n    other,  # A comment.\n    middle,\n)",
        "from ours.parts import other, \\\n    middle",
        "import os, ours.parts.middle as m",
        "from .parts import middle",
        "from ours.parts.other import *\ndef size():\n    from ours.parts.middle import SIZE",
    ],
)
def test_the_stamp_follows_imports_of_every_form_to_any_depth(tmp_path, statement):
    package = tmp_path / "ours"
    (package / "parts").mkdir(parents=True)
    texts = {"loop": statement, "parts/middle": "from .. import sizes", "sizes": "", "unrelated": "import ours.loop"}
    for name in ("__init__", "parts/__init__", "parts/other", *texts):
        (package / f"{name}.py").write_text(texts.get(name, ""))

    def stamp_after_editing(name):
        (package / f"{name}.py").write_text(f"{texts[name]}\nSIZE = 2")
        stamps._read.cache_clear()
        return stamps.stamp_of(package / "loop.py", package=package)

    first = stamps.stamp_of(package / "loop.py", package=package)
    assert stamp_after_editing("unrelated") == first != stamp_after_editing("sizes")


def test_compiled_code_depends_on_its_constants_and_on_no_host_or_reader():
    engine = Path(stamps.__file__).resolve().parents[1]

    def sources(*names):
        return {file.relative_to(engine).as_posix() for file in stamps.sources_of(*(engine / name for name in names))}

    loop = engine / "checks/loops/conflicts.py"
    assert compiling._Locator(None, str(loop)).get_source_stamp() == stamps.stamp_of(loop, Path(compiling.__file__))
    assert {"checks/loops/rows.py", "events/tables.py", "hardware/addresses.py"} <= sources(loop)
    entries = [file for file in (engine / "machine/compiled").rglob("*.py") if "\ndef entry(" in file.read_text()]
    apart = ("hosts/", "runtime/", "judge/", "recording/", "explain/", "machine/interface.py", "events/log.py")
    assert entries and not [name for name in sources(loop, *entries) if name.startswith(apart)]
