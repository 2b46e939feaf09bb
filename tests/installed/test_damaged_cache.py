"""Runs on a cache of their own, in which every file has been damaged."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from engine.cache import cache_folder

EXAMPLE = Path(__file__).parents[2] / "examples/add_cpp/add.py"


def test_runs_that_race_rebuild_a_damaged_cache(command, tmp_path):
    cache = tmp_path / "cache"
    # numba's files take a minute to make, so they are borrowed and left whole.
    assert command("run", EXAMPLE).status == 0
    shutil.copytree(cache_folder("native"), cache / "native")

    def why(_=None):
        return command("why", EXAMPLE, "--at", "40,70", env={"TILESCOPE_CACHE": str(cache)})[:3]

    first = why()
    assert first[0] == 0 and "compute.cpp" in first[1]
    made = [path for part in ("headers", "kernels", "standins", "toolchain") for path in (cache / part).rglob("*")]
    # The rest of ttnn's folder is links into the installed package.
    made += [*cache.glob("ttnn/*/*/*.json"), *cache.glob("ttnn/*/builds/**/*")]
    files = sorted(path for path in made if path.is_file() and not path.is_symlink() and path.suffix != ".sum")
    assert {path.suffix for path in files} >= {".elf", ".pch", ".json", ".so", ".h", ".argv", ".a"}
    for number, path in enumerate(files):
        content = path.read_bytes()
        half = content[: len(content) // 2]
        path.write_bytes(half if number % 2 else half.ljust(len(content), b"\xa5"))
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(why, range(2))) == [first, first]
