"""Making `import ttnn` give the installed ttnn, with tilescope as its device."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from engine.hardware.chips import Chip
from engine.installed.driver import Driver
from engine.installed.host import Host
from engine.installed.installation import Installation, Unusable

_hosts: list[Host] = []


def attach(installation: Installation, chip: Chip) -> Host:
    """It lasts as long as the process, since ttnn never lets go of its chip."""
    if not _hosts:
        if "ttnn._ttnn" in sys.modules:
            raise Unusable("ttnn was imported before tilescope could become its device.")
        host = Host(Driver(installation, chip))
        host.driver.set_environment()
        sys.meta_path.insert(0, _AtImport(host))
        _hosts.append(host)
    if _hosts[0].driver.chip != chip:
        raise Unusable("The installed ttnn has booted another chip or grid in this process, and cannot change it.")
    return _hosts[0]


class _AtImport:
    """The script imports ttnn when it likes, and may set ttnn's variables first."""

    def __init__(self, host: Host) -> None:
        self._host, self._is_asking = host, False

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name != "ttnn" or self._is_asking:
            return None
        self._is_asking = True
        try:
            spec = find_spec(name)
        finally:
            self._is_asking = False
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def execute_and_wrap(module: ModuleType) -> None:
            self._host.driver.set_environment()
            with _quiet_import():
                execute(module)
            self._host.wrap(module)

        spec.loader.exec_module = execute_and_wrap  # type: ignore[method-assign]
        return spec


@contextmanager
def _quiet_import() -> Iterator[None]:
    from loguru import logger

    logger.disable("ttnn")
    try:
        yield
    finally:
        logger.enable("ttnn")
