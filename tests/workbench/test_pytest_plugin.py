"""`pytest --tilescope` on a user's tests, in a folder of their own."""

import re
import shlex
import subprocess
import sys

import pytest

from engine.recording import archive

TESTS = """
import pytest, torch, ttnn, views
from models.utility_functions import skip_for_blackhole, skip_for_wormhole_b0, torch_random
from tests.ttnn.utils_for_testing import assert_with_pcc

SHARED = ttnn.from_torch(torch.ones(8, 20), ttnn.bfloat8_b, layout=ttnn.TILE_LAYOUT)

@skip_for_blackhole()
def test_clean(device, use_program_cache, reset_seeds):
    x = torch_random((3, 5, 9), -4, 4, torch.bfloat16)
    assert torch.initial_seed() == 213919 and views.MINE
    assert_with_pcc(x.softmax(-1), ttnn.softmax(ttnn.from_torch(x, layout=ttnn.TILE_LAYOUT, device=device)), 0.999)

@pytest.mark.parametrize("device_params", [{"l1_small_size": 4096}], indirect=True)
def test_parameters(device):
    assert ttnn.ones((16,), device=device, memory_config=ttnn.L1_MEMORY_CONFIG).buffer_address() == 1499136 - 4096 - 32

def test_expected_refusal(device):
    with pytest.raises(RuntimeError):
        ttnn.reshape(SHARED, (3,))

def test_silently_wrong(device):
    ttnn.reciprocal(ttnn.to_device(SHARED, device))

@skip_for_wormhole_b0()
def test_elsewhere(device):
    assert device.core_grid.x == 13
"""


def run_pytest(folder, *words):
    command = [sys.executable, "-c", "import sys, pytest; sys.path.pop(0); sys.exit(pytest.main())", *words]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "test_theirs.py").write_text(TESTS)
    (tmp_path / "conftest.py").write_text("import ttnn")
    (tmp_path / "views.py").write_text("MINE = True")
    return tmp_path


@pytest.mark.parametrize("more", [[], ["-n", "2"]], ids=["plain", "xdist"])
def test_an_error_finding_fails_its_test(folder, more):
    out = run_pytest(folder, "--tilescope", *more).stdout
    assert "1 failed, 3 passed, 1 skipped" in out and "test_theirs.py:23: error: shared-exponent" in out
    (command,) = re.findall(r"Open the recording: (.*)", out)
    assert archive.load(folder / shlex.split(command)[2]).findings[0].kind == "shared-exponent"


def test_the_chip_and_an_old_behaviour(folder):
    assert "1 passed" in run_pytest(folder, "--tilescope", "--chip", "blackhole", "-k", "elsewhere").stdout
    ended = run_pytest(folder, "--tilescope", "--with-bug", "softmax-padding", "-k", "clean")
    assert "error: padding-leak" in ended.stdout


def test_without_the_flag_it_does_nothing(tmp_path):
    text = "import sys\ndef test(request): assert not {'ttnn', 'engine'} & set(sys.modules)\ndef test_two(device): pass"
    (tmp_path / "test_theirs.py").write_text(text)
    out = run_pytest(tmp_path).stdout
    assert "1 passed, 1 error" in out and "fixture 'device' not found" in out


OUTSIDE_THE_CALL = """
import ctypes, multiprocessing, os, threading, pytest, torch, ttnn

def fault():
    x = ttnn.from_torch(torch.ones(8, 20), ttnn.bfloat8_b, layout=ttnn.TILE_LAYOUT, device=ttnn.open_device())
    ttnn.reciprocal(x)

@pytest.fixture
def at_teardown():
    yield
    fault()

@pytest.fixture
def at_setup():
    fault()

def test_teardown(at_teardown): pass
def test_setup(at_setup): pass
def test_then_skipped(): fault(), pytest.skip()
def test_child(): (child := multiprocessing.Process(target=fault)).start(), child.join()
def test_thread(): threading.Thread(target=lambda: (threading.main_thread().join(), fault())).start()
def test_os_exit(): fault(), os._exit(0)
def test_own_exit(): fault(), pytest.exit("enough", returncode=0)
def test_c_exit(): fault(), ctypes.CDLL(None).exit(0)

@pytest.mark.xfail
def test_known(): fault()
"""


def test_a_fault_in_a_fixture_or_a_child_fails_its_test(tmp_path):
    (tmp_path / "test_theirs.py").write_text(OUTSIDE_THE_CALL)
    out = run_pytest(tmp_path, "--tilescope", "-k", "not thread and not exit").stdout
    assert sorted(re.findall(r"(?m)^([A-Z]+) test_theirs.py::test_(\w+)", out)) == [
        *(("ERROR", "teardown"), ("ERROR", "then_skipped"), ("FAILED", "child"), ("FAILED", "setup"))
    ]
    assert out.count("Open the recording") == 4 and "1 xfailed" in out


@pytest.mark.parametrize("words", ["thread -n 1", "os_exit", "c_exit", "own_exit"])
def test_a_fault_that_no_test_fails_for_fails_the_session(tmp_path, words):
    (tmp_path / "test_theirs.py").write_text(OUTSIDE_THE_CALL)
    ended = run_pytest(tmp_path, "--tilescope", "-k", *words.split())
    assert ended.returncode == 1 and "error: shared-exponent" in ended.stdout + ended.stderr


@pytest.mark.parametrize(
    "words, complaint",
    [
        ("--tilescope-chip blackhole", "--tilescope-chip goes with --tilescope"),
        ("--tilescope-compare", "--tilescope-compare goes with --tilescope"),
        ("--with-bug softmax-padding", "--with-bug goes with --tilescope"),
        ("--tilescope --with-bug softmax-padding --tilescope-ttnn real", "installed or builtin, not real"),
        ("--tilescope --tilescope-grid=", "expected two whole numbers"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(tmp_path, words, complaint):
    ended = run_pytest(tmp_path, *words.split())
    assert ended.returncode == pytest.ExitCode.USAGE_ERROR and complaint in ended.stderr
