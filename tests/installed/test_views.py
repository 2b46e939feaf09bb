"""The TUI's views and the figures, on recordings of the installed ttnn."""

from pathlib import Path

import pytest
import torch

from engine.explain.places import locate
from engine.recording import archive
from views import figures
from views.terminal.colour_scheme import scheme_for
from views.terminal.navigation.breakpoints import next_hit, watch_on_cell
from views.terminal.navigation.goto import at_hit, go_to, line_from
from views.terminal.navigation.line_breaks import LineBreak
from views.terminal.navigation.scene import Scene
from views.terminal.navigation.source_lines import Stride, step_line
from views.terminal.navigation.stack import shown_level, stack_of
from views.terminal.navigation.stepping import Scope, arrive, op_start
from views.terminal.panes.kernels import KernelsView
from views.terminal.panes.locals import locals_of
from workbench import sources
from workbench.sources import Request

EXAMPLE = Path(__file__).parents[2] / "examples" / "add_cpp"
READER = (EXAMPLE / "reader.cpp").read_text().splitlines()


def line_of(text):
    return next(number for number, line in enumerate(READER, 1) if text in line)


@pytest.fixture(scope="module")
def recording(attachment):
    return sources.load(Request(str(EXAMPLE / "add.py"), ttnn="installed"), echo=lambda: False)


def in_reader(recording):
    op = next(op for op in recording.ops if op.name == "generic_op")
    return op_start(Scene.of(recording), op.index).but(role="reader")


def walk(scene, stride, direction):
    scenes = []
    while scene := step_line(scene, stride, direction, True):
        scenes.append(scene)
    return scenes


def test_lines_and_locals_are_the_same_from_either_direction_and_from_a_file(recording, tmp_path):
    archive.save(recording, tmp_path / "add.tsrec")
    for stride in (Stride.INTO, Stride.OVER):
        forwards = walk(in_reader(recording), stride, 1)
        backwards = [*walk(forwards[-1], stride, -1)[::-1], forwards[-1]]
        saved = walk(in_reader(archive.load(tmp_path / "add.tsrec")), stride, 1)
        seen = [
            [(one.step, shown_level(one).line.number, locals_of(one)) for one in way]
            for way in (forwards, backwards, saved)
        ]
        assert seen[0] == seen[1] == seen[2]
        assert (line_of("noc_async_read_page") in [line for _, line, _ in seen[0]]) == (stride is Stride.INTO)


def test_a_condition_stops_in_a_helper_whose_call_names_its_buffer(recording):
    start = in_reader(recording)
    breakpoint = LineBreak(line_from(start, "reader.cpp", line_of("noc_async_read_page")), "page == 2 && cb == 1")
    there = at_hit(start, next_hit(start, [breakpoint], Scope.CORE, 1), True)
    assert [level.function for level in stack_of(there)[:3]] == ["fetch", "kernel_main", "add"]
    text = " ".join(row.text for row in KernelsView(there, [], None, {}, scheme_for(True, False)).sheet(130, 30).rows)
    assert "<CB 1 slot 0>" in text and "page=2" in text


@pytest.mark.parametrize("view", ["tiles", "shards", "memory", "cbs", "timeline", "error"])
def test_every_figure_draws_one_of_ttnns_own_ops(ttnn, put, session, view, tmp_path):
    ttnn.add(put(torch.randn(40, 64)), put(torch.randn(40, 64)))
    figures.save(figures.draw(session.recording, view), tmp_path / "figure.svg")
    assert "add" in (tmp_path / "figure.svg").read_text()


def test_an_op_that_finds_no_room_for_its_cbs_names_what_fills_l1(ttnn, put, session):
    shards = ttnn.create_sharded_memory_config((1760, 128), ttnn.CoreGrid(y=1, x=1), ttnn.ShardStrategy.HEIGHT)
    kept = [put(torch.zeros(1760, 128), memory_config=shards) for _ in range(3)]
    with pytest.raises(RuntimeError) as raised:
        ttnn.rms_norm(put(torch.ones(64, 128)), weight=put(torch.ones(1, 128)))
    session.report_uncaught(raised.value)
    (finding,) = session.recording.findings
    assert (
        finding.kind == "l1-overflow" and f"{len(kept)} × 450,560 B" in finding.what and "ops 0, 1, 2" in finding.what
    )


def stops(recording, file, text, condition=""):
    """The scenes at each hit of a breakpoint on a line of the example."""
    number = next(n for n, line in enumerate((EXAMPLE / file).read_text().splitlines(), 1) if text in line)
    scene = in_reader(recording)
    breakpoints, found = [LineBreak(line_from(scene, file, number), condition)], []
    while hit := next_hit(scene, breakpoints, Scope.CORE, 1):
        assert not hit.problem
        found.append(scene := at_hit(scene, hit, True))
    return found


@pytest.mark.parametrize(
    ("text", "condition", "threads"),
    [
        ("pack_tile", "", {"pack"}),
        ("add_tiles", "", {"unpack", "math"}),
        ("add_tiles", "thread == math", {"math"}),
        ("add_tiles", "thread == pack", {"pack"}),
        ("const uint32_t count", "", {"unpack", "math", "pack"}),
    ],
)
def test_a_breakpoint_passes_over_the_threads_on_which_its_line_does_nothing(recording, text, condition, threads):
    assert {scene.cursor.role for scene in stops(recording, "compute.cpp", text, condition)} == threads


@pytest.mark.parametrize(("text", "thread"), [("add_tiles", "math"), ("pack_tile", "pack")])
def test_dst_0_is_the_kernels_in_either_half(recording, text, thread):
    scenes = [go_to(scene, "dst 0", True) for scene in stops(recording, "compute.cpp", text, f"thread == {thread}")]
    assert [scene.target.slot for scene in scenes[:3]] == [0, 8, 0]
    for scene in scenes:
        assert scene.target_name == locate(scene.chip, scene.launch, scene.element.address).label == "DST 0"
        assert scene.state.dst.formats[scene.target.slot]
    assert arrive(scenes[0], scenes[1].op.index, scenes[1].step).target == scenes[1].target
    watched = watch_on_cell(scenes[0]).steps(scenes[0], scenes[0].op, Scope.CORE)
    assert thread == "pack" or {scene.step for scene in scenes} <= set(watched)


def test_cbs_have_the_names_that_kernels_give_them(recording, ttnn, put, session):
    names = {index: cb.name for index, cb in in_reader(recording).state.layout.items()}
    assert names == {0: "CB_A", 1: "CB_B", 16: "CB_OUT"}
    ttnn.add(put(torch.randn(40, 64)), put(torch.randn(40, 64)))
    session.recording.gather_sources(session.recording.ops)
    assert all(cb.name for cb in op_start(Scene.of(session.recording), 2).state.layout.values())
