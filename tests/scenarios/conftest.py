from functools import cache

import pytest

from engine.hardware.chips import WORMHOLE
from scenarios.catalog import all_scenarios
from workbench.commands.replay import run_variant


@pytest.fixture(scope="session")
def played():
    """The run of a scenario's variant, made once."""
    return cache(lambda id, variant="bug": run_variant(all_scenarios()[id], variant, WORMHOLE))
