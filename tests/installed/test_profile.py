"""One change to a kernel moves the named bottleneck as it must, and the cure that is offered is that change undone."""

import json
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
import torch
from cpp_kernels import KERNELS, marked
from programs import launch, only_finding

from engine.hardware.cores import CoreCoord
from engine.recording import archive
from engine.timing.estimates import Account, Profiler, time_of
from engine.timing.spans import zones_of
from views.timing.report import profile_text

EXAMPLE = Path(__file__).parents[2] / "examples/add_cpp/add.py"
MEASURED = Path(__file__).parents[2] / "benchmarks/device_time/times.jsonl"
USUAL = {"batch": 8, "waits_for_each": 0, "stride": 1, "piece": 2048, "products": 0, "exponentials": 0, "delay": 0}
PAGES = 32


@pytest.fixture(autouse=True)
def on_the_installed_ttnn(session):
    session.recording.ttnn = version("ttnn")


@pytest.fixture
def timed(ttnn, put, session):
    def start(cores=1, depth=16, fidelity="HiFi4", **choices):
        choices, session.timed = USUAL | choices, True
        source, output = (put(torch.zeros(32 * PAGES * cores * times, 32)) for times in (choices["stride"], 1))
        cbs = {0: (ttnn.bfloat16, depth, 2048), 16: (ttnn.bfloat16, 4, 2048)}
        files = (str(KERNELS / f"timed_{role}.cpp") for role in ("reader", "compute", "writer"))
        config = {"math_fidelity": getattr(ttnn.MathFidelity, fidelity)}
        launch([source], output, cbs, *files, cores, choices=choices.values(), ttnn=ttnn, **config)
        return Account(session.recording.chip, session.recording.ops[-1].launches[-1])

    return start


def cure(account, kind):
    return next((one for one in account.cures if one.kind == kind), None)


def test_a_single_page_makes_the_reader_and_the_compute_kernel_take_turns(timed):
    one, two = (timed(batch=1, depth=depth, products=12) for depth in (1, 2))
    assert (one.time.bound_by, two.time.bound_by) == ("latency", "fpu")
    assert one.path.place_of("latency") == "the two ends of CB 0 take turns"
    assert cure(one, "cb").what == "a second page in CB 0"
    assert cure(one, "cb").ns == pytest.approx(two.time.ns, rel=0.02) and two.time.ns < 0.7 * one.time.ns
    assert cure(two, "cb") is None
    assert ("reader", "room in CB 0", "unpack") in [stall[:3] for stall in one.stalls[:4]]


def test_a_barrier_after_each_read_leaves_only_latency(timed):
    each, once = timed(waits_for_each=1), timed()
    assert each.time.bound_by == "latency" != once.time.bound_by
    assert each.path.lines()[0].line == marked("timed_reader.cpp", "read")
    assert each.cures[0].kind in ("cores", "barriers") and once.time.ns < 0.5 * each.time.ns
    assert cure(each, "barriers").ns < 0.5 * each.time.ns


def test_all_cores_on_one_bank_are_bound_by_it(timed):
    crowded, spread = timed(8, stride=12, products=6), timed(8, products=6)
    assert (crowded.time.bound_by, crowded.path.place_of("dram")) == ("dram", "DRAM bank 0")
    assert spread.time.bound_by != "dram" and cure(spread, "banks") is None
    assert cure(crowded, "banks").ns == pytest.approx(spread.time.ns, rel=0.25)
    assert [traffic.bytes_read for traffic in crowded.facts.banks.values()] == [8 * PAGES * 2048] + [0] * 11


def test_small_pages_are_bound_by_the_processor_that_asks_for_them(timed):
    small, whole = timed(piece=64), timed()
    assert (small.time.bound_by, small.path.place_of("processor")) == ("processor", "the reader of core (0,0)")
    assert cure(small, "pages").what == "transfers of 2,048 B in place of 64 B" and cure(whole, "pages") is None
    assert cure(small, "pages").ns == pytest.approx(whole.time.ns, rel=0.1) and whole.time.ns < 0.25 * small.time.ns
    assert small.facts.sizes == {64: 32 * PAGES, 2048: PAGES}


def test_a_higher_fidelity_makes_the_fpu_the_bound(timed):
    high, low = (timed(products=16, fidelity=fidelity) for fidelity in ("HiFi4", "LoFi"))
    assert high.time.bound_by == "fpu" != low.time.bound_by
    assert min(one.ns for one in high.cures if one.kind == "fidelity") == pytest.approx(low.time.ns, rel=0.05)
    assert cure(low, "fidelity") is None
    each = 16 * 16 * PAGES
    assert [account.facts.computed[CoreCoord(0, 0)].fpu_phases for account in (high, low)] == [
        [each] * 4,
        [each, 0, 0, 0],
    ]


def test_the_path_leads_to_the_line_of_an_sfpu_function(timed):
    once, twice = timed(exponentials=1), timed(exponentials=2)
    first = twice.path.lines()[0]
    assert (first.line, first.thread, first.bound) == (marked("timed_compute.cpp", "exponential"), "math", "sfpu")
    assert sum(twice.time.bounds.values()) == pytest.approx(twice.time.ns)
    passes = [account.facts.computed[CoreCoord(0, 0)].sfpu_passes for account in (once, twice)]
    assert passes[1] == pytest.approx(2 * passes[0], rel=0.01)
    assert "done by 1 of" in cure(twice, "cores").what


def test_zones_get_their_times_and_a_delay_its_cycles(timed, session):
    account = timed(delay=20_000)
    zones = {zone.name: zone for zone in account.time.zones}
    assert (zones["one batch"].thread, zones["one batch"].entries) == ("reader", PAGES // 8)
    assert zones["delay"].mean_ns == pytest.approx(20_000, rel=0.03)
    assert max(zone.end for zone in zones_of(account.schedule)) < account.time.ns
    assert not session.recording.findings


def test_the_wall_clock_is_refused_by_name(timed, session):
    timed(delay=1)
    finding = only_finding(session.recording, "invalid-program")
    assert (finding.file, finding.line) == marked("timed_writer.cpp", "clock") and "wall clock" in finding.what


def test_counting_changes_nothing_and_a_second_run_or_a_saved_one_gives_the_same_time(ttnn, put, session, tmp_path):
    x, recording, results = put(torch.randn(256, 256)), session.recording, []
    for session.timed in (True, True, False):
        results.append(ttnn.to_torch(ttnn.softmax(x, -1)))
    ops = [op for op in recording.ops if op.name == "softmax"][1:]
    assert torch.equal(*results[1:]) and ops[0].steps == ops[1].steps
    assert time_of(recording, ops[0]).ns > 1000
    archive.save(recording, tmp_path / "run.tsrec")
    saved = archive.load(tmp_path / "run.tsrec")
    assert time_of(recording, ops[0]).ns == time_of(recording, ops[1]).ns == time_of(saved, saved.ops[ops[1].index]).ns


def test_an_op_is_still_explained_after_its_steps_are_dropped(ttnn, put, session, monkeypatch):
    monkeypatch.setattr("engine.limits.RECORDING_BYTES", 1)
    profiler = Profiler()
    session.timed, session.on_op = True, lambda op: profiler.add(session.recording, op)
    ttnn.exp(put(torch.zeros(256, 256)))
    ttnn.exp(put(torch.zeros(32, 32)))
    assert session.recording.ops[1].dropped
    assert "Op 1, exp at" in (text := profile_text(profiler.profile(session.recording))) and "64 busy" in text


@pytest.mark.parametrize("name", ["exp/32", "exp/1024", "add/32", "add/1024"])
def test_the_estimate_is_near_a_cards_time(ttnn, put, session, name):
    rows = map(json.loads, MEASURED.read_text().splitlines())
    row = next(row for row in rows if (row["id"], row["card"]) == (f"elementwise/{name}", "n150"))
    getattr(ttnn, name.split("/")[0])(*(put(torch.rand(shape)) for shape, *_ in row["inputs"]))
    assert time_of(session.recording, session.recording.ops[-1]).ns == pytest.approx(row["ns"], rel=0.15)


def test_an_executable_is_profiled(command):
    ran = command("profile", "--json", "report.json", sys.executable, "--", EXAMPLE)
    assert [op["bound_by"] for op in ran.report["ops"]] == [None, None, "latency"] and "reader.cpp:8" in ran.out


def test_the_command(command, tmp_path):
    ran = command("profile", EXAMPLE, "--json", "report.json", "--trace", "trace.json")
    assert ran.status == 0 and "estimates" in ran.out and "reader.cpp:8" in ran.out, ran.err
    op = next(op for op in ran.report["ops"] if op["ns"])
    assert (op["name"], op["file"], op["bound_by"], op["share"]) == ("generic_op", str(EXAMPLE), "latency", 1)
    assert sum(core["bytes_read"] for core in op["explanation"]["facts"]["cores"]) == 42 * 2048
    slices = [event for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"] if event["ph"] == "X"]
    assert round(1000 * max(event["ts"] + event["dur"] for event in slices)) == op["ns"]
    ends = {}
    for event in slices:
        assert round(1000 * event["ts"]) >= ends.get(event["tid"], 0)
        ends[event["tid"]] = round(1000 * (event["ts"] + event["dur"]))
