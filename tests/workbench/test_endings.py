"""However a script ends, an error finding is never status 0, and the run is saved."""

import faulthandler
import importlib
import json
import multiprocessing
import os
import shlex
import signal
import sys
from pathlib import Path

import pytest
from endings import CHILDREN, ENDINGS, script_text
from reports import clean_report

from engine import limits
from engine.hardware import fpu
from engine.recording import archive
from workbench.cli import main

CASES = ENDINGS | CHILDREN


def command_line(folder, words):
    os.chdir(folder)
    faulthandler.disable()
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
    for descriptor, name in ((1, "out"), (2, "err")):
        os.dup2(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), descriptor)
    sys.argv = ["tilescope", *words]
    sys.exit(main())


@pytest.fixture
def run(tmp_path, monkeypatch):
    """`tilescope run` in a process of its own. It is forked, so that what is slow to load is loaded once."""
    for name in ("torch", "programs", "workbench.runner"):
        importlib.import_module(name)
    fpu.load()
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(str(Path(__file__).parents[2] / x) for x in ("", "tests/support")))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", None)
    monkeypatch.setattr("workbench.process.stopping._GRACE_SECONDS", 0.5)

    def start(body, *options):
        (tmp_path / "repro.py").write_text(script_text(body))
        words = ["run", "repro.py", "--save", "run.tsrec", "--json", "run.json", *options]
        process = multiprocessing.get_context("fork").Process(target=command_line, args=(tmp_path, words))
        process.start()
        process.join(200)
        process.kill()
        return process.exitcode, (tmp_path / "out").read_text(), (tmp_path / "err").read_text()

    return start


@pytest.mark.parametrize("name", CASES)
def test_the_finding_is_reported_and_saved(run, tmp_path, name):
    body, expected = CASES[name]
    status, out, err = run(body)
    assert status == expected and err.count("error: deadlock") == 1 and "workbench" not in err, err
    recording = archive.load(tmp_path / "run.tsrec")
    assert [finding.kind for finding in recording.errors] == ["deadlock"] and recording.output == "begun\n"
    assert out.startswith("begun\n") and "never" not in out
    assert json.loads((tmp_path / "run.json").read_text())["findings"][0]["kind"] == "deadlock"
    assert not [path for path in tmp_path.glob("tilescope-*") if "child" not in path.name]


@pytest.mark.parametrize(
    "body, status",
    [
        ("os._exit(0)", 0),
        ("os._exit(7)", 7),
        ("libc.exit(0)", 0),
        ("sys.exit(512)", 1),
        ("sys.exit(1 << 70)", 1),
        ("os.execlp('sh', 'sh', '-c', 'exit 5')", 5),
        ("signal.signal(signal.SIGTERM, lambda *_: sys.exit()); kill(); forever()", 0),
        ("atexit.register(fault); atexit.unregister(fault)", 0),
        ("multiprocessing.Manager().list(); multiprocessing.Pool(1).apply_async(forever)", 0),
        ("p = multiprocessing.Process(target=forever); p.start(); p.terminate(); p.join(); exit(-p.exitcode)", 15),
    ],
)
def test_a_clean_script_keeps_its_status(run, tmp_path, body, status):
    assert run(body)[:2] == (status, "begun\n") and archive.load(tmp_path / "run.tsrec").findings == []


@pytest.mark.parametrize(
    "task",
    [
        "threading.Thread(target=f).start()",
        "multiprocessing.Process(target=f).start()",
        "multiprocessing.Pool(1).apply(f)",
        "atexit.register(f)",
    ],
)
def test_a_refusal_that_nothing_catches(run, task):
    status, _, err = run(f"def f(): ttnn.reshape(ttnn.ones((2,)), (3,))\n{task}")
    assert status == 1 and "error: invalid-program" in err and "> def f()" in err


@pytest.mark.parametrize("call, has_steps", [("exit", True), ("_exit", False)])
def test_what_an_exit_in_c_leaves(run, tmp_path, call, has_steps):
    status, _, err = run(f"fault(); ttnn.ones((2,)); libc.{call}(5)")
    ops = archive.load(tmp_path / "run.tsrec").ops
    assert status == 5 and "An exit in C code ended the run" in err
    assert [op.name for op in ops] == ["from_torch", "generic_op", *(["ones"] if has_steps else [])]
    assert bool(ops[1].launches) is has_steps


@pytest.mark.parametrize("send", ["os.kill(os.getppid(), 2)", "os.kill(os.getppid(), 2); kill(2)"], ids=["one", "both"])
def test_a_signal_reaches_the_script_once_whichever_processes_get_it(run, send):
    assert run(f"signal.signal(2, lambda *_: print('got it')); {send}; time.sleep(0.5)")[:2] == (0, "begun\ngot it\n")


def test_a_childs_finding_outlives_its_parent(run):
    status, _, err = run("(os.wait(), libc._exit(0)) if os.fork() else fault()")
    assert status == 1 and "error: deadlock" in err


def test_a_childs_own_recording_can_be_opened(run):
    err = run(CHILDREN["fork"][0])[2]
    recording = archive.load(shlex.split(err.partition("tilescope debug ")[2])[0])
    assert recording.ops[recording.errors[0].op].name == "generic_op"


def test_what_a_rewrapped_stream_is_given_is_kept(run, tmp_path):
    body = "sys.stdout = io.TextIOWrapper(sys.stdout.buffer, 'utf-8'); print('é'); sys.stderr.buffer.write(b'x')"
    assert run(body) == (0, "begun\né\n", "x" + clean_report(0))
    assert archive.load(tmp_path / "run.tsrec").output == "begun\nxé\n"


def test_a_signal_waits_for_the_files(run, tmp_path, monkeypatch):
    save = archive.save

    def save_after_a_signal(recording, path, **options):
        if path.name == "run.tsrec":
            signal.raise_signal(signal.SIGTERM)
        save(recording, path, **options)

    monkeypatch.setattr(archive, "save", save_after_a_signal)
    assert run("fault()")[0] == 1 and archive.load(tmp_path / "run.tsrec").errors


def test_a_file_that_cannot_be_written_costs_nothing_else(run, tmp_path):
    status, _, err = run("fault()", "--save", "/dev/full")
    assert status == 2 and "error: deadlock" in err and (tmp_path / "run.json").exists()


def test_ops_from_several_threads_take_turns(run, tmp_path):
    body = """
sys.setswitchinterval(1e-5)
def count(start):
    x = ttnn.full((32, 64), start, ttnn.bfloat16, ttnn.TILE_LAYOUT, ttnn.open_device(device_id=0))
    for _ in range(10):
        x = x + 1
    return ttnn.to_torch(x).unique().item()
print(list(ThreadPoolExecutor(4).map(count, [0.0, 20.0, 40.0, 60.0])))"""
    assert run(body) == (0, "begun\n[10.0, 30.0, 50.0, 70.0]\n", clean_report(40))
    assert len(archive.load(tmp_path / "run.tsrec").ops) == 4 * 12


@pytest.mark.parametrize("loop", ["print('.')", "print(end='.')", "sys.stderr.flush()"])
def test_a_kernel_that_never_ends_is_stopped_on_any_thread(run, monkeypatch, loop):
    monkeypatch.setattr(limits, "MAX_CALLS", 3000)
    monkeypatch.setattr(limits, "MAX_SECONDS_WITHOUT_A_CALL", 0.1)
    body = f"""
from programs import launch
x = ttnn.ones((32, 32), ttnn.bfloat16, ttnn.TILE_LAYOUT, ttnn.open_device(device_id=0))
thread = threading.Thread(target=launch, args=([x], x, {{}}, lambda: forever(lambda: {loop})))
thread.start()
while thread.is_alive():
    print('waiting'), time.sleep(0.01)"""
    status, out, err = run(body)
    assert status == 1 and "error: deadlock" in err and "waiting\n" in out
