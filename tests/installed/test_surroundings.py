"""Runs with an odd cache, no HOME, or little address space."""

import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from engine.cache import cache_folder

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/add_cpp/add.py"


@pytest.fixture
def limited(tmp_path):
    def start(gib, *words, **changes):
        variables = {name: value for name, value in os.environ.items() if not name.startswith("TT_METAL_")}
        variables |= {"TILESCOPE_TTNN": "installed", "PYTHONPATH": str(ROOT)} | changes
        return subprocess.run(
            [sys.executable, "-m", "workbench", *map(str, words)],
            env={name: value for name, value in variables.items() if value is not None},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (gib << 30, gib << 30)),
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )

    return start


def test_a_cache_with_a_space_no_home_and_8_gib(limited, tmp_path):
    (cache := tmp_path / "my cache's (é)").symlink_to(cache_folder())
    ended = limited(8, "why", EXAMPLE, "--at", "40,70", TILESCOPE_CACHE=str(cache), HOME=None, TMPDIR=str(tmp_path))
    assert ended.returncode == 0 and "compute.cpp" in ended.stdout, ended.stderr


def test_a_lack_of_address_space_is_not_the_scripts_fault(limited, tmp_path):
    (tmp_path / "large.py").write_text("import numpy\nnumpy.empty(20 << 30, 'u1')\n")
    ended = limited(16, "run", "large.py")
    assert ended.returncode == 1 and "0 errors" not in ended.stderr and "error:" not in ended.stderr
    assert "no room, since the address space is limited to 16 GiB" in " ".join(ended.stderr.split())
    assert "each DRAM bank has only 32 MiB" in " ".join(ended.stderr.split())
    refused = limited(4, "run", "large.py")
    assert refused.returncode == 2 and "needs 6 GiB, and the address space is limited to 4 GiB" in refused.stderr


def test_a_mesh_fits_too(limited, tmp_path):
    (tmp_path / "mesh.py").write_text("import ttnn\nttnn.open_mesh_device(ttnn.MeshShape(1, 2))\n")
    ended = limited(16, "run", "mesh.py")
    assert ended.returncode == 0 and "each DRAM bank of the mesh has only 16 MiB" in ended.stderr


def test_a_cache_that_cannot_be_written_is_named(command, tmp_path):
    (tmp_path / "file").touch()
    ended = command("run", EXAMPLE, env={"TILESCOPE_CACHE": str(tmp_path / "file")})
    assert ended.status == 2 and ended.err.startswith(f"tilescope: The cache, {tmp_path}/file, cannot be written")
