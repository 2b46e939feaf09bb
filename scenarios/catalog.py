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
    return {module.SCENARIO.id: module.SCENARIO for module in modules}
