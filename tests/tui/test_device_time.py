"""The timeline in time, and the keys that go from stall to stall."""

from timed_run import pipeline

from workbench.sources import Request


async def test_a_key_goes_from_a_stall_to_its_step(launch):
    async with launch(Request("run.py"), {Request("run.py"): pipeline(pages=1).recording()}, (120, 40)) as user:
        await user.press("L")
        assert "an estimate; bound by the SFPU" in user.text and "█" in user.text and "┄room in CB 0┄" in user.text
        await user.press("J")
        assert user.moment == (0, 3) and "reader waits for its reads. It is on the critical path" in user.text
        await user.press("J", "J")
        assert user.moment == (0, 8) and "reader waits for room in CB 0, from unpack" in user.text
        await user.press("U")
        assert user.moment == (0, 5)
        await user.click("┄room in CB 0┄", 3)
        assert user.moment == (0, 8)
        await user.press("L")
        assert "an estimate" not in user.text


async def test_the_built_in_ttnn_says_why_it_has_no_time(debug):
    async with debug("operands") as user:
        await user.press("J")
        assert "kernels are not those of a card" in user.text
