"""Finding one's way in a run of many ops."""

import re

from engine import limits
from views.terminal.sheet import terminal_lines
from workbench import sources
from workbench.sources import Request


async def test_ops_fold_by_loop_round_and_function(debug):
    async with debug("model", (80, 24)) as user:
        assert "builtin ttnn" in user.lines[0]
        await user.enter("g", "op 40")
        await user.press("1", "z")
        assert re.findall(r"\+ (layer=\d) (\d+) ops", user.pane("ops")) == [(f"layer={n}", "7") for n in range(6)]
        await user.press("up", "l")
        assert "▸ 29 − layer=4" in user.pane("ops") and "+ attention 4 ops" in user.pane("ops")
        await user.press("down", "enter", "down", "down")
        assert "▸ 30 matmul" in user.pane("ops") and "scores = ttnn.matmul" in user.pane("ops")
        await user.press("h", "h")
        assert "▸ 29 + layer=4" in user.pane("ops") and "matmul" not in user.pane("ops")


async def test_with_room_an_op_has_its_columns(debug):
    async with debug("model", (200, 50)) as user:
        await user.enter("g", "op 2")
        await user.press("1")
        assert re.search(r"2 matmul \[32,32\] scores bfloat16 DRAM model.py:9 0\.\d\d%", user.pane("ops"))


async def test_search_by_name_line_shape_and_round(debug):
    async with debug("model") as user:
        for query, found in (("matmul layer=2", [16, 18]), ("model.py:16 layer=0", [5, 6]), ("32x64", [43])):
            await user.enter("/", query)
            assert f"{len(found)} found" in user.text and user.moment[0] == found[0]
            await user.press("down")
            assert user.moment[0] == found[-1]
        await user.press("escape")
        assert "found" not in user.text
        await user.enter("/", "conv")
        assert "No op matches." in user.text


async def test_go_to_a_line_and_step_through_the_script(debug):
    async with debug("model") as user:
        await user.enter("g", "model.py:15")
        assert user.moment[0] == 1 and "15▶ x = attention(x)" in user.pane("kernels")
        visited = []
        for key in "NNNP))}":
            await user.press(key)
            visited.append(user.moment[0])
        assert visited == [5, 7, 8, 7, 7, 7, 7]
        await user.enter("g", "model.py:15")
        await user.press(")", "N", "}")
        assert user.moment[0] == 12
        await user.enter("g", "model.py:12")
        assert "The nearest line with an op is" in user.text


async def test_a_breakpoint_on_a_loops_round(debug):
    async with debug("model") as user:
        await user.press("E", "ctrl+u")
        await user.enter("m", "odel.py:9 if layer == 3")
        await user.press("C", "K")
        assert (
            user.moment[0] == 23 and "▸attention model.py:9" in user.pane("stack") and "layer=3" in user.pane("stack")
        )


async def test_a_tensor_leads_to_its_producer_and_consumers(debug):
    async with debug("model") as user:
        await user.enter("g", "op 8")
        await user.press("^")
        assert user.moment[0] == 7 and "output 0" in user.pane("tiles")
        await user.press("$", "$")
        assert user.moment[0] == 9
        await user.press("d")
        assert "used by 3 ops" in user.pane("why") and "made by op 7" in user.pane("why")
        await user.press(*["down"] * 4)
        assert user.moment[0] == 11 and "input 1" in user.pane("tiles")


async def test_a_tensors_statistics_leave_out_its_padding(debug):
    async with debug("model") as user:
        await user.enter("g", "op -1")
        await user.press("d")
        assert "min 0 max 6 mean 3 std 2.4495 inf 2 NaN 1 zero 1 of 6" in user.pane("why")
        assert "log count" in user.pane("why")


async def test_why_takes_any_operand_and_folds_copies(debug):
    async with debug("operands") as user:
        await user.press("G", "w")
        assert "copies" in user.pane("why") and "-11 host value" in user.pane("why")
        await user.press("l")
        assert "┣ -4, followed below" in user.pane("why") and "-4 host value" in user.pane("why")
        await user.click("├ -11")
        assert "-11 host value" in user.pane("why")
        await user.press("z")
        assert "copies" not in user.pane("why") and "noc_async" in user.pane("why")


async def test_the_l1_finding_fits_a_small_screen_and_l1_stays_in_view(debug):
    async with debug("leak", (80, 24)) as user:
        await user.press("f")
        assert all(part in user.pane("findings") for part in ("leak.py:11, ops 30, 31, 32", "Free ", "(block=3)"))
        await user.enter("g", "op 29")
        await user.press("6")
        assert "reserved" in user.lines[2] and "30 tensors" in user.pane("memory") and "▸" in user.pane("memory")


async def test_running_again_brings_a_dropped_op_back(runs, launch, monkeypatch):
    request = next(iter(runs("model")))
    monkeypatch.setattr(limits, "RECORDING_BYTES", 300_000)
    keeping = Request(request.source, keep=(0, 34))
    recordings = {one: sources.load(one, echo=lambda: False) for one in (request, keeping)}
    async with launch(request, recordings) as user:
        monkeypatch.setattr(user.app, "forget", lambda request: None)
        await user.enter("g", "op 2")
        assert "r runs the script again" in user.pane("tiles")
        await user.press("r")
        assert user.moment[0] == 2 and "dropped" not in user.pane("tiles") and "reader" in user.pane("kernels")


def test_lines_are_not_folded_inside_a_number():
    assert terminal_lines("ends at 169312. Next", 12) == ["ends at", "169312. Next"]
    assert terminal_lines("value=(123456.5)", 10) == ["value=(", "123456.5)"]
    assert terminal_lines("1234567", 3) == ["123", "456", "7"]
