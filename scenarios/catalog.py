"""Finds the scenarios: every module of scenarios.bugs defines one, as SCENARIO."""

import importlib
import pkgutil
from functools import cache

from scenarios import bugs
from scenarios.model import Scenario


@cache
def all_scenarios() -> dict[str, Scenario]:
    modules = (
        importlib.import_module(f"{bugs.__name__}.{found.name}") for found in pkgutil.iter_modules(bugs.__path__)
    )
    scenarios = sorted((module.SCENARIO for module in modules), key=lambda scenario: (scenario.position, scenario.id))
    return {scenario.id: scenario for scenario in scenarios}


def builtin_scenarios() -> dict[str, Scenario]:
    """Those that run without the installed ttnn."""
    return {id: scenario for id, scenario in all_scenarios().items() if not scenario.is_live}
