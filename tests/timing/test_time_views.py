"""What is said and drawn of time, and where none can be given."""

import json
from pathlib import Path

import pytest
from timed_run import Written, pipeline

from engine.events import tables, work
from engine.events.tables import Act
from engine.recording import archive
from engine.timing.estimates import Profiler
from views.timing.answers import profile_answer
from views.timing.report import profile_text
from views.timing.trace import trace_of
from workbench import cli

EXAMPLES = Path(__file__).parents[2] / "examples"


def profile_of(run):
    return Profiler().profile(run.recording())


def words(text):
    return " ".join(text.split())


def test_the_report_names_the_bound_its_line_and_who_starves_whom():
    text = words(profile_text(profile_of(pipeline(pages=1))))
    assert "bound by the SFPU" in text and f"unpack sfpu /k/k.cpp:{len(Act) + 1} work();" in text
    assert "reader waits for room in CB 0, from unpack" in text and "a second page in CB 0" in text
    assert "Times are estimates" in text


def test_the_built_in_ttnn_has_no_time_but_a_users_kernels_have_their_counts(tmp_path, capsys):
    file = tmp_path / "report.json"
    assert cli.main(["profile", str(EXAMPLES / "add_kernels.py"), "--ttnn", "builtin", "--json", str(file)]) == 0
    assert "kernels are not those of a card" in words(capsys.readouterr().out)
    ops = json.loads(file.read_text())["ops"]
    assert {(op["ns"], op["bound_by"]) for op in ops} == {(None, None)}
    (facts,) = (op["explanation"]["facts"] for op in ops if op["explanation"])
    read, written = (sum(bank[side] for bank in facts["banks"]) for side in ("bytes_read", "bytes_written"))
    assert read == 2 * written > 0


def test_a_launch_that_hangs_or_has_no_counts_gets_a_reason():
    stuck, old = pipeline().recording(), pipeline().recording()
    stuck.ops[0].launches[0].events.threads[0].finished = False
    old.ops[0].launches[0].events.work = tables.empty(tables.WORK)
    for recording, reason in ((stuck, "did not end"), (old, "older tilescope")):
        (op,) = profile_answer(Profiler().profile(recording))["ops"]
        assert op["ns"] is None and reason in op["reason"]


def test_a_launch_on_two_chips_counts_its_fabric_bytes_and_says_what_is_left_out():
    run = Written(chips=2)
    sender, receiver = run.thread("writer"), run.thread("reader", chip=1)
    run.act(sender, Act.WRITE, 0, [run.l1(0, chip=1)], 4096, cycles=3000)
    run.act(sender, Act.INCREMENT, 0, [run.l1(0, offset=64, chip=1)], 4, 1)
    run.act(receiver, Act.AWAIT_EQUAL, run.l1(0, offset=64, chip=1), size=4, value=1)
    run.do(receiver, work.DELAY, 3000)
    profile = profile_of(run)
    assert profile.times[0].launches[0].fabric_bytes == 4100 and profile.ns > 6000
    assert "Ethernet links and their routers is left out" in words(profile_text(profile))


def test_the_trace_has_each_stall_with_its_step():
    events = trace_of(profile_of(pipeline()))["traceEvents"]
    reads = [event for event in events if event["name"] == "read_barrier: waits for its reads"]
    assert [event["args"]["step"] for event in reads] == [3, 10, 17, 24]
    assert [event["args"]["critical"] for event in reads] == [True, False, False, False]


def test_diff_says_what_an_edit_did_to_the_time(tmp_path, capsys):
    files = [str(tmp_path / f"{pages}.tsrec") for pages in (1, 2)]
    for pages, file in enumerate(files, 1):
        archive.save(pipeline(pages=pages).recording(), Path(file))
    cli.main(["diff", *files, "--time", "--json", str(tmp_path / "d.json")])
    times = [round(pipeline(pages=pages).account().time.ns) for pages in (1, 2)]
    assert json.loads((tmp_path / "d.json").read_text())["time"]["ns"] == times
    assert f"({times[1] / times[0] - 1:+.0%})" in capsys.readouterr().out


@pytest.mark.parametrize(("column", "value"), [("kind", 200), ("call", 1 << 20), ("before", -1)])
def test_a_file_with_damaged_work_is_refused(tmp_path, capsys, column, value):
    recording = pipeline().recording()
    recording.ops[0].launches[0].events.work[column][3] = value
    archive.save(recording, tmp_path / "run.tsrec")
    assert cli.main(["profile", str(tmp_path / "run.tsrec")]) == 2 and "work" in capsys.readouterr().err


def test_an_op_that_is_not_there_is_refused(tmp_path, capsys):
    archive.save(pipeline().recording(), tmp_path / "run.tsrec")
    assert cli.main(["profile", str(tmp_path / "run.tsrec"), "--op", "5"]) == 2
    assert "There is no op 5" in capsys.readouterr().err
