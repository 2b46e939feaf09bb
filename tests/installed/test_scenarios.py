"""The scenarios that run ttnn's own kernels: their stories, their tours and their commands."""

import json
import math
from pathlib import Path

import pytest
from tours import cell_at

from engine.explain.why import why_output
from engine.recording.replay import Replay
from engine.runtime.session import Session
from scenarios.anchors import op_named
from scenarios.catalog import all_scenarios
from scenarios.observations import Run
from views.palette import CONSTANT, DATA, PADDING, WRONG
from views.terminal.navigation.scene import Scene
from views.terminal.navigation.stack import shown_level
from views.terminal.navigation.stepping import op_start

NAN = pytest.approx(math.nan, nan_ok=True)
LIVE = {id: scenario for id, scenario in all_scenarios().items() if scenario.is_live and not scenario.mesh}
# For each stop, the value in its cell and that cell's state.
CELLS = {
    "fill-padding": [(7, PADDING), (1, CONSTANT), (0, WRONG), (0, WRONG), (7, PADDING), (0, PADDING)],
    "softplus-overflow": [(-1e7, DATA), (-1e7, DATA), (math.inf, DATA), (math.inf, WRONG), (0, DATA)],
    "tril-nan": [(-math.inf, DATA), (0, DATA), (NAN, DATA), (NAN, WRONG), (0, None)],
    "sum-stalls": [(1, DATA), (4096, DATA), (4160, DATA), (8192, DATA), (8192, DATA), (16384, DATA)],
}
_runs = {}


@pytest.fixture
def played(ttnn):
    """The run of a scenario's variant, made once."""

    def play(id, variant="bug"):
        if (id, variant) not in _runs:
            with Session(checked=True).active() as session:
                session.recording.ttnn, session.recording.has_unlisted_tensors = "installed", True
                device = ttnn.open_device(device_id=0)
                try:
                    _runs[id, variant] = Run(session.recording, all_scenarios()[id].variants[variant].script(device))
                finally:
                    ttnn.close_device(device)
        return _runs[id, variant]

    return play


@pytest.mark.parametrize("id, name", [(id, name) for id, scenario in LIVE.items() for name in scenario.variants])
def test_each_variant_keeps_to_its_story(played, id, name):
    text, as_told = LIVE[id].variants[name].judge(played(id, name))
    assert as_told, text
    assert (played(id, name).findings == ()) == (name == "workaround")


@pytest.mark.parametrize("id", LIVE)
def test_the_measurements_alone_tell_the_bug_from_the_workaround(played, id):
    variants = LIVE[id].variants
    assert not variants["bug"].observe(played(id, "workaround")).as_told
    assert not variants["workaround"].observe(played(id)).as_told


@pytest.mark.parametrize("id", LIVE)
def test_each_stop_shows_what_it_says(played, id):
    for stop, (value, state) in zip(LIVE[id].tour, CELLS[id], strict=True):
        recording = played(id, stop.variant).recording
        seen, seen_state = cell_at(recording, stop.find(recording))
        assert seen == value and state in (None, seen_state), stop.text


@pytest.mark.parametrize(
    "id, variant, call, words",
    [
        ("fill-padding", "bug", "Noc::async_write", "shard 2, on core (1,0), are padding"),
        ("fill-padding", "sum", "Noc::async_write", "shard 2, on core (1,0), are padding"),
        ("softplus-overflow", "bug", "softplus_tile", "softplus(-1e+07)"),
        ("tril-nan", "bug", "mul_binary_tile", "(-inf, 0)"),
        ("sum-stalls", "bug", "matmul_block", "fp32_dest_acc_en=True"),
    ],
)
def test_the_finding_is_at_the_call_in_ttnns_kernel(played, id, variant, call, words):
    recording = played(id, variant).recording
    (finding,) = recording.findings
    launch = recording.ops[finding.op].launch_at(finding.step)
    site = launch.events.site_of(launch.call_of(finding.step))
    assert (site.name, site.line) == (call, finding.kernel_place) and "ttnn/operations" in finding.kernel_file
    assert words in finding.message and finding.file.endswith(f"{id.replace('-', '_')}.py")


def chain(run, index):
    op = run.recording.ops[run.recording.findings[0].op]
    return why_output(Replay(run.recording), op, op.outputs[0], index)


def test_of_cbs_that_share_memory_a_chain_names_the_one_in_the_call(played):
    """matmul keeps its partial sums in CB 3, which is the output's CB 2 under another number."""
    moves = [hop.text for hop in chain(played("sum-stalls"), (0, 0)) if "_block: " in hop.text]
    assert "→ CB 2" in moves[0] and all("CB 3" in text for text in moves[1:4])


@pytest.mark.parametrize("variant, bits", [("bug", 16), ("workaround", 32)])
def test_a_recording_knows_the_width_of_dst(played, variant, bits):
    (launch,) = op_named(played("sum-stalls", variant).recording, "matmul").launches
    assert launch.events.cores[0, 0].dst_bits == bits


def test_a_fill_with_zero_is_a_constant(played):
    asides = [aside for hop in chain(played("fill-padding"), (0, 0, 36, 128)) for aside in hop.asides]
    assert any(aside.startswith("0 is from a constant that fill_tile") for aside in asides)


def test_an_op_opens_on_a_core_that_works_and_an_idle_kernel_shows_its_main(played):
    recording = played("fill-padding").recording
    scene = op_start(Scene.of(recording), recording.findings[0].op)
    assert scene.core == (0, 1)
    file, number = shown_level(scene.but(core=recording.chip.cores[0], role="writer")).line
    assert "kernel_main" in recording.sources[file].splitlines()[number - 1]


def test_the_sharded_softmax_counts_its_padding(command):
    ran = command("run", "softmax-sharded", "--ttnn", "installed", "--json", "report.json", "--save", "run.tsrec")
    (finding,) = ran.report["findings"]
    assert ran.status == 1 and ran.report["ttnn"] != "builtin"
    assert finding["kind"] == "padding-leak" and "ttnn/cpp" in finding["kernel_file"]
    assert f"{Path(finding['kernel_file']).name}:{finding['kernel_line']}" in finding["message"]
    recording = ran.recording
    op = recording.ops[finding["op"]]
    assert op.outputs[0].values().astype(float).sum(-1).mean() == pytest.approx(3 / 32, rel=0.05)
    hops = why_output(Replay(recording), op, op.outputs[0], (0, 0, 0, 0))
    assert any("3 data, 29 padding" in hop.text for hop in hops)


def test_replay_gives_each_variant_a_chip_of_its_own(command, tmp_path):
    ran = command("replay", "tril-nan", "--chip", "blackhole", "--json", "out.json")
    outcomes = json.loads((tmp_path / "out.json").read_text())
    assert [(one["status"], one["findings"]) for one in outcomes] == [("ok", ["golden-mismatch"]), ("ok", [])]
    assert ran.status == 0 and "496 of 1,024 values are wrong" in ran.out
