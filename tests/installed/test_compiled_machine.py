"""What the machine does with a user's own C++: its faults, prints, stacks, scalar copies and vector code."""

import pytest
import torch
from cpp_kernels import marked
from programs import only_finding, whole_numbers

from engine.events.stacks import stack_at
from engine.explain.why import why_output
from engine.recording import archive
from engine.recording.replay import Replay

X, Y = whole_numbers(32, 32, seed=1) % 13, whole_numbers(32, 32, seed=2) % 11


@pytest.fixture
def copy(run_kernels):
    return lambda how=0: run_kernels([X], 0 * X, {0: 1, 1: 1}, ("processor.cpp", None, None), (how,))


@pytest.fixture
def combine(run_kernels):
    files = ("mutant_reader.cpp", "own_sfpi.cpp", "mutant_writer.cpp")
    return lambda unmodelled=0: run_kernels([X, Y], 0 * X, {0: 1, 1: 1, 16: 1}, files, (1, 0, 0, 0, unmodelled))


def last_launch_op(recording):
    return next(op for op in reversed(recording.ops) if op.name == "generic_op")


@pytest.mark.parametrize(
    "how, kind, comment, words",
    [
        (1, "out-of-bounds", "recursion", "overflows its stack"),
        (2, "deadlock", "endless", "does not end"),
        (3, "invalid-program", "register", "0xffb90000, which is not modelled"),
        (4, "invalid-program", "assertion", "ASSERT(page_count() == 7) fails"),
        (5, "out-of-bounds", "argument", "runtime argument 9, but this core was given 3"),
    ],
)
def test_a_fault_is_a_finding_at_its_line_and_the_next_launch_is_sound(copy, session, how, kind, comment, words):
    assert copy(how) is None
    finding = only_finding(session.recording, kind)
    assert words in finding.message and (finding.file, finding.line) == marked("processor.cpp", comment)
    assert torch.equal(copy()[0], X)


def test_dprint_formats_its_values(copy, capsys):
    copy(6)
    assert capsys.readouterr().out == "0:0-0:NC: 1 pages, 0xff, -1.5\n"


def test_a_value_keeps_its_origin_through_loads_and_stores(copy, session):
    copy()
    op = last_launch_op(session.recording)
    assert why_output(Replay(session.recording), op, op.outputs[0], (17, 5))[-1].text.startswith("host value [17,5]")


def test_a_lambda_has_a_frame_and_locals_live_and_saved(copy, session, tmp_path):
    copy()
    archive.save(session.recording, tmp_path / "run.tsrec")
    for recording in (session.recording, archive.load(tmp_path / "run.tsrec")):
        events = last_launch_op(recording).launches[0].events
        call = next(call for call in range(events.steps) if events.site_of(call).name == "noc_async_write_page")
        inner, outer = stack_at(events, call)
        assert inner.line == marked("processor.cpp", "in a lambda") and ("shift", "-3", -3) in inner.locals
        values = {name: number for name, _, number in outer.locals}
        assert outer.function == "kernel_main" and values["target"] - values["source"] == 2048


def test_values_are_still_those_of_their_launch_after_later_ones(combine, copy, session):
    result = combine()[0]
    op = last_launch_op(session.recording)
    copy()
    assert torch.equal(result, torch.where(X < Y, X - Y, X * Y + 1)) and session.recording.findings == []
    hops = why_output(Replay(session.recording), op, op.outputs[0], (20, 9))
    made = next(hop for hop in hops if len(hop.operands) == 2)
    assert made.value == result[20, 9] and [operand.value for operand in made.operands] == [X[20, 9], Y[20, 9]]


def test_an_unmodelled_instruction_is_refused_by_name(combine, session):
    assert combine(unmodelled=1) is None
    finding = only_finding(session.recording, "invalid-program")
    assert "SFPLOADMACRO" in finding.message and finding.file == marked("own_sfpi.cpp", "unmodelled")[0]


@pytest.mark.parametrize(
    "config, capacity",
    [({}, 8), ({"fp32_dest_acc_en": True}, 4), ({"dst_full_sync_en": True, "fp32_dest_acc_en": True}, 8)],
)
def test_a_slot_past_capacity_is_a_finding_and_the_last_slot_is_none(run_kernels, session, config, capacity):
    def copy_through(slot):
        files = ("mutant_reader.cpp", "slots.cpp", "mutant_writer.cpp")
        tiles = X.repeat(3, 1)
        return run_kernels([tiles, tiles], 0 * tiles, {0: 1, 1: 1, 16: 1}, files, (1, 0, 0, 0, slot), **config)

    assert torch.equal(copy_through(capacity - 1)[2], X) and session.recording.findings == []
    copy_through(capacity)
    finding = only_finding(session.recording, "dst-misuse")
    assert (
        f"copy_tile uses DST slot {capacity}, but" in finding.message and f"holds {capacity} tiles" in finding.message
    )
    assert (finding.file, finding.line) == marked("slots.cpp", "the slot")
