"""A model that leaves its torch reference."""

import re
from pathlib import Path

import pytest

from workbench import sources
from workbench.sources import Request

REQUEST = Request(str(Path(__file__).parents[2] / "examples" / "mlp.py"))


@pytest.fixture(scope="module")
def recordings():
    return {REQUEST: sources.load(Request(REQUEST.source, compare=True), echo=lambda: False)}


async def test_the_tui_compares_any_script_and_f_goes_to_the_departure(launch):
    async with launch(REQUEST) as user:
        await user.settle()
        assert "(divergence): f goes to the cause" in user.text
        assert re.search(r"23 relu ✗ 4\d%", user.pane("ops"))
        await user.enter("g", "op 0")
        await user.press("f")
        assert user.moment[0] == 23 and "off torch's gelu at mlp.py:11" in user.pane("findings")


async def test_a_folded_layer_shows_its_error_and_e_draws_it(launch, recordings):
    async with launch(REQUEST, recordings, (200, 50)) as user:
        await user.press("1", "z")
        errors = dict(re.findall(r"layer=(\d)(?: ✗)? ([\d.]+)% after 9 ops", user.pane("ops")))
        assert float(errors["1"]) < 1 < 5 < float(errors["2"])
        await user.press("e")
        assert "Export the drift figure" in user.text


def test_why_follows_the_branch_that_departed_and_not_the_larger_residual(tilescope):
    tilescope("compare", REQUEST.source, "--save", "run.tsrec")
    assert "relu" in tilescope("why", "run.tsrec", "--op", "27", "--at", "0,1", "--all").out
