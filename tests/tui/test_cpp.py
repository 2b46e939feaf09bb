"""Stepping through C++: lines, stacks, locals and breakpoints."""

import numpy as np
import pytest
from cpp_run import READER, cpp_recording

from engine.events import tables
from engine.events.states import DST, DstState
from engine.explain.cb_names import name_cbs
from engine.recording import archive
from views.terminal.highlight import highlighted
from views.terminal.navigation.conditions import BadCondition, holds, parse
from views.terminal.navigation.scene import Scene
from views.terminal.navigation.source_lines import Stride, step_line
from views.terminal.navigation.stack import shown_level
from views.terminal.panes.locals import locals_of
from workbench.sources import Request


@pytest.fixture
def cpp(launch):
    return lambda size=(120, 40): launch(Request("run.py"), {Request("run.py"): cpp_recording()}, size)


def walk(scene, stride, direction):
    scenes = [scene]
    while there := step_line(scenes[-1], stride, direction, True):
        scenes.append(there)
    return scenes


def first_line(recording=None):
    return Scene.of(recording or cpp_recording()).but(step=1, role="reader")


@pytest.mark.parametrize(("stride", "lines"), [(Stride.INTO, [7, 9, 2, 3, 10]), (Stride.OVER, [7, 9, 10])])
def test_lines_are_stepped_alike_in_both_directions(stride, lines):
    forwards = walk(first_line(), stride, 1)
    assert [shown_level(scene).line.number for scene in forwards] == [6, *lines * 3]
    assert [scene.cursor for scene in walk(forwards[-1], stride, -1)] == [scene.cursor for scene in forwards[::-1]]


def test_out_goes_to_the_next_line_of_the_caller_and_back_out_to_the_call():
    inside = walk(first_line(), Stride.INTO, 1)[9]
    assert shown_level(inside).line.number == 3
    after, before = (step_line(inside, Stride.OUT, direction, True) for direction in (1, -1))
    assert [shown_level(scene).line.number for scene in (after, before)] == [10, 9]
    assert before.step < inside.step < after.step and locals_of(before)[1][:2] == ("i", "1")
    assert shown_level(step_line(after, Stride.OUT, 1, True)).in_script


def test_locals_are_the_same_from_either_direction_and_from_a_file(tmp_path):
    archive.save(cpp_recording(), tmp_path / "run.tsrec")
    forwards = walk(first_line(), Stride.INTO, 1)
    seen = [locals_of(scene) for scene in forwards]
    assert [local[:2] for local in seen[-1]] == [("total", "3"), ("i", "2")]
    assert [locals_of(scene) for scene in walk(forwards[-1], Stride.INTO, -1)] == seen[::-1]
    assert [
        locals_of(scene) for scene in walk(first_line(archive.load(tmp_path / "run.tsrec")), Stride.INTO, 1)
    ] == seen


async def test_the_stack_shows_each_frame_with_its_source_and_locals(cpp):
    async with cpp((80, 24)) as user:
        assert "ttnn 0.81.1" in user.lines[0]
        await user.press(*"n))))K")
        assert "▸send reader.cpp:3 kernel_main reader.cpp:9" in user.pane("stack") and "tile = 10" in user.pane("stack")
        assert "+cb_push_back" in user.pane("stack") and "push 1 of CB 0" not in user.text
        await user.press("z", "down")
        assert "push 1 of CB 0" in user.text and "i = 0" in user.text and "9▶ send(10 + i);" in user.pane("kernels")
        await user.press("down")
        assert "2▶ ttnn.generic_op" in user.pane("kernels")
        await user.press("up", "N")
        assert "10▶ total += i;" in user.pane("kernels")


async def test_a_breakpoint_takes_any_line_and_a_condition(cpp):
    async with cpp() as user:
        await user.press("n", "down", "down", "b")
        assert "Set at reader.cpp:9" in user.text
        await user.press("c", "c")
        assert "i=1" in user.pane("kernels") and "9▶" in user.pane("kernels")
        await user.enter("E", "i == 2 && core.x == 1")
        await user.press("c")
        assert "core (1,0)" in user.pane("kernels") and "i=2" in user.pane("kernels") and "◆ 9▶" in user.pane("kernels")
        await user.enter("E", " && nothing")
        await user.press("G", "C")
        assert "No number named nothing" in user.text
        await user.enter("g", "reader.cpp:2")
        assert "did cb_reserve_back(cb=0, pages=1)" in user.pane("kernels")


async def test_a_compute_kernel_is_three_threads(cpp):
    async with cpp((200, 50)) as user:
        await user.press("n")
        assert "unpack waits on CB 0: needs 1 filled, has 0" in user.pane("kernels")
        await user.press("l")
        heads = next(line for line in user.lines if "▸unpack" in line)
        assert "math done" in heads and "│ pack done" in heads and "reader" not in heads


@pytest.mark.parametrize("text", ["i ==", "f(1)", "'a' == 1", "i ** 9", "1 / 0", "(1, 2) * 9", "core < 1"])
def test_a_bad_condition_is_refused(text):
    with pytest.raises(BadCondition):
        holds(text, {"i": 1, "core": (0, 0)}.get)


def test_conditions_read_as_cpp():
    values = {"i": 7, "tile.id": 2, "core": (1, 0)}.get
    assert holds("i / 2 == 3 && !(tile.id != 2) && core == (1,0)", values) and not holds("i & 8 || false", values)


@pytest.mark.parametrize(
    "text",
    [
        "!i != 1",
        "!(!i & 8)",
        "!z + 1 == 2",
        "!!i == 1",
        "(i & 2) == 2",
        "!(i | (z == 0)) == 0",
        "-i % 4 == -3",
        "not i == 1 and 0 < i < 9",
    ],
)
def test_operators_bind_as_in_their_own_language(text):
    assert (
        holds(text, {"i": 7, "z": 0}.get) and not holds("!i == 1", {"i": 7}.get) and not holds("!i < 0", {"i": 7}.get)
    )


@pytest.mark.parametrize(
    "text", ["i & 1 == 0", "i == 1 | i == 2", "(0 == (i) ^ (1))", "i < 2 == 1", "core == 2,0", "~i"]
)
def test_what_could_be_read_in_two_ways_is_refused(text):
    with pytest.raises(BadCondition):
        parse(text)


def test_cpp_has_its_own_colours():
    (code,), (python,) = (highlighted(file, "for (;;) x; // if") for file in ("a.cpp", "a.py"))
    assert "// if" in dict(code) and "// if" not in dict(python)


def test_a_line_within_a_long_comment_is_coloured_by_itself():
    lines = highlighted("a.cpp", 'auto text = "/*";\nint a; /* for\nwhile\nif */ return\n')
    comment, keyword = highlighted("a.cpp", "// a")[0][0][1], highlighted("a.cpp", "if")[0][0][1]
    assert lines[2:] == [[("while", comment)], [("if */", comment), (" ", None), ("return", keyword)]]
    assert lines[1][0] == ("int", keyword)


async def test_a_condition_can_name_the_thread(cpp):
    async with cpp((100, 30)) as user:
        await user.press("E", "ctrl+u")
        await user.enter("c", "ompute.cpp:3 if thread == compute && thread != 'math'")
        await user.press("c")
        assert "▸unpack" in user.pane("kernels") and "did cb_pop_front" in user.pane("kernels")
        await user.enter("E", " && thread == 1")
        await user.press("c")
        assert "A thread is one of" in user.text


async def test_cbs_go_by_the_kernels_names_and_float_bits_show_as_floats(launch):
    recording = cpp_recording()
    events, text = recording.ops[0].launches[0].events, READER.replace("(0, 1)", "(cb_in, 1)")
    events.locals["value"][events.locals["value"] == 10] = 925353388
    name_cbs(events, lambda file: text if file.endswith("reader.cpp") else "")
    async with launch(Request("run.py"), {Request("run.py"): recording}, (100, 30)) as user:
        await user.enter("g", "reader.cpp:2")
        assert "tile=925353388 <1e-05f>" in user.pane("kernels") and "0 cb_in" in user.pane("cbs")
        await user.enter("g", "cb_in")
        assert "CB 0 slot 0 · cb_in" in user.text


async def test_dst_goes_by_the_kernels_numbers(launch):
    recording = cpp_recording()
    events = recording.ops[0].launches[0].events
    events.keys, events.values, events.changes = [DST], [DstState((0, 8), True, True)], np.zeros(1, tables.CHANGE)
    async with launch(Request("run.py"), {Request("run.py"): recording}, (100, 30)) as user:
        await user.press("n")
        await user.enter("g", "dst 1")
        assert "3 tiles DST 1" in user.text and "of DST 1 = face 0 = physical slot 9" in user.text
        await user.press("l", "l", "l")
        await user.enter("g", "dst 1")
        assert "▸pack" in user.text and "physical slot 1" in user.text
        await user.enter("g", "dst 8")
        assert "There is no DST slot 8: they run from 0 to 7." in user.text
