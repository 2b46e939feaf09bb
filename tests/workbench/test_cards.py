"""--card, and the grid that a script's dispatch settings choose, on the built-in ttnn."""

import subprocess
import sys
from pathlib import Path

import pytest

from engine import ttnn
from engine.hardware.cards import CARDS
from engine.recording import archive
from workbench import chips

SCRIPT = Path(__file__).parents[1] / "support/card_script.py"
SUITE = """
import pytest, torch, ttnn
from tests.ttnn.utils_for_testing import assert_relative_frobenius, assert_with_ulp

@pytest.mark.parametrize("device_params, size", [
    ({}, (8, 7)),
    ({"fabric_config": ttnn.FabricConfig.FABRIC_1D, "dispatch_core_type": ttnn.DispatchCoreType.ETH}, (8, 8)),
    ({"dispatch_core_axis": ttnn.DispatchCoreAxis.COL}, (7, 8)),
], indirect=["device_params"])
def test_grid(mesh_device, size, is_ci_env, ensure_gc, model_location_generator, silicon_arch_wormhole_b0):
    assert tuple(mesh_device.compute_with_storage_grid_size()) == size and model_location_generator("a/b") == "a/b"

def test_on_blackhole(silicon_arch_blackhole):
    assert False

def test_helpers():
    one, next_but_one = torch.ones(4).bfloat16(), torch.full((4,), 1 + 2**-6).bfloat16()
    assert_with_ulp(one, next_but_one, 2), assert_relative_frobenius(one, next_but_one, 0.02)
    for check, limit in (assert_with_ulp, 1), (assert_relative_frobenius, 0.01):
        with pytest.raises(AssertionError):
            check(one, next_but_one, limit)
"""


@pytest.mark.parametrize(
    "options, grids",
    [
        ("", "8x8/12 7x9/12 8x8/12"),
        ("--chip wormhole --grid 8x9", "8x9/12 8x9/12 8x9/12"),
        ("--card n300", "8x7/12 7x8/12 8x8/12"),
        ("--card T3000 --chip wormhole", "8x7/12 7x8/12 8x8/12"),
        ("--card p100", "11x10/7 11x10/7 12x10/7"),
        ("--card p100 --grid 4x4", "4x4/7 4x4/7 4x4/7"),
        ("--card p150", "11x10/8 11x10/8 12x10/8"),
        ("--chip blackhole", "13x10/8 13x10/8 13x10/8"),
    ],
)
def test_the_card_and_the_dispatch_choose_the_grid(tilescope, options, grids):
    ran = tilescope("run", SCRIPT, *options.split(), "--save", "run.tsrec", "--", "default", "col", "eth")
    assert (ran.status, ran.out.strip()) == (0, grids)
    recording = archive.load(Path("run.tsrec"))
    for op in (op for op in recording.ops if op.name == "neg"):
        assert "host value" in tilescope("why", "run.tsrec", "--op", op.index, "--at", "500,0").out


def test_a_card_of_another_family_is_refused(tilescope):
    ran = tilescope("run", SCRIPT, "--card", "n150", "--chip", "blackhole")
    assert ran.status == 2 and "The n150 has no blackhole" in ran.err


def test_a_larger_mesh_is_refused_by_name(tilescope, script):
    ran = tilescope("run", script("ttnn.open_mesh_device(ttnn.MeshShape(1, 2))"), "--card", "n300")
    assert ran.status == 1 and "a mesh of 1×2 devices is not modelled" in ran.err


def test_a_child_process_has_the_same_card(tilescope, script, tmp_path):
    start = f"subprocess.run([sys.executable, {str(SCRIPT)!r}, 'default', 'eth'], stdout=open('said', 'w'))"
    assert tilescope("run", script(f"import subprocess, sys; {start}"), "--card", "p100").status == 0
    assert (tmp_path / "said").read_text() == "11x10/7 12x10/7 "


def test_the_command_line_knows_every_card():
    assert set(chips.CARD_NAMES) == set(CARDS)


@pytest.mark.parametrize("size, fits", [(0, True), (1 << 20, False)])
def test_worker_l1_size_moves_the_start_of_l1(session, size, fits):
    device = ttnn.open_device(worker_l1_size=size)
    shape = (72 * 32, 32 * 600)
    if fits:
        assert ttnn.empty(shape, ttnn.bfloat16, ttnn.TILE_LAYOUT, device, ttnn.L1_MEMORY_CONFIG).is_allocated()
        return
    with pytest.raises(RuntimeError, match="bank size is 1048576 B"):
        ttnn.empty(shape, ttnn.bfloat16, ttnn.TILE_LAYOUT, device, ttnn.L1_MEMORY_CONFIG)


def test_the_fixtures_and_helpers_of_tt_metal(tmp_path):
    (tmp_path / "test_suite.py").write_text(SUITE)
    words = [sys.executable, "-m", "pytest", "--tilescope", "--tilescope-card", "n300"]
    ended = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
    assert "4 passed, 1 skipped" in ended.stdout and "(n300)" in ended.stdout, ended.stdout
