"""Replay gives what the machine really held, and why-chains and histories end where the values began."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from programs import copy_tiles, launch, line_of, put, read_tiles, recorded, whole_numbers, write_tiles

from engine import limits, ttnn
from engine.effects.effect import Region
from engine.explain.difference import first_difference
from engine.explain.history import history
from engine.explain.hops import ORIGIN
from engine.explain.moments import core_state, tensor_pages
from engine.explain.patterns import describe_pattern
from engine.explain.places import tensor_element
from engine.explain.why import why_output
from engine.hardware.chips import WORMHOLE
from engine.machine.python.processor import Processor
from engine.placement.spec import TensorSpec
from engine.recording.replay import Moment, Replay
from engine.runtime.session import current

X = whole_numbers(2, 70, 40)
CBS = {0: (ttnn.bfloat16, 2), 16: (ttnn.bfloat16, 2)}
PROGRAMS = {
    "softmax": lambda x: ttnn.softmax(x / 16),
    "matmul": lambda x: ttnn.matmul(x, x, transpose_b=True, core_grid=ttnn.CoreGrid(y=1, x=3)),
    "permute": lambda x: ttnn.permute(x, (2, 0, 1))[3:, :, 1::3],
    "block floats": lambda x: ttnn.var(ttnn.typecast(x, ttnn.bfloat8_b), 1),
    "dropout": lambda x: ttnn.pad(ttnn.experimental.dropout(x, 0.5, 2.0, 1), [(0, 1), (0, 3), (0, 30)], 1),
    "a user's": lambda x: launch([x], ttnn.empty_like(x), CBS, read_tiles(0), copy_tiles, write_tiles(), cores=3),
}


@pytest.mark.parametrize("schedule", [None, 5])
@pytest.mark.parametrize("name", PROGRAMS)
def test_replay_equals_the_live_machine_after_every_call(monkeypatch, name, schedule):
    seen, finish = [], Processor.finish_call

    def watching(processor):
        finish(processor)
        cores, op = processor.cores, current().op
        lane = len(processor.execution.trace.ticks) % len(cores.bases)
        states = {index: cores[index] for index in cores.cbs}
        cb = list(cores.cbs.values())[len(processor.execution.trace.ticks) % len(cores.cbs)]
        region = Region(cores.bases[lane : lane + 1] + cb.address, min(cb.size, 4096))
        seen.append(
            (
                op,
                op.last_step + processor.execution.steps,
                cores.record.cores[lane],
                states,
                region,
                processor.execution.memory.read(region),
            )
        )

    monkeypatch.setattr(Processor, "finish_call", watching)
    with recorded(schedule=schedule) as (recording, device):
        PROGRAMS[name](put(X, device))
    replay = Replay(recording)
    assert len(seen) > 50
    for op, step, core, states, region, held in seen[::-3]:
        launch_ = op.launch_at(step)
        assert core_state(replay, launch_, core, step).cbs == states
        assert np.array_equal(
            replay.read(Moment(launch_, step=step), region.addresses.item(), region.size).raw, held.ravel()
        )


@given(st.sampled_from(["softmax", "matmul", "permute", "block floats", "a user's"]), st.data())
def test_every_chain_runs_from_the_value_back_to_the_host(name, data):
    with recorded() as (recording, device):
        values = ttnn.to_torch(PROGRAMS[name](put(X + 0.5, device)))
    op = recording.ops[-2]
    index = tuple(data.draw(st.integers(0, size - 1)) for size in values.shape)
    hops = why_output(Replay(recording), op, op.outputs[0], index)
    assert hops[0].value == hops[1].value == values[index].item()
    assert hops[-1].kind == ORIGIN and "host value" in hops[-1].text and hops[-1].value == X[hops[-1].place.index] + 0.5
    assert [(hop.op, hop.step) for hop in hops] == sorted(((hop.op, hop.step) for hop in hops), reverse=True)
    if name == "permute":
        assert hops[-1].place.index == (index[1], 1 + 3 * index[2], 3 + index[0])


def test_fan_in_is_summed_up_over_tiles():
    with recorded() as (recording, device):
        ttnn.sum(ttnn.exp(put(torch.zeros(3, 1100), device)), -1, keepdim=True)
    op = recording.ops[-1]
    texts = [hop.text for hop in why_output(Replay(recording), op, op.outputs[0], (1, 0))]
    line = line_of(test_fan_in_is_summed_up_over_tiles, "ttnn.exp")
    assert f"sum of 1120 values: 1100 data, 20 padding, written by exp at test_time_travel.py:{line}" in texts


def test_an_output_fills_as_the_steps_go():
    with recorded() as (recording, device):
        PROGRAMS["a user's"](put(X, device))
    op, replay, pages = recording.ops[-1], Replay(recording), np.arange(12)
    found = [tensor_pages(replay, op.launches[0], op.outputs[0], step, pages).raw for step in range(op.steps)]
    done = [int((raw == op.outputs[0].pages).all(axis=1).sum()) for raw in found]
    assert done == sorted(done) and set(done) == set(range(13))


def test_the_history_of_an_address():
    with recorded() as (recording, device):
        x = put(X, device)
        ttnn.add_(x, 1)
        ttnn.multiply_(x, 2)
    changes = list(history(Replay(recording), tensor_element(recording.ops[-1].outputs[0], (1, 69, 3))))
    start = X[1, 69, 3].item()
    assert [(c.author.op, c.author.role, c.new) for c in changes] == [
        (0, "host", start),
        (1, "writer", start + 1),
        (2, "writer", 2 * start + 2),
    ]
    assert [c.old for c in changes[1:]] == [c.new for c in changes[:-1]]


def test_the_first_difference_of_two_runs():
    def run(values):
        with recorded() as (recording, device):
            ttnn.exp(ttnn.relu(put(X, device)) * put(values, device))
        return recording

    changed = torch.ones(2, 70, 40)
    changed[..., 35:] = 2
    assert first_difference(run(changed), run(changed)) is None
    difference = first_difference(run(torch.ones(2, 70, 40)), run(changed))
    assert difference.ops == (2, 2) and difference.index == (0, 0, 35) and "the last tile column" in difference.text


def test_runs_differ_if_an_op_has_another_number_of_outputs():
    def run():
        with recorded() as (recording, device):
            ttnn.split(put(torch.ones(64, 32), device), 32)
        return recording

    whole, short = run(), run()
    del short.ops[-1].outputs[-1]
    assert "the number of outputs is 2 in the first and 1 in the second" in first_difference(whole, short).text


@pytest.mark.parametrize(
    "part, words",
    [
        (np.s_[:, :, :], "everywhere"),
        (np.s_[:, :, 96:], "in the last tile column (columns 96–99)"),
        (np.s_[1], "in matrix [1]"),
        (np.s_[1:], "in every matrix after the first"),
        (np.s_[:, 1::4], "in one row in 4, from row 1"),
    ],
)
def test_the_pattern_of_an_error_in_words(part, words):
    spec, wrong = TensorSpec((3, 64, 100), ttnn.bfloat16, ttnn.TILE_LAYOUT), np.zeros((3, 64, 100), bool)
    wrong[part] = True
    assert describe_pattern(spec, WORMHOLE, spec.paged(wrong)) == words


def test_an_error_in_one_shard():
    memory = ttnn.create_sharded_memory_config((64, 64), ttnn.CoreGrid(y=2, x=2), ttnn.ShardStrategy.BLOCK)
    spec, wrong = TensorSpec((64, 64), ttnn.bfloat16, ttnn.TILE_LAYOUT, memory), np.zeros((64, 64), bool)
    wrong[40:, :9] = True
    assert describe_pattern(spec, WORMHOLE, spec.paged(wrong)) == "all in one shard, number 2 on core (0,1)"


@pytest.mark.parametrize("side", [40, 1024])
def test_the_first_op_to_go_wrong_is_the_one_blamed(monkeypatch, side):
    """A constant output has a PCC of 1.0, and is still caught."""
    from engine.hardware.sfpu import FUNCTIONS, Function

    monkeypatch.setitem(FUNCTIONS, "tanh", Function(np.ones_like, "tanh"))
    with recorded() as (recording, device):
        ttnn.sum(ttnn.exp(ttnn.tanh(put(whole_numbers(side, side) / 64, device))))
    assert [(finding.kind, recording.ops[finding.op].name) for finding in recording.findings] == [
        ("golden-mismatch", "tanh")
    ]
    assert recording.ops[1].golden.values is not None


def test_old_detail_is_dropped_but_findings_stay(monkeypatch):
    monkeypatch.setattr(limits, "RECORDING_BYTES", 1 << 20)
    with recorded() as (recording, device):
        x = put(X, device) + put(X, device, ttnn.float32)
        for _ in range(40):
            x = ttnn.neg(x)
    assert recording.ops[3].dropped and not recording.ops[-1].dropped and not recording.ops[2].dropped
    assert len(recording.notes) == 1 and [finding.kind for finding in recording.findings] == ["precision-loss"]
    hops = why_output(Replay(recording), recording.ops[-1], recording.ops[-1].outputs[0], (0, 0, 0))
    assert "dropped to save memory" in hops[-1].text
