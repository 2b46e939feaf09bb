"""Making `import ttnn` give the installed ttnn, with tilescope as its device."""

import atexit
import ctypes
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

from engine import address_space
from engine.cache import own_folder
from engine.errors import Crash
from engine.hardware.chips import Chip
from engine.hosts.installed import crashes
from engine.hosts.installed.boot import debug_variables, installation, shutdown
from engine.hosts.installed.boot.driver import Driver
from engine.hosts.installed.boot.installation import Installation, Unusable
from engine.hosts.installed.children import Children
from engine.hosts.installed.clusters import Cluster
from engine.hosts.installed.hooks import wrap
from engine.hosts.installed.host import Host
from engine.runtime.op_lock import op_lock
from engine.runtime.session import Session, current


class Attachment:
    """ttnn never lets go of its chip, so a process has only one of these, for as long as it lives."""

    only: ClassVar["Attachment | None"] = None

    def __init__(self, found: Installation, chip: Chip) -> None:
        if not self.is_possible():
            raise Unusable("ttnn was imported before tilescope could become its device.")
        space = installation.workspace(found, chip)
        new_driver = partial(Driver, found, chip, space)
        self.children = Children(new_driver)
        self._variables = installation.environment(space) | {"TILESCOPE_SOCKET": self.children.address}
        debug_variables.hide()
        os.environ.update(installation.QUIET | dict(os.environ) | self._variables)
        self.library = ctypes.CDLL(self._variables["TT_METAL_SIMULATOR"])
        self.host = Host(new_driver, self.library, Cluster(chip, self._change_chips))
        self._set_hook()
        shutdown.prepare(self.library)
        self._is_asking, self._originals = False, list[tuple[Any, str, Any]]()
        sys.meta_path.insert(0, self)
        atexit.register(self._let_go)
        self._can_fork, self._in_child = False, ExitStack()
        os.register_at_fork(before=self._before_fork, after_in_child=self._after_fork)
        Attachment.only = self

    @staticmethod
    def is_possible() -> bool:
        return Attachment.only is None and "ttnn._ttnn" not in sys.modules

    @contextmanager
    def watching(self, session: Session, on_crash: Callable[[Crash], object]) -> Iterator[None]:
        """At its end the recording is whole. `on_crash` must not return."""
        with crashes.reporting(self.library, self.host, session, on_crash):
            try:
                yield
                with op_lock:
                    self.host.flush(session)
            finally:
                self.children.finish()

    def _set_hook(self) -> None:
        self._hook = ctypes.CFUNCTYPE(None, ctypes.c_int)(self.host.driver.answer)
        self.library.tilescope_set_hook(self._hook, self.host.driver.path.encode())

    def _change_chips(self, chip: Chip) -> None:
        """Child processes still get the first card."""
        space = installation.workspace(self.host.driver.installation, chip)
        os.environ.update(variables := installation.environment(space))
        self._variables |= variables
        self.host.driver.change_chips(chip, space)
        self.host.follow_chips()
        if note := address_space.note_on(chip):
            current().note(note)
        self._set_hook()

    def _unwrap(self) -> None:
        while self._originals:
            setattr(*self._originals.pop())

    def _before_fork(self) -> None:
        self._can_fork = hasattr(self.host, "driver") and not self.host.driver.mapping.shared["has_booted"]

    def _after_fork(self) -> None:
        """A child that is forked before ttnn has booted its chip gets one of its own, and records its own ops."""
        if not self._can_fork:
            return
        self.host.use_new_chip()
        builds = str(own_folder(Path(self._variables["TT_METAL_CACHE"]).parent))
        os.environ["TT_METAL_CACHE"] = self._variables["TT_METAL_CACHE"] = builds
        self._set_hook()
        if self._originals:
            self._unwrap()
            self._originals = wrap(self.host.ttnn, self.host)
        self.library.tilescope_catch_crashes(None)
        self._in_child.enter_context(crashes.reporting(self.library, self.host, current(), lambda crash: os._exit(1)))

    def _let_go(self) -> None:
        """ttnn goes on using the chip after Python has ended."""
        self.library.tilescope_set_hook(None, b"")
        self.host.python_kernels.forget()
        self._unwrap()
        vars(self.host).clear()
        shutdown.hasten(self.library)

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        """The script imports ttnn when it likes, and may set ttnn's variables first."""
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
            os.environ.update(self._variables)
            with _quiet_import():
                execute(module)
            self._originals = wrap(module, self.host)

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
