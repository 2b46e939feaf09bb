"""A why-chain is one path through a tree: which operand it takes unasked, and how to take another."""

import numpy as np
import pytest
import torch
from programs import put, recorded

from engine import ttnn
from engine.explain.hops import FAN_IN, MOVE, fold_copies
from engine.explain.why import take_operand, why_operand, why_output
from engine.hardware.sfpu import FUNCTIONS, Function
from engine.recording.replay import Replay

SCRIPT = """
a, b = (ttnn.full((32, 32), value, ttnn.bfloat16, ttnn.TILE_LAYOUT, device) for value in (-4.25, -11.0))
ttnn.add(a, ttnn.abs(b))
"""


def chain(function, *values, index=(0, 0), dtype=ttnn.bfloat16):
    with recorded() as (recording, device):
        function(*(put(torch.as_tensor(value).expand(32, 32), device, dtype) for value in values))
    replay, op = Replay(recording), recording.ops[-1]
    return replay, why_output(replay, op, op.outputs[0], index)


@pytest.mark.parametrize(
    "function, values, followed",
    [
        (ttnn.add, (-4.25, -11.0), -11),
        (ttnn.add, (-11.0, -4.25), -11),
        (ttnn.maximum, (-11.0, 2.0), 2),
        (ttnn.minimum, (2.0, np.inf), 2),
        (ttnn.div, (0.0, np.inf), np.inf),
        (ttnn.where, (3.0, 3.0, 9.0), 3),
        (ttnn.where, (0.0, 9.0, 3.0), 3),
    ],
)
def test_it_follows_what_was_selected_or_else_the_largest(function, values, followed):
    origin = chain(function, *values)[1][-1]
    assert origin.value == followed and origin.op == max(n for n, value in enumerate(values) if value == followed)


@pytest.mark.parametrize("after", [lambda x: x, ttnn.neg])
def test_it_prefers_an_operand_that_departs_from_torch(monkeypatch, after):
    monkeypatch.setitem(FUNCTIONS, "tanh", Function(np.ones_like, "tanh"))
    _, hops = chain(lambda large, small: ttnn.add(large, after(ttnn.tanh(small))), 50.0, 0.25)
    assert hops[-1].value == 0.25


def test_any_operand_can_be_taken():
    replay, hops = chain(ttnn.add, -4.25, -11.0)
    position = next(n for n, hop in enumerate(hops) if hop.operands)
    assert [(o.value, o.followed) for o in hops[position].operands] == [(-4.25, False), (-11, True)]
    taken = take_operand(replay, hops, position, 0)
    assert (taken[-1].value, taken[-1].op) == (-4.25, 0) and taken[position].asides[0].startswith("-11 is from host")


@pytest.mark.parametrize("dtype", [ttnn.bfloat16, ttnn.bfloat8_b, ttnn.bfloat4_b])
def test_a_dot_product_offers_its_largest_pairs_first(dtype):
    left, right = torch.ones(32, 32), torch.ones(32, 32)
    left[0, 7], right[7, 0], right[21, 0] = 2, 4, 4
    replay, hops = chain(ttnn.matmul, left, right, dtype=dtype)
    operands = next(hop for hop in hops if hop.kind == FAN_IN).operands
    places = [why_operand(replay, operand)[-1].place.index for operand in operands[:4]]
    assert places == [(0, 7), (7, 0), (0, 21), (21, 0)] and [o.value for o in operands[:4]] == [2, 4, 1, 4]


@pytest.mark.parametrize("shape, index", [((1, 32), (0, 21)), ((32, 1), (19, 0)), ((1, 1), (0, 0))])
def test_it_follows_a_broadcast_to_the_element_that_was_spread(shape, index):
    spread = 100 + torch.arange(shape[0] * shape[1]).reshape(shape).float()
    with recorded() as (recording, device):
        ttnn.add(put(torch.ones(32, 32), device), put(spread, device))
    op = recording.ops[-1]
    origin = why_output(Replay(recording), op, op.outputs[0], (19, 21))[-1]
    assert (origin.op, origin.place.index, origin.value) == (1, index, spread[index])


def test_copies_fold_into_one_hop():
    _, hops = chain(ttnn.abs, -3.0)
    moves = [hop for hop in fold_copies(hops) if hop.kind == MOVE]
    assert [hop.text for hop in moves] == [
        "2 copies: DST 0 → page 0 in DRAM bank 0",
        "2 copies: page 0 in DRAM bank 0 → DST 0",
    ]
    assert [hop for move in moves for hop in move.folded] == [hop for hop in hops if hop.kind == MOVE]


def test_the_command_takes_an_operand_or_shows_all(tilescope, tmp_path):
    (tmp_path / "sum.py").write_text("import ttnn\ndevice = ttnn.open_device(device_id=0)" + SCRIPT)
    tilescope("run", "sum.py", "--ttnn", "builtin", "--save", "sum.tsrec")
    usual, taken, tree = (tilescope("why", "sum.tsrec", *words).out for words in ([], ["--take", "1.1"], ["--tree"]))
    assert "abs(-11)" in usual and "[--take 1.1]" in usual and "-4.25 ←" not in usual
    assert "abs(-11)" not in taken and "[--take 1.2]" in taken and "-4.25 ←" in taken
    assert "abs(-11)" in tree and "-4.25 ←" in tree
    for choice, words in (("2.1", "has 1 fork"), ("1.3", "has 2 operands"), ("x", "such as 1.2")):
        status, _, err = tilescope("why", "sum.tsrec", "--take", choice)
        assert status == 2 and words in err
