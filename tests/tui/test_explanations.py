"""Findings, why-chains, histories, deadlocks, tours and variants."""

import pytest

from scenarios.catalog import builtin_scenarios


async def test_a_finding_shows_its_cause_and_the_fix_shows_the_same_place(debug):
    async with debug("softmax-padding", (80, 24)) as user:
        await user.press("f")
        assert "2 data, 30 padding" in user.pane("findings") and "did reduce_tile" in user.pane("kernels")
        assert "CB 24 slot 0" in user.pane("tiles") and "░1◂ ░1" in user.pane("tiles")
        cause = user.moment
        await user.press("left")
        assert user.moment < cause and "░1◂ ░1" in user.pane("tiles")
        await user.press("right", "v")
        assert "softmax-padding (fix)" in user.text and "No findings" in user.text
        assert "did reduce_tile(a=24" in user.pane("kernels")
        assert "CB 24 slot 0" in user.pane("tiles") and "216 ░0◂ ░0" in user.pane("tiles")
        await user.press("v", "v")
        assert "softmax-padding (bug)" in user.text and user.moment == cause


async def test_each_hop_of_a_why_chain_goes_to_its_moment(debug):
    async with debug("softmax-padding") as user:
        await user.press("f", "w")
        assert "exp(0) by exp_tile" in user.pane("why") and "written by to_layout" in user.pane("why")
        await user.press("down")
        assert "did exp_tile" in user.pane("kernels") and "[0,2] of DST 0" in user.text
        await user.press("z")
        await user.click("noc_async_read_page: page")
        assert "[0,2] of CB 0 slot 0" in user.text and "░0◂" in user.pane("tiles")
        await user.press("down")
        assert user.moment[0] == 2 and "[0,0,2] of output 0" in user.text


async def test_why_of_an_output_that_is_still_to_come(debug):
    async with debug("add") as user:
        await user.press("I", "w")
        assert "Not written yet" in user.pane("why") and "by add_tiles" in user.pane("why")


async def test_the_history_of_a_slot(debug):
    async with debug("add") as user:
        await user.enter("g", "cb 16 1")
        await user.press("H")
        history = user.pane("why")
        assert "never written →" in history and history.count("pack_tile at add.py:42") == 3
        await user.press("down", "down")
        assert "did pack_tile" in user.pane("kernels") and "pushed 3" in user.pane("cbs")


async def test_a_deadlock_shows_who_waits_for_whom(debug):
    async with debug("deadlock") as user:
        await user.press("f")
        assert "▸compute stuck on CB 1: needs 1 filled, has 0" in user.pane("kernels")
        assert "compute (0,0) ─CB 1─▶ reader" in user.pane("findings")
        await user.press("w")
        assert "the root cause" in user.pane("why") and "─CB 0─▶ compute" in user.pane("why")
        await user.press("down")
        assert "▸reader stuck on CB 0" in user.pane("kernels")


async def test_bug_and_fix_side_by_side(debug):
    async with debug("softmax-padding") as user:
        await user.press("V")
        assert "First difference" in user.text and "bug output 0" in user.text and "fix output 0" in user.text
        calls = next(line for line in user.lines if "did " in line)
        assert "exp_tile_init" in calls and "cb_wait_front" in calls
        await user.press("n", "right")
        assert calls not in user.lines
        assert next(line for line in user.lines if "◂" in line).count("◂") == 2
        await user.press("escape")
        assert "1 ops" in user.text


@pytest.mark.parametrize("scenario", builtin_scenarios().values(), ids=list(builtin_scenarios()))
async def test_every_tour_can_be_read_on_a_small_screen(debug, runs, scenario):
    recordings = {request.variant or "bug": recording for request, recording in runs(scenario.id).items()}
    async with debug(scenario.id, (80, 24)) as user:
        for number, stop in enumerate(scenario.tour, 1):
            await user.press("t")
            note = "".join(line[1:] for line in user.lines if line.startswith("▌")).replace(" ", "")
            assert f"Tour {number}/{len(scenario.tour)} {stop.text}".replace(" ", "") in note
            spot = stop.find(recordings[stop.variant])
            assert user.moment == (spot.op, spot.step)
            assert any("┏━ " in line and f" {stop.pane} " in line.partition("┏━")[2][:14] for line in user.lines)
        await user.press("t")
        assert "That was the last stop" in user.text


async def test_a_race_shows_both_its_sides(debug):
    async with debug("race") as user:
        await user.press("f")
        (finding,) = (one for one in user.app.screen.debugger.scene.recording.findings if one.kind == "race")
        assert user.pane("findings").count("k.noc_async_write_page(0,") == 2 and user.moment[1] == finding.step
        await user.press("l")
        assert user.moment[1] == finding.other_step and "did noc_async_write_page" in user.pane("kernels")
        assert f"core {finding.core}" not in user.pane("kernels")
        await user.press("l")
        assert user.moment[1] == finding.step
