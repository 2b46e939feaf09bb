"""What a script leaves to happen after its last line: threads, child processes and atexit functions.

Python sees to them as it shuts down, which would be after the run has been reported.
"""

import atexit
import functools
import gc
import multiprocessing
import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from multiprocessing.process import BaseProcess
from typing import Any

from engine.runtime.op_lock import OWN_THREAD, op_lock
from engine.runtime.session import current
from engine.sources import is_library_file
from workbench.process.replacing import replaced

_SECONDS_TO_TERMINATE = 1.0


def report_uncaught(error: BaseException) -> None:
    with op_lock:
        current().report_uncaught(error)


@contextmanager
def reporting_uncaught() -> Iterator[None]:
    """A refusal that ends a thread or a process is a finding. The script or pytest may have any excepthook."""

    def reporting(bootstrap: Callable[..., Any]) -> Callable[..., Any]:
        def begin(task: Any, *args: Any, **kwargs: Any) -> Any:
            run = task.run

            def run_and_report() -> None:
                try:
                    run()
                except Exception as error:
                    report_uncaught(error)
                    raise
                finally:
                    del task.run

            task.run = run_and_report
            return bootstrap(task, *args, **kwargs)

        return begin

    kinds: tuple[Any, Any] = (threading.Thread, BaseProcess)
    with (
        replaced(kinds[0], _bootstrap=reporting(kinds[0]._bootstrap)),
        replaced(kinds[1], _bootstrap=reporting(kinds[1]._bootstrap)),
    ):
        yield


class Leftovers:
    """Make it before the script starts."""

    def __init__(self) -> None:
        self.overlook_the_running()
        self._at_exit: list[functools.partial[object]] = []
        self._process, self._ended = os.getpid(), threading.Event()

    def overlook_the_running(self) -> None:
        """The threads and processes that there are now are not the script's."""
        self._earlier = {*threading.enumerate(), *multiprocessing.active_children()}

    @contextmanager
    def watching(self) -> Iterator[None]:
        register, unregister = atexit.register, atexit.unregister

        def register_ours(function: Callable[..., object], /, *args: Any, **kwargs: Any) -> object:
            if not _is_the_users(sys._getframe(1)):
                return register(function, *args, **kwargs)
            self._at_exit.append(functools.partial(function, *args, **kwargs))
            return function

        def unregister_ours(function: Callable[..., object]) -> None:
            self._at_exit[:] = [call for call in self._at_exit if call.func != function]
            unregister(function)

        def join(timeout: float | None = None) -> None:
            self._ended.wait(timeout)

        with (
            reporting_uncaught(),
            replaced(atexit, register=register_ours, unregister=unregister_ours),
            # A thread may be waiting for the script's own to end.
            replaced(threading.current_thread(), join=join, is_alive=lambda: not self._ended.is_set()),
        ):
            yield

    def wait(self) -> None:
        """In the order in which Python does."""
        self._ended.set()
        if self._awaited_threads():
            _shut_down_executors()
        while threads := self._awaited_threads():
            threads[0].join()
        self.run_exit_functions()
        for process in self._processes():
            if not process.daemon:
                process.join()

    def run_exit_functions(self) -> None:
        while self._at_exit:
            try:
                self._at_exit.pop()()
            except SystemExit:
                pass
            except Exception as error:
                traceback.print_exception(type(error), error, error.__traceback__.tb_next)  # type: ignore[union-attr]
                report_uncaught(error)

    def dismiss(self) -> None:
        """Nothing that is still running may add to the recording from here on."""
        for thread in self._threads():
            op_lock.dismiss(thread, SystemExit("the run had ended"))
        with op_lock:
            pass
        if pools := sys.modules.get("multiprocessing.pool"):
            # A pool would replace its workers, and then wait at exit for a lock that one of them held.
            for pool in _instances(pools.Pool) if self._processes() else ():
                pool.terminate()
        for process in self._processes():
            process.terminate()
            process.join(_SECONDS_TO_TERMINATE)

    def _threads(self) -> list[threading.Thread]:
        others = (thread for thread in threading.enumerate() if thread is not threading.current_thread())
        return [thread for thread in others if thread not in self._earlier and thread.name != OWN_THREAD]

    def _awaited_threads(self) -> list[threading.Thread]:
        return [thread for thread in self._threads() if not thread.daemon and thread.is_alive()]

    def _processes(self) -> list[BaseProcess]:
        """A manager is left out, since it lives until multiprocessing itself shuts it down."""
        running = multiprocessing.active_children() if os.getpid() == self._process else []
        return [process for process in running if process not in self._earlier and "Manager-" not in process.name]


def _is_the_users(frame: Any) -> bool:
    """A library's atexit functions take the library apart, so they are left for the real exit."""
    file, package = frame.f_code.co_filename, str(frame.f_globals.get("__name__")).partition(".")[0]
    is_library = is_library_file(file) or package in ("ttnn", "workbench")
    return package == "__main__" or not is_library


def _instances(kind: type) -> list[Any]:
    """Those made before the script are frozen, and so are not listed."""
    return [one for one in gc.get_objects() if kind in type(one).__mro__]


def _shut_down_executors() -> None:
    """Their idle workers would never end. Work that they have been given is still done."""
    # No op is running, so none of them is tilescope's own.
    with op_lock:
        executors = _instances(Executor)
    for executor in executors:
        executor.shutdown()
