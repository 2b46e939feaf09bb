"""However a script on the installed ttnn ends, an error finding is never status 0, and the run is saved."""

import gzip
import os
from pathlib import Path

import pytest
from endings import CHILDREN, ENDINGS, script_text
from reports import has_no_findings

PATH = {"PYTHONPATH": os.pathsep.join(str(Path(__file__).parents[2] / name) for name in ("", "tests/support"))}


@pytest.fixture
def run_main(run, tmp_path):
    def start(body):
        (tmp_path / "main.py").write_text(script_text(body))
        return run(Path("main.py"), "--save", "run.tsrec", env=PATH)

    return start


@pytest.mark.parametrize(
    "name",
    [
        "os._exit",
        "exit in C",
        "_exit in C",
        "a thread",
        "a daemon thread",
        "an executor",
        "atexit",
        "SIGTERM, in ops",
        "SIGTERM, with a thread",
        "streams closed",
    ],
)
def test_the_finding_is_reported_and_saved(run_main, name):
    body, status = ENDINGS[name]
    ran = run_main(body)
    assert (ran.status, ran.out, ran.kinds) == (status, "begun\n", ["deadlock"]), ran.err
    assert ran.recording.errors and "error: deadlock" in ran.err
    assert "leaked" not in ran.err


def test_files_that_the_script_leaves_open_are_whole(run, tmp_path):
    (tmp_path / "logs.py").write_text("import gzip\nclass Log:\n    file = gzip.open('log.gz', 'wt')\n")
    ran = run(
        """
        from logs import Log
        torch.held = open("held.txt", "w")
        plain = open("plain.txt", "w")
        for file in (Log.file, torch.held, plain):
            file.write("last words")
        """
    )
    assert ran.status == 0 and has_no_findings(ran.err)
    assert gzip.decompress((tmp_path / "log.gz").read_bytes()) == b"last words"
    assert [(tmp_path / name).read_text() for name in ("held.txt", "plain.txt")] == ["last words"] * 2


@pytest.mark.parametrize("name", ["fork", "a pool", "spawn"])
def test_a_childs_fault(run_main, name):
    ran = run_main(CHILDREN[name][0])
    assert (ran.status, ran.kinds) == (1, ["deadlock"]), ran.err


def test_a_forked_child_cannot_use_its_parents_chip(run_main):
    ran = run_main("ttnn.open_device(device_id=0)\n" + CHILDREN["fork"][0])
    assert ran.status == 1 and "spawn" in ran.report["findings"][0]["message"], ran.err


def test_ops_from_several_threads_take_turns(run_main):
    body = """
device = ttnn.open_device(device_id=0)
def count(start):
    x = ttnn.from_torch(torch.full((32, 64), start), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device)
    for _ in range(4):
        x = ttnn.add(x, x)
    return ttnn.to_torch(x).unique().item()
print(list(ThreadPoolExecutor(3).map(count, [1.0, 2.0, 3.0])))"""
    ran = run_main(body)
    assert (ran.status, ran.out) == (0, "begun\n[16.0, 32.0, 48.0]\n") and has_no_findings(ran.err)
