"""The command line and pytest on the installed ttnn, with Python kernels, which need no compiling."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from reports import has_no_findings

EXAMPLES = Path(__file__).parents[2] / "examples"
ROUND_TRIP = "print(ttnn.to_torch(ttnn.from_torch(torch.ones(2), device=device)).tolist())\n"


def test_it_is_the_default_and_leaves_no_trace(run):
    ran = run(
        """
        import os, pathlib
        own = {os.readlink(path) for path in pathlib.Path("/proc/self/fd").iterdir() if path.exists()}
        tables = [pathlib.Path("/proc/net", name) for name in ("tcp", "tcp6", "udp", "udp6")]
        rows = [row.split() for table in tables if table.exists() for row in table.read_text().splitlines()[1:]]
        print([row for row in rows if f"socket:[{row[9]}]" in own])
        kept = ttnn.from_torch(torch.ones(2), device=device)
        """
    )
    assert (ran.status, ran.out) == (0, "[]\n") and has_no_findings(ran.err)
    assert ran.report["ttnn"][0].isdigit()
    assert sorted(path.name for path in ran.folder.iterdir()) == ["report.json", "repro.py"]


def test_the_built_in_ttnn_can_still_be_chosen(run):
    assert run(ROUND_TRIP, "--ttnn", "builtin").report["ttnn"] == "builtin"
    assert run(ROUND_TRIP, "--with-bug", "softmax-padding").report["ttnn"] == "builtin"
    refused = run(ROUND_TRIP, "--with-bug", "softmax-padding", "--ttnn", "installed")
    assert refused.status == 2 and "only the built-in ttnn" in refused.err


@pytest.mark.parametrize("options, size", [(["--grid", "8x8"], "8 8"), (["--chip", "blackhole"], "13 10")])
def test_the_chip_and_the_grid(run, options, size):
    ran = run(f"print(device.core_grid.x, device.core_grid.y)\n{ROUND_TRIP}", *options)
    assert (ran.status, ran.out) == (0, f"{size}\n[1.0, 1.0]\n") and has_no_findings(ran.err)


def test_a_grid_that_ttnn_cannot_use(run):
    ran = run("", "--grid", "3x2")
    assert ran.status == 1 and "does not take a --grid of this many cores" in ran.report["findings"][0]["message"]


def test_python_kernels_run_and_are_explained(command, tmp_path):
    shutil.copy(EXAMPLES / "add_kernels.py", tmp_path)
    ran = command("run", "add_kernels.py", "--save", "run.tsrec")
    assert ran.status == 0 and has_no_findings(ran.err) and "1 not judged: generic_op (it has no reference)" in ran.err
    chain = command("why", "run.tsrec", "--at", "40,70").out
    assert "add_tiles" in chain and "host value [40,70]" in chain
    assert command("diff", "add_kernels.py", "--schedule", "3").out.endswith("They do not differ.\n")


def test_a_fault_in_a_python_kernel_is_at_its_line(run, tmp_path):
    text = (EXAMPLES / "add_kernels.py").read_text()
    (tmp_path / "add.py").write_text(text.replace("k.noc_async_read_barrier()", "pass"))
    ran = run(tmp_path / "add.py")
    assert ran.status == 1 and ran.kinds[0] == "missing-barrier"
    assert f"on ttnn {ran.report['ttnn']}; " in ran.err.splitlines()[-1]


def test_the_recording_survives_a_crash(run):
    script = """
        import ctypes, threading
        x = ttnn.from_torch(torch.ones(32, 32), device=device)
        def crash(values):
            thread = threading.Thread(target=ctypes.CDLL(None).strlen, args=(None,), daemon=True)
            {}
        ttnn.as_tensor(torch.ones(2), dtype=ttnn.float32, preprocess=crash)
        """
    for how, signal in (("thread.start(), thread.join()", "SIGSEGV"), ("ctypes.CDLL(None).abort()", "SIGABRT")):
        ran = run(script.format(how), "--save", "run.tsrec")
        (finding,) = ran.recording.findings
        assert ran.status == 1 and signal in finding.what and (finding.op, finding.line) == (1, 7)
        assert ran.recording.ops[0].outputs[0].values().sum() == 1024


def test_one_chip_is_a_mesh_and_a_card_has_no_more_than_its_own(run):
    ran = run(
        """
        ttnn.close_device(device)
        mesh = ttnn.open_mesh_device(ttnn.MeshShape(1, 1))
        x = ttnn.from_torch(torch.ones(2), device=mesh, mesh_mapper=ttnn.ReplicateTensorToMesh(mesh))
        print(ttnn.to_torch(x, mesh_composer=ttnn.ConcatMeshToTensor(mesh, dim=0)).tolist())
        ttnn.close_mesh_device(mesh)
        ttnn.open_mesh_device(ttnn.MeshShape(1, 2))
        """,
        *("--card", "n150"),
    )
    assert (ran.status, ran.out) == (1, "[1.0, 1.0]\n")
    assert "a mesh of 1×2, and the n150 has too few chips" in ran.err


def test_pytest(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import ctypes, pytest, torch, ttnn\n"
        "@pytest.mark.parametrize('device_params', [{'l1_small_size': 1024}], indirect=True)\n"
        "def test_right(device):\n"
        "    assert ttnn._ttnn and ttnn.to_torch(ttnn.from_torch(torch.ones(2), device=device)).sum() == 2\n"
        "def test_refused(device):\n"
        "    ttnn.add(ttnn.from_torch(torch.ones(2), device=device), ttnn.from_torch(torch.ones(3), device=device))\n"
        "def test_crash(device):\n"
        "    ttnn.from_torch(torch.ones(2), device=device), ctypes.CDLL(None).abort()\n"
    )
    variables = os.environ | {"PYTHONPATH": str(EXAMPLES.parent)}

    def pytest_on(tests):
        words = [sys.executable, "-m", "pytest", "--tilescope", "--tilescope-ttnn", "installed", "-k", tests]
        return subprocess.run(words, cwd=tmp_path, env=variables, capture_output=True, text=True)

    ended = pytest_on("not crash")
    assert "1 failed, 1 passed" in ended.stdout and "invalid-program" in ended.stdout and ended.stderr == ""
    ended = pytest_on("crash")
    assert ended.returncode == 1 and "SIGABRT" in ended.stderr and "tilescope debug" in ended.stderr
    assert len(list(tmp_path.glob(".pytest_cache/**/*.tsrec"))) == 2


def test_a_notebook(run, tmp_path):
    sources = ["%pip list\nimport torch, ttnn\ndevice = ttnn.open_device(device_id=0)", f"pass\n{ROUND_TRIP}"]
    (tmp_path / "it.ipynb").write_text(json.dumps({"cells": [{"cell_type": "code", "source": s} for s in sources]}))
    ran = run(tmp_path / "it.ipynb")
    assert ran.out == "[1.0, 1.0]\n" and ran.report["ttnn"] != "builtin"
    assert (ran.report["ops"][0]["file"], ran.report["ops"][0]["line"]) == (f"{tmp_path}/it.ipynb[2]", 2)
