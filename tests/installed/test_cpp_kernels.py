"""A user's own C++ kernels: examples/add_cpp as it is, and with one fault each."""

import runpy
import shutil
import sys
from pathlib import Path

import pytest
import torch
from reports import has_no_findings

from engine.explain.why import why_output
from engine.recording.replay import Replay

EXAMPLE = Path(__file__).parents[2] / "examples/add_cpp"


@pytest.fixture
def add(ttnn, put, device, tmp_path):
    """Runs the example on copies of its kernels, after an edit to one of them."""

    def edited(file="reader.cpp", old="", new="", shape=(64, 96)):
        shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
        text = (tmp_path / file).read_text()
        assert old in text
        (tmp_path / file).write_text(text.replace(old, new, 1))
        x, y = (torch.randint(-64, 64, shape).bfloat16() for _ in range(2))
        return ttnn.to_torch(runpy.run_path(str(tmp_path / "add.py"))["add"](put(x), put(y), device)), x + y

    return edited


def test_the_example_is_right_and_a_value_goes_back_to_the_host(add, session):
    assert torch.equal(*add())
    recording = session.recording
    op = next(op for op in recording.ops if op.name == "generic_op")
    hops = why_output(Replay(recording), op, op.outputs[0], (40, 70))
    assert {Path(hop.line.file).name for hop in hops} >= {"reader.cpp", "compute.cpp", "writer.cpp"}
    assert hops[-1].text.startswith("host value [40,70]") and recording.findings == []


@pytest.mark.parametrize(
    "file, old, new, kind, line",
    [
        ("reader.cpp", "fetch(b, page, CB_B);", "fetch(c, page, CB_B);", "invalid-program", 19),
        ("writer.cpp", "noc_async_write_barrier();", "*(volatile int*)0x7000000 = 1;", "out-of-bounds", 11),
        ("writer.cpp", "cb_wait_front(CB_OUT, 1);", "cb_wait_front(CB_OUT, 2 + page / 4096);", "deadlock", 9),
        ("writer.cpp", "noc_async_write_barrier();", "for (volatile int n = 0;; n = n + 1) {}", "deadlock", 11),
        ("writer.cpp", "noc_async_write_barrier();", 'asm volatile(".word 0x0000707f");', "invalid-program", 11),
    ],
    ids=["compile error", "wild pointer", "hang", "endless loop", "not modelled"],
)
def test_a_fault_stops_the_script_and_is_a_finding_at_its_line(add, session, file, old, new, kind, line):
    with pytest.raises(RuntimeError):
        add(file, old, new)
    finding = session.recording.errors[0]
    assert (finding.kind, Path(finding.file).name, finding.line) == (kind, file, line)
    assert session.recording.source_line(finding.file, line) == new


def test_a_stack_overflow(add, session):
    with pytest.raises(RuntimeError, match="stack"):
        add("reader.cpp", "cb_reserve_back(cb, 1);", "fetch(tensor, page, cb);")
    assert [(Path(finding.file).name, finding.line) for finding in session.recording.errors] in (
        [("reader.cpp", 6)],
        [("reader.cpp", 7)],
    )


def test_under_a_users_kernels_marks_alone_decide(add, session):
    add("reader.cpp", "noc_async_read_page(page, tensor, get_write_ptr(cb));", "")
    assert [finding.kind for finding in session.recording.findings] == ["uninitialized-read"]


@pytest.mark.parametrize("tiles, advice", [(400, "must shrink by"), (200, "from the lowest buffer, the [2304, 3200]")])
def test_cbs_that_do_not_fit(add, ttnn, put, session, tiles, advice):
    held = put(torch.ones(72 * 32, 32 * 100).bfloat16(), memory_config=ttnn.L1_MEMORY_CONFIG)
    with pytest.raises(RuntimeError, match="circular buffers") as refused:
        add("add.py", "total_size=2 * 2048", f"total_size={tiles} * 2048")
    session.report_uncaught(refused.value)
    (finding,) = session.recording.findings
    assert held.is_allocated() and finding.kind == "l1-overflow" and advice in finding.advice


def test_a_program_may_not_mix_the_two_languages(add, ttnn, monkeypatch):
    descriptor = ttnn.KernelDescriptor

    def mixed(kernel_source, **options):
        return descriptor(kernel_source=(lambda: None) if "compute" in kernel_source else kernel_source, **options)

    mixed.SourceType = descriptor.SourceType
    monkeypatch.setattr(ttnn, "KernelDescriptor", mixed)
    with pytest.raises(NotImplementedError, match="mixes Python kernels with C"):
        add()


def test_the_commands_read_a_saved_run(command, tmp_path):
    ran = command("run", EXAMPLE / "add.py", "--save", "run.tsrec")
    assert (ran.status, ran.out) == (0, "") and has_no_findings(ran.err)
    assert "compute.cpp:15" in command("why", "run.tsrec", "--at", "40,70").out
    assert "writer.cpp" in command("history", "run.tsrec", "--at", "40,70").out
    assert command("export", "run.tsrec", "--view", "cbs", "-o", "cbs.png").status == 0
    assert command("diff", "run.tsrec", EXAMPLE / "add.py").status == 0


def test_an_executable_and_a_child_process_get_a_chip(command, tmp_path):
    """Python serves as a host program that tilescope cannot see into."""
    (tmp_path / "parent.py").write_text(
        f"import subprocess, sys\nsubprocess.run([sys.executable, {str(EXAMPLE / 'add.py')!r}], check=True)\n"
    )
    for source in (["parent.py"], [sys.executable, "--", EXAMPLE / "add.py"]):
        ran = command("run", "--json", "report.json", "--save", "run.tsrec", *source)
        assert ran.status == 0 and ran.kinds == []
        assert [op["name"] for op in ran.report["ops"]] == ["host write", "host write", "compute"]
        assert ran.report["ops"][2]["steps"] > 100
    assert "host value" in command("why", "run.tsrec", "--at", "0,5").out
