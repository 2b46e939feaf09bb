"""What replay and why make of the write tables: stale bytes, early reads, scalar stores and unknown temporaries."""

import numpy as np
import pytest
from programs import copy_tiles, launch, put, read_tiles, recorded, whole_numbers, write_tiles
from recordings import digests

from engine import ttnn
from engine.effects.effect import Effect, Region
from engine.effects.marks import DATA, PAD, STALE, UNWRITTEN
from engine.effects.moves import COPY, SCALAR_STORE, STORE
from engine.events import tables
from engine.events.code import Site
from engine.events.log import Core, Events, Thread
from engine.events.states import CircularBuffer
from engine.explain.hops import MATH, MOVE, ORIGIN
from engine.explain.places import Element, cb_slot_address
from engine.explain.why import why
from engine.hardware.chips import WORMHOLE
from engine.hardware.cores import CoreCoord
from engine.placement.allocator import Line
from engine.recording import archive
from engine.recording.deferred import DeferredWrites
from engine.recording.launches import Launch
from engine.recording.model import Op
from engine.recording.replay import Moment, Replay

CORE, LINE = CoreCoord(0, 0), Line("kernel.cpp", 1)
CB = CircularBuffer(0, "", ttnn.bfloat16, 64, 128, WORMHOLE.l1_base)
SLOT = cb_slot_address(WORMHOLE, CORE, CB, 0)
SCRATCH = SLOT + 4096  # In no CB and no tensor.
X = whole_numbers(1, 31) + 100


def test_what_an_earlier_launch_left_in_a_cb_is_stale():
    with recorded() as (recording, device):
        x, cbs = put(whole_numbers(32, 32), device), dict.fromkeys((0, 16), (ttnn.bfloat16, 2))
        for _ in range(2):
            launch([x], ttnn.empty_like(x), cbs, read_tiles(0), copy_tiles, write_tiles())
    second = recording.ops[-1].launches[0]
    address = cb_slot_address(recording.chip, CORE, second.cbs_on(CORE)[0], 0)
    (raw, before), (_, after) = (Replay(recording).read(Moment(second, step=n), address, 4096) for n in (0, 99))
    assert np.array_equal(raw[:2048], recording.ops[0].outputs[0].pages[0])
    assert before.tolist() == [STALE] * 2048 + [UNWRITTEN] * 2048
    assert after.tolist() == [DATA] * 2048 + [UNWRITTEN] * 2048


def effect(rule, target, *sources, size=4, value=None, read_after=None):
    regions = [Region(np.array([[address]]), size) for address in (target, *sources)]
    immediate = None if value is None else np.frombuffer(value, np.uint8)[None, None]
    return Effect(rule, regions[0], tuple(regions[1:]), immediate, read_after=read_after)


@pytest.fixture(params=["live", "saved"])
def played(request, tmp_path):
    """Takes a function from a padded tensor's address to the effects of each launch of one op, one a call."""

    def play(launches, host="builtin"):
        with recorded() as (recording, device):
            tensor = put(X, device).snapshot
        recording.ttnn, op = host, Op(1, "made_up", LINE, inputs=[tensor])
        recording.has_unlisted_tensors = host != "builtin"
        recording.ops.append(op)
        for effects in launches(tensor.buffer.page_address(0)):
            events = Events(len(effects), {CORE: Core({0: CB})}, [Thread(CORE, "reader", "kernel", LINE)])
            events.sites, events.calls = [Site("call", LINE)], np.array([(0, 0, -1, 0)] * len(effects), tables.CALL)
            for tick, one in enumerate(effects):
                one.issued = one.tick = tick
            program = Launch("program", 1, op.last_step, [tensor], steps=len(effects), checked=True)
            program.events, program.deferred = events, DeferredWrites(effects)
            program.deferred.tabulate(events, range(len(effects) + 1))
            op.launches.append(program)
            op.last_step = program.last_step
        if request.param == "saved":
            archive.save(recording, tmp_path / "run.tsrec")
            live, recording = digests(recording), archive.load(tmp_path / "run.tsrec")
            assert digests(recording) == live
        return Replay(recording), recording.ops[1].launches[-1]

    return play


def chain(replay, program, address, dtype=ttnn.bfloat16):
    return why(replay, program, program.last_step, Element(address, dtype))


def bits(*values):
    return (np.array(values, np.float32).view(np.uint32) >> 16).astype(np.uint16).tobytes()


def test_a_write_takes_its_source_as_it_was_when_read(played):
    replay, program = played(
        lambda page: [
            [
                effect(COPY, SLOT, page),
                effect(STORE, SLOT, value=bits(7, 7)),
                effect(COPY, SCRATCH, SLOT, read_after=(1,)),
                effect(SCALAR_STORE, SCRATCH + 4, SCRATCH, value=bits(1, 1)),
            ]
        ]
    )
    hops = chain(replay, program, SCRATCH)
    assert hops[0].value == X[0, 0] and hops[-1].text.startswith("host value [0,0]")
    assert replay.read(Moment(program), SCRATCH + 4, 4).marks.tolist() == [DATA] * 4


def test_a_value_keeps_its_marks_and_origin_through_a_load_and_a_store(played):
    # The last value of the row, and the padding after it.
    last_word, value = 512 + 28, bits(X[0, 30], 0)
    replay, program = played(
        lambda page: [
            [
                effect(COPY, SLOT, page + last_word),
                effect(STORE, SLOT, value=bits(7, 7)),
                effect(SCALAR_STORE, SCRATCH, SLOT, value=value, read_after=(1,)),
            ]
        ]
    )
    assert replay.read(Moment(program), SCRATCH, 4).marks.tolist() == [DATA, DATA, PAD, PAD]
    hops = chain(replay, program, SCRATCH)
    assert [hop.kind for hop in hops] == [MOVE, MOVE, ORIGIN] and hops[-1].text.startswith("host value [0,30]")


def test_a_sum_of_loads_leads_to_the_one_that_was_never_written(played):
    replay, program = played(
        lambda page: [[effect(COPY, SLOT, page), effect(SCALAR_STORE, SCRATCH, SLOT, SLOT + 8, value=b"\1\0\0\0")]]
    )
    hops = chain(replay, program, SCRATCH, ttnn.uint32)
    assert hops[0].kind == MATH and [operand.followed for operand in hops[0].operands] == [False, True]
    assert hops[0].mark == DATA | UNWRITTEN and hops[-1].text.startswith("never written")


@pytest.mark.parametrize("host, temporary", [("builtin", STALE), ("0.81.1", DATA)])
def test_under_the_installed_ttnn_only_cbs_go_stale_between_launches(played, host, temporary):
    def launches(page):
        stores = [effect(SCALAR_STORE, SCRATCH + 8 + n, at, value=bits(X[0, 0], X[0, 1])) for n, at in places]
        return [[effect(COPY, SLOT, page), effect(COPY, SCRATCH, page)], stores]

    places = ((0, SCRATCH), (4, SLOT))
    replay, program = played(launches, host)
    assert replay.read(Moment(program), SCRATCH + 8, 8).marks.tolist() == [temporary] * 4 + [STALE] * 4
    assert chain(replay, program, SCRATCH + 8)[-1].text.startswith("stale" if host == "builtin" else "host value")


def test_under_the_installed_ttnn_an_ops_earlier_launch_comes_before_its_inputs(played):
    def launches(page):
        return [[effect(STORE, page, value=bits(7, 7))], [effect(SCALAR_STORE, SLOT, page, value=bits(7, 7))]]

    replay, program = played(launches, "0.81.1")
    assert chain(replay, program, SLOT)[-1].text.startswith("a constant")
    assert replay.read(Moment(program), SLOT, 4).marks.tolist() == [0] * 4
