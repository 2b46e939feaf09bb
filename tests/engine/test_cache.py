"""The cache is shared by runs that race, and gives back nothing that is damaged."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from engine.cache import built_once, filled


@pytest.mark.parametrize("name", ["made", "made.sum"])
@pytest.mark.parametrize("content", [b"", b"who", b"whale"])
def test_a_damaged_file_is_built_again_once(tmp_path, name, content):
    builds = []

    def made():
        return built_once(tmp_path / "made", lambda path: builds.append(path.write_bytes(b"whole"))).read_bytes()

    assert made() == made() == b"whole" and len(builds) == 1
    (tmp_path / name).write_bytes(content)
    assert made() == made() == b"whole" and len(builds) == 2


def test_of_those_that_race_one_builds(tmp_path):
    builds, start = [], threading.Barrier(4)

    def build(path):
        builds.append(path.write_bytes(b"half"))
        time.sleep(0.05)
        path.write_bytes(b"whole")

    def made(_):
        start.wait()
        return built_once(tmp_path / "made", build).read_bytes()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(made, range(4))) == [b"whole"] * 4 and len(builds) == 1


def test_a_folder_is_mended(tmp_path):
    files = {Path("a.h"): b"one", Path("inner/b.h"): b"two"}
    filled(tmp_path, files)
    (tmp_path / "a.h").unlink()
    (tmp_path / "inner/b.h").write_bytes(b"tw0")
    filled(tmp_path, files)
    assert {name: (tmp_path / name).read_bytes() for name in files} == files
