"""A kept file of version 3, which `compare --card n300 --schedule 3` saved from installed/own_kernels_on_a_mesh.py.

If a test here fails, the format has changed in a way that needs a new version. Do not make the file again.
"""

import json

import pytest
from recordings import KEPT, digests

from engine.effects import marks
from engine.events import links, work
from engine.events.tables import Act
from engine.explain.why import why_output
from engine.hardware.cores import CoreCoord
from engine.hardware.formats import FORMATS
from engine.recording import archive
from engine.recording.replay import Replay
from engine.timing.estimates import Account
from views.terminal.navigation.cursor import Cursor
from views.terminal.navigation.scene import Scene
from views.terminal.state_report import state_at

FOLDER = KEPT / "version-3"
EXP, PRODUCT, LOOKUP, SWAP, HANG = 6, 9, 17, 20, 23


@pytest.fixture(scope="module")
def recording():
    return archive.load(FOLDER / "mesh.tsrec")


def chain(recording, op, index):
    return why_output(Replay(recording), op, op.outputs[0], index)


def test_every_write_is_as_it_was(recording):
    assert digests(recording) == json.loads((FOLDER / "digests.json").read_text())["mesh.tsrec"]


def test_the_run_its_verdicts_and_its_findings_are_kept(recording):
    chip, ops = recording.chip, recording.ops
    assert (chip.card, chip.count, recording.schedule, recording.output) == ("n300", 2, 3, "the swap is done\n")
    assert [ops[number].verdict for number in (EXP, PRODUCT, SWAP)] == ["agrees", "differs", "unjudged"]
    assert [(one.kind, one.op) for one in recording.findings] == [("golden-mismatch", PRODUCT), ("deadlock", HANG)]
    assert ops[PRODUCT].outputs[0].spec.first_index(ops[PRODUCT].golden.wrong) == (5, 7)
    assert recording.comparison.first == PRODUCT and ops[PRODUCT].stack[0].rounds == "products=1"
    (stuck,) = ops[HANG].launches
    assert [stuck.events.threads[wait.on[0]].core.chip for wait in stuck.waits] == [1, 0]


def test_chains_go_through_math_an_index_and_the_fabric(recording):
    for number, call in ((EXP, "exp_tile"), (PRODUCT, "matmul_tiles")):
        hops = chain(recording, recording.ops[number], (40, 3))
        assert any(call in recording.source_line(*hop.line) for hop in hops) and "host value" in hops[-1].text
    hops = chain(recording, recording.ops[SWAP].on_chip(0), (0, 16, 16))
    assert "[0,48,16]" in hops[-1].text and {hop.value for hop in hops} == {3}
    assert {hop.core.chip for hop in hops if hop.core} == {1}
    assert any(operand.chooses for hop in hops if hop.op == LOOKUP for operand in hop.operands)


def test_locals_and_counts_of_work_are_kept(recording):
    core = CoreCoord(0, 0)
    reader = state_at(Scene.of(recording, Cursor(PRODUCT, 100, core)))["threads"][0]
    assert reader["stack"][0]["locals"]["piece"] == "2048"
    exp, product = (Account(recording.chip, recording.ops[number].launches[0]) for number in (EXP, PRODUCT))
    assert exp.facts.computed[core] == ([0] * 4, 0, 630, 2048, 2048)
    assert product.facts.computed[core] == ([16] * 4, 0, 0, 4096, 2048)
    assert [zone[:3] for zone in product.time.zones] == [("one batch", "reader", 2)]


def numbered(first, names):
    return dict(enumerate(names.split(), first))


CODES = {
    Act: numbered(
        0,
        """RESERVE PUSH WAIT POP READ WRITE INCREMENT READ_BARRIER WRITE_BARRIER FLUSH ATOMIC_BARRIER LOAD STORE UNPACK
        PACK AWAIT_EQUAL AWAIT_AT_LEAST AWAIT_CHANGE AWAIT_COMPUTE OUT_OF_TURN PAST_CAPACITY""",
    ),
    links: numbered(
        0,
        """UNPACK UNPACK_TRANSPOSED UNPACK_ROWS_OF_16 UNPACK_ROWS_OF_32 PACK PACK_ADDING ZERO MOVE TRANSPOSE ADD
        SUBTRACT MULTIPLY DOT MAXIMUM VECTOR""",
    ),
    work: numbered(
        0,
        """KERNEL_INSTRUCTIONS API_INSTRUCTIONS DIVISIONS L1_LOADS L1_STORES REGISTER_LOADS REGISTER_STORES ISSUES DELAY
        SETTINGS STALLS UNPACKS BYTES_TO_A BYTES_TO_B FIRST_PHASES SECOND_PHASES THIRD_PHASES FOURTH_PHASES SUMS
        MOVES_FROM_A MOVES_FROM_B OTHER_MOVES VECTOR_INSTRUCTIONS VECTOR_OPERATIONS VECTOR_CONSTANTS VECTOR_CONDITIONS
        VECTOR_WAITS PACKS PACKED_BYTES""",
    )
    | numbered(
        64, "HAND_OVER RELEASE POST GET AWAIT_POST AWAIT_GET SEND_MAIL TAKE_MAIL ZONE_LETTERS BEGIN_ZONE END_ZONE"
    ),
    marks: {1: "DATA", 2: "PAD", 4: "LEAK", 8: "UNWRITTEN", 16: "STALE", 32: "CRUSHED"},
}


def test_the_numbers_that_tables_hold_keep_their_meanings():
    """The file does not use them all. A new one goes at the end of its list."""
    for holder, names in CODES.items():
        assert {getattr(holder, name): name for name in names.values()} == names
    formats = "BFLOAT16 FLOAT32 UINT32 BFLOAT8_B BFLOAT4_B UINT8 UINT16 INT32"
    assert " ".join(dtype.name for dtype in FORMATS).startswith(formats)
