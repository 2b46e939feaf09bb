"""Machine code that is not what was saved is compiled again."""

import numpy as np
import pytest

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
