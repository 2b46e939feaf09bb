"""Other releases of ttnn, which `make test-real` puts in folders of their own, and releases that nobody has tested."""

import os
import shutil
from pathlib import Path
from types import ModuleType

import pytest

from engine.hardware.chips import BLACKHOLE, WORMHOLE
from engine.hosts.installed.boot import installation
from engine.hosts.installed.releases import interface
from engine.machine.compiled import faults
from engine.machine.compiled.binaries import DoesNotCompile
from engine.program import Build, CppSource

HERE = Path(__file__).parent
PROJECT = HERE.parents[1]
VARIABLES = {"0.68.0": "TILESCOPE_TEST_OLDER_TTNN", "0.78.0": "TILESCOPE_TEST_CARDS_TTNN"}


def using(version):
    if not (folder := os.environ.get(VARIABLES[version])):
        pytest.skip(f"{VARIABLES[version]} does not name a folder that holds ttnn {version}")
    return {"PYTHONPATH": os.pathsep.join([str(PROJECT), folder])}


@pytest.mark.parametrize("program", ["benchmarks/releases/everyday_ops.py", "examples/add_cpp/add.py"])
@pytest.mark.parametrize("version", VARIABLES)
def test_a_program_passes(run, version, program):
    ran = run(PROJECT / program, env=using(version))
    assert (ran.status, ran.report["ttnn"], ran.kinds) == (0, version, []) and "untested" not in ran.err


def test_prints_in_the_older_form_are_shown(run):
    script = f"""
        import sys; sys.path.append({str(PROJECT / "tests/support")!r})
        from programs import launch
        x = ttnn.from_torch(torch.zeros(32, 32), layout=ttnn.TILE_LAYOUT, device=device)
        launch([x], x, {{}}, {str(HERE / "kernels/printing_stream.cpp")!r}, units=1, ttnn=ttnn)
    """
    assert run(script, env=using("0.68.0")).out.splitlines() == ["0:0-0:NC: n= 255 ff 1.5", "0:0-0:NC: 0.50"]


def test_values_are_those_of_real_cards(run):
    ran = run(HERE / "silicon.py", "--", HERE / "silicon.csv", env=using("0.78.0"))
    assert ran.out.splitlines() == [f"{op} agrees" for op in ("exp", "log", "erfinv", "gelu", "silu")]


def test_an_untested_release_is_tried_and_said_to_be_untested(run, tmp_path):
    (tmp_path / "ttnn-0.99.0.dist-info").mkdir()
    (tmp_path / "ttnn-0.99.0.dist-info/METADATA").write_text("Name: ttnn\nVersion: 0.99.0\n")
    ran = run("print('ran')", env={"PYTHONPATH": os.pathsep.join([str(PROJECT), str(tmp_path)])})
    assert (ran.status, ran.out) == (0, "ran\n") and "This ttnn (0.99.0) is untested" in ran.err


@pytest.mark.parametrize(
    "old, new, name",
    [
        ("cb_wait_front(", "cb_await_front(", "cb_wait_front"),
        ("llk_wait_tiles(int ", "llk_wait_tiles(uint32_t ", "llk_wait_tiles"),
        ("bool skip_sync = false, ", "", "llk_wait_for_free_tiles"),
    ],
)
@pytest.mark.parametrize("chip", [WORMHOLE, BLACKHOLE], ids=lambda chip: chip.name)
def test_a_changed_wait_is_refused_by_name(tmp_path, chip, old, new, name):
    real, copy = installation.find().root, installation.Installation(tmp_path, "0.99.0")
    for folder in (real / "tt_metal/hw/inc/api/dataflow", *real.glob("tt_metal/hw/ckernels/*/metal/llk_io")):
        shutil.copytree(folder, tmp_path / folder.relative_to(real))
    # To move one is harmless.
    (tmp_path / "tt_metal/hw/inc/api/dataflow").rename(tmp_path / "tt_metal/hw/inc/api/moved")
    interface.check_headers(copy, chip)
    for header in tmp_path.rglob("*.h"):
        header.write_text(header.read_text().replace(old, new))
    with pytest.raises(installation.Unusable, match=rf"0.99.0 has renamed {name}, or .* fault is tilescope's.* 0.81.1"):
        interface.check_headers(copy, chip)


def test_a_missing_python_name_is_refused_by_name():
    with pytest.raises(installation.Unusable, match="no ttnn.decorators.FastOperation"):
        interface.check_package(ModuleType("ttnn"))


IN_A_HEADER = "In file included from /mine/kernel.cpp:2:\n/ttnn/tt_metal/api.h:9:1: error: unknown type name 'T'\n"


@pytest.mark.parametrize(
    "by_user, output, advice",
    [
        (True, "/mine/kernel.cpp:5:1: error: expected ';'\n", "Correct it"),
        (True, IN_A_HEADER + "/mine/kernel.cpp:5:1: note: in instantiation requested here\n", "Correct it"),
        (True, IN_A_HEADER, "The error lies outside your code"),
        (True, "/elsewhere/helpers.h:5:1: error: expected ';'\n", "Correct it"),
        (True, "/mine/kernel.cpp:5:1: error: use of undeclared identifier '__builtin_rvtt_new'\n", "The fault is tile"),
        (False, IN_A_HEADER, "The fault is tilescope's"),
    ],
)
def test_whose_fault_a_failed_build_is(by_user, output, advice):
    build = Build(Path("/builds/brisc"), ())
    source = CppSource("kernel", Path("/mine/kernel.cpp"), (build,), by_user=by_user)
    assert faults.of_compiler(DoesNotCompile(source, build, output), Path("/ttnn")).advice.startswith(advice)
