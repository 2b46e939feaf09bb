"""The cache keeps to its limit, and says why when it cannot be written."""

import os
import pwd
import shutil
import subprocess
import sys

import pytest

from engine import cache_limit
from engine.cache import CacheError, built_once, cache_folder, check_cache
from engine.shortages import shortage_behind

UNIT = 1 << 20


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("TILESCOPE_CACHE", str(tmp_path))
    return tmp_path


def add(number):
    folder = cache_folder("kernels", f"{number:024x}")
    built_once(folder / "kernel.elf", lambda path: path.write_bytes(os.urandom(UNIT)))
    os.utime(folder, (number, number))


def kept(root):
    return sorted(int(folder.name, 16) for folder in root.glob("kernels/0*"))


def test_what_was_used_last_is_kept(root):
    for number in range(10):
        add(number)
    cache_folder("kernels", f"{0:024x}")
    (root / "kernels/mine").mkdir()
    os.utime(root / "kernels/mine", (0, 0))
    cache_limit.trim(root, 11 * UNIT)
    assert len(kept(root)) == 10
    cache_limit.trim(root, 4 * UNIT)
    assert kept(root) == [0, 8, 9] and (root / "kernels/mine").exists()


def test_a_run_trims_what_earlier_ones_have_added(root, monkeypatch):
    monkeypatch.setattr(cache_limit, "limit_bytes", lambda: 4 * UNIT)
    cache_limit.begin_run()
    for number in range(6):
        add(number)
    cache_limit.begin_run()
    assert kept(root) == [3, 4, 5]


def test_what_a_live_run_has_used_is_spared(root):
    add(1), add(2)
    code = f"""from engine import cache, cache_limit
cache_limit.begin_run(), cache.cache_folder("kernels", "{1:024x}")
cache.own_folder(cache.cache_folder("ttnn", "chip") / "builds").mkdir(), print(flush=True), input()"""
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        cache_limit.trim(root, 1)
        assert kept(root) == [1] and (root / "ttnn/chip/builds/0").exists()
        run.communicate(b"\n")
    cache_limit.trim(root, 1)
    assert kept(root) == [] and not (root / "ttnn/chip/builds/0").exists()


@pytest.mark.parametrize("text", ["1G", "-5", "255"])
def test_a_bad_limit_is_named(monkeypatch, text):
    monkeypatch.setenv("TILESCOPE_CACHE_MIB", text)
    with pytest.raises(CacheError, match=f"TILESCOPE_CACHE_MIB must be .* not '{text}'"):
        cache_limit.begin_run()


def test_a_cache_that_cannot_be_made_is_named(root, monkeypatch):
    (root / "file").touch()
    monkeypatch.setenv("TILESCOPE_CACHE", str(root / "file/cache"))
    with pytest.raises(CacheError, match="file/cache, cannot be written: Not a directory. Set TILESCOPE_CACHE"):
        check_cache()


def test_a_user_with_no_home_is_told(monkeypatch):
    for name in ("HOME", "TILESCOPE_CACHE", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", lambda user: {}[user])
    with pytest.raises(CacheError, match="HOME is not set"):
        check_cache()


def test_a_full_disk_explains_only_the_errors_that_it_can_cause(root, monkeypatch):
    build_error, usage = RuntimeError("trisc0 build failed"), shutil.disk_usage(root)
    assert shortage_behind(build_error) == ""
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=0))
    assert f"{root}, is full" in shortage_behind(build_error)
    assert shortage_behind(AssertionError("failed")) == shortage_behind(MemoryError()) == ""
