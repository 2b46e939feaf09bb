"""Tiles, shards, memory and CBs, and the one cursor that links them."""

import re
import threading

import pytest

from engine import limits
from views.data.surfaces import SlotSurface
from workbench import sources


async def test_an_element_has_all_its_names(debug):
    async with debug("shapes") as user:
        await user.enter("g", "op 4")
        await user.enter("g", "[130,50]")
        assert "[130,50] of output 0 = tile 9, face 1 = page 9 = shard 2 = core (2,0) @ 0x" in user.text
        assert f"{(130 * 64 + 50) % 251}◂" in user.pane("tiles")
        assert "core (2,0): shard 2, 2 of 4 pages" in user.pane("cores") and "0 1 ▸2* ·" in user.pane("cores")
        address = re.search(r"core \(2,0\) @ 0x\w+", user.text)[0]
        await user.press("5", "left")
        assert "[64,0] of output 0 = tile 4, face 0 = page 4 = shard 1 = core (1,0)" in user.text
        await user.enter("g", address)
        assert "[130,50] of output 0" in user.text
        await user.enter("g", "shard 0")
        assert "[0,0] of output 0" in user.text
        await user.enter("g", "tile 3")
        assert "[32,32] of output 0" in user.text


async def test_the_mouse_picks_cells_cores_banks_and_slots(debug):
    async with debug("add") as user:
        await user.click("DRAM 0 1 2"[:4] + " ", 12, within="DRAM ▸0")
        assert re.search(r"= page (\d+) = DRAM bank \1 ", user.text) and "bank 0 " not in user.text
        await user.click("16 □ □", 5)
        assert "CB 16 slot 1" in user.pane("tiles") and "compute→writer bfloat16" in user.pane("cbs")
        await user.click("○   ○", 4)
        assert "core (1,0)" in user.pane("kernels")
        await user.click("│ 3    ", 16)
        assert "[3,1] of CB 16 slot 1" in user.text
        await user.click("9 output")
        assert "The script printed nothing" in user.text


async def test_three_zoom_levels_with_their_lines(debug):
    async with debug("shapes", (200, 50)) as user:
        await user.enter("g", "op 4")
        await user.press("3", "m")
        assert " 0◂ 1 2 3 " in user.pane("tiles") and "┊" in user.pane("tiles") and "┈┈┈" in user.pane("tiles")
        await user.press("-", "shift+down", "shift+down", "up", "down")
        assert "value heat" in user.pane("tiles") and "◆" in user.pane("tiles") and "━━┿━━" in user.text
        await user.press("-", "right")
        assert "32 2 3 64 ■4 ■5◂ 96 ■6 ■7" in user.pane("tiles") and "[64,32] of output 0 = tile 5" in user.text


async def test_value_golden_error_and_bits(debug, runs):
    op = next(iter(runs("softmax-padding").values())).ops[3]
    got, wanted = float(op.outputs[0].values()[0, 0, 1]), float(op.golden.values[0, 1])
    async with debug("softmax-padding") as user:
        await user.press("X")
        assert f"✗{got:.4g}◂░" in user.pane("tiles") and "✗wrong golden" in user.pane("tiles")
        await user.press("x")
        assert f"✗{wanted:.4g}◂ ░ ░" in user.pane("tiles")
        await user.press("x")
        assert f"✗{got - wanted:.4g}◂" in user.pane("tiles")
        await user.press("x")
        assert f"✗{op.outputs[0].raw[0].view('u2')[1]:04x}◂" in user.pane("tiles")


@pytest.mark.parametrize(
    "op, element, keys, expected",
    [
        (0, "[2,39]", "", ["stick 2, element 39", "119◂", "row-major"]),
        (1, "[0,39]", "xxx", ["shared exponent 2^5", "84:4e◂░84:00"]),
        (2, "[]", "", ["[] of output 0", "7◂ ░0"]),
        (3, "[1,0,2,3,-1]", "", ["[1,0,2,3,4] of output 0 = tile 5", "1,0,2, 3", "119◂"]),
        (6, "[1,2]", "", ["-5◂", "int32"]),
    ],
)
async def test_tensors_of_every_kind(debug, op, element, keys, expected):
    async with debug("shapes") as user:
        await user.enter("g", f"op {op}")
        await user.enter("g", element)
        await user.press(*keys)
        said = " ".join(user.text.split())
        assert [part for part in expected if part not in said] == []


async def test_a_slot_is_never_written_until_its_read_lands(debug):
    async with debug("add") as user:
        await user.press("h", "s", "4", "down", "n", "n", "n", "n")
        assert "CB 0 slot 0" in user.pane("tiles") and "never written" in user.pane("tiles")
        await user.press("n")
        assert "never written" not in user.pane("tiles") and "copy of [0,0] of input 0" in user.text
        assert "reader→compute bfloat16 wr@0 rd@0 pushed 0 popped 0" in user.pane("cbs")
        await user.press("n", "l")
        assert "CB 0 slot 1" in user.pane("tiles") and "wr@1 rd@0 pushed 1 popped 0" in user.pane("cbs")
        await user.press("i", "i")
        assert "input 1" in user.pane("tiles") and "held" in user.pane("tiles")
        await user.press("a")
        assert "held" not in user.pane("tiles")


async def test_a_slow_replay_does_not_hold_up_the_keys(debug, monkeypatch):
    release, read = threading.Event(), SlotSurface.pages
    monkeypatch.setattr(SlotSurface, "pages", lambda *args: release.wait(30) and read(*args))
    async with debug("add") as user:
        try:
            user.send("G", "4", "down", "p")
            await user.until("Replaying the calls")
            await user.until("did cb_pop_front")
        finally:
            release.set()
        await user.settle()
        assert "Replaying" not in user.text and "CB 0 slot 0 · bfloat16 0 1" in user.pane("tiles")


async def test_dropped_ops_are_listed_and_say_why_they_are_empty(launch, runs, monkeypatch):
    request = next(iter(runs("shapes")))
    monkeypatch.setattr(limits, "RECORDING_BYTES", 1)
    async with launch(request, {request: sources.load(request)}, (120, 40)) as user:
        await user.enter("g", "op 5")
        await user.press("n", "p", "w", "H", "i")
        assert re.search(r"▸ +5 add +dropped", user.pane("ops")) and "was dropped" in user.pane("tiles")


async def test_what_an_earlier_op_left_in_l1_is_stale(debug):
    async with debug("shapes") as user:
        await user.enter("g", "op 9")
        await user.enter("g", "cb 0")
        assert "~stale" in user.pane("tiles")


async def test_kernels_side_by_side_with_dst_and_sticky_formats(debug):
    async with debug("softmax-padding", (200, 50)) as user:
        await user.press("f")
        kernels, cbs = user.pane("kernels"), user.pane("cbs")
        assert "reader done" in kernels and "writer waits on CB 16: needs 1 filled, has 0" in kernels
        assert kernels.count("▶") == 3 and kernels.count("args 0 1") == 3
        assert "DST ■□□□□□□□ ········ math" in cbs and "SrcA format bfloat16" in cbs and "pack format bfloat16" in cbs
        await user.press("1", "enter")
        assert re.search(r"▶ +result = ttnn.softmax", user.pane("kernels"))


async def test_the_l1_map_is_of_this_moment(debug):
    async with debug("shapes") as user:
        await user.press("6", "m")
        await user.enter("g", "op 3")
        assert "[160, 64]" not in user.pane("memory") and "[3, 40]" in user.pane("memory")
        await user.enter("g", "op 5")
        assert re.search(r"free .* 8,192 \[160, 64\] .* 8,192 \[160, 64\] .*DRAM", user.pane("memory"))
        await user.click("[3, 40]")
        await user.press("enter")
        assert "tensor · [3, 40] bfloat16 row-major" in user.pane("tiles")


async def test_an_l1_clash_shows_the_cbs_that_did_not_fit(debug):
    async with debug("transpose-l1-overflow", (200, 50)) as user:
        await user.press("f")
        assert "did not fit in L1" in user.pane("cbs") and "B too many" in user.pane("memory")
