"""Runs the launches of the installed ttnn."""

import functools
import importlib
from collections.abc import Callable
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np

from engine.installed.driver import Driver
from engine.runtime.session import current


class Host:
    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        driver.listener = self._serve

    @cached_property
    def _machine(self) -> Any:
        try:
            return importlib.import_module("engine.machine.compiled.machine").Machine(self.driver.board)
        except ModuleNotFoundError as error:
            if error.name != "engine.machine.compiled.machine":
                raise
            return None

    def wrap(self, ttnn: ModuleType) -> None:
        for kind in (ttnn.decorators.FastOperation, ttnn.decorators.Operation):
            kind.__call__ = self._finishing(kind.__call__)

    def _finishing(self, call: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(call)
        def finishing(*args: Any, **kwargs: Any) -> Any:
            try:
                return call(*args, **kwargs)
            finally:
                self.driver.finish()

        return finishing

    def _serve(self, writes: np.ndarray, nodes: list[int]) -> None:
        if not nodes:
            return
        session = current()
        program, layout, _ = self.driver.decoder.decode(nodes, writes, lambda address: False)
        if self._machine is not None:
            outcome = self._machine.run(program, layout, session.schedule, session.progress)
            if outcome.fault:
                raise RuntimeError(f"{outcome.fault.kind} at {outcome.fault.line}: {outcome.fault.what}")
