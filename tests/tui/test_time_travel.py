"""Steps, breakpoints and the timeline, as the screen reports them."""

import re


def last_call(user):
    return re.search(r"did (\w+)", user.pane("kernels"))[1]


async def test_steps_go_through_one_cores_calls_and_back(debug):
    async with debug("add") as user:
        start = user.text
        assert user.moment == (3, 0) and "next compute_kernel_hw_startup" in user.pane("kernels")
        await user.press("right")
        assert "▸reader ran" in user.pane("kernels") and "did cb_reserve_back(cb=0, pages=1)" in user.pane("kernels")
        assert "20▶ k.cb_reserve_back(CB_A, 1)" in user.pane("kernels")
        assert "0 ▨ □ 0/2" in user.pane("cbs")
        await user.press("s", *["right"] * 5)
        assert last_call(user) == "cb_push_back" and "0 ■ □ 1/2" in user.pane("cbs")
        assert "core (0,0)" in user.pane("kernels")
        await user.press(*["left"] * 6, "s", "s", "l")
        assert user.text == start


async def test_scopes(debug):
    async with debug("add") as user:
        await user.press("s", "n", "n", "n")
        assert "▸compute ran" in user.pane("kernels") and last_call(user) == "cb_wait_front"
        await user.press("s")
        await user.enter("g", "0")
        assert "core (0,0)" in user.pane("kernels")
        await user.press("G", "left")
        assert "core (0,0)" not in user.pane("kernels")
        step, core = user.moment[1], re.search(r"core \(\d,\d\)", user.pane("kernels"))[0]
        await user.press("p")
        assert user.moment == (3, step - 1) and core not in user.pane("kernels")


async def test_ops_and_the_ends_of_the_run(debug):
    async with debug("add") as user:
        await user.press("[")
        assert user.moment[0] == 2 and "no kernel runs" in user.pane("kernels")
        await user.press("C")
        assert user.moment == (0, 0) and "start of the run" in user.text
        await user.press("left")
        assert "This is the start of the run" in user.text
        await user.press("c", "]")
        assert user.moment[0] == 4 and "This is the last op" in user.text
        await user.press("left")
        assert user.moment[0] == 3 and "reader done" in user.pane("kernels")


async def test_go_to_and_undo(debug):
    async with debug("add") as user:
        await user.enter("g", "200")
        assert user.moment == (3, 200)
        await user.enter("g", "1:1")
        assert user.moment == (1, 1)
        await user.press("u")
        assert user.moment == (3, 200)
        await user.enter("g", "99999")
        assert "There is no step 99999" in user.text
        await user.press("ctrl+u", "x", "enter")
        assert "That is not a place" in user.text
        await user.press("escape")
        assert "Go to" not in user.text and user.moment == (3, 200)


async def test_a_line_breakpoint_works_both_ways(debug):
    async with debug("add") as user:
        await user.press("down", "down", "down", "b")
        assert "makes no kernel call" in user.text
        await user.press(*["down"] * 4, "b")
        assert "Set: line add.py:36" in user.text and "●36" in user.pane("kernels")
        await user.press("c")
        first = user.moment
        assert last_call(user) == "add_tiles" and "DST 0" in user.pane("tiles")
        await user.press("c")
        assert last_call(user) == "add_tiles" and user.moment > first
        await user.press("C")
        assert user.moment == first
        await user.click("●36")
        await user.press("c")
        assert "No breakpoint was hit" in user.text


async def test_run_to_a_line(debug):
    async with debug("add") as user:
        await user.press(*["j"] * 8, "enter")
        assert last_call(user) == "tile_regs_commit"


async def test_a_cb_breakpoint(debug):
    async with debug("add") as user:
        await user.press("4", "down", "down", "down", "b", "down", "enter", "c")
        assert "Stopped at pop on CB 16" in user.text and "did cb_pop_front(cb=16" in user.pane("kernels")
        await user.press("B")
        assert "Clear: pop on CB 16" in user.text
        await user.press("up", "enter")
        assert "Cleared: pop on CB 16" in user.text


async def test_watchpoints_on_an_element_and_an_address(debug):
    async with debug("add") as user:
        await user.press("G")
        await user.enter("g", "[40,70]")
        address = re.search(r"DRAM (bank \d+ @ 0x\w+)", user.text)[1]
        await user.press("W", "C")
        written = user.moment
        assert "Stopped at write to [40,70] of output 0" in user.text and last_call(user) == "noc_async_write_barrier"
        assert "never written" not in user.pane("tiles")
        await user.press("left")
        assert "·never written" in user.pane("tiles")
        await user.press("W", "0", "B")
        await user.enter("enter", address)
        await user.press("c")
        assert user.moment == written and f"Stopped at write to DRAM {address}" in user.text


async def test_continue_and_play_stop_at_a_finding(debug):
    async with debug("softmax-padding") as user:
        await user.press("c")
        cause = user.moment
        assert last_call(user) == "reduce_tile"
        await user.press("left", "left", "space")
        assert "Playing" in user.text
        await user.until("▸compute ran · call 22/")
        await user.settle()
        assert user.moment == cause and "Playing" not in user.text
        await user.press("space", "space")
        assert "Playing" not in user.text


async def test_the_timeline_can_be_clicked(debug):
    async with debug("softmax-padding", (200, 50)) as user:
        line = next(line for line in user.lines if line.startswith(" op 3/4"))
        await user.click(line[line.rindex("✗") - 20 :][:21], 20)
        assert "did reduce_tile" in user.pane("kernels") and "CB 24 slot 0" in user.pane("tiles")
        assert re.search(r"writer ┄+.*▪", user.text)
        await user.click("op 3/4 ", 7)
        assert user.moment[0] == 0
