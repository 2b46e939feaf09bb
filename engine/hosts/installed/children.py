"""Hosts in other processes: the script's children, and C++ programs. Each gets a chip of its own.

Their ops and tensors are out of sight, so each launch is recorded as an op.
"""

import os
import socket
import struct
import sys
import threading
import traceback
import uuid
from collections.abc import Callable
from contextlib import suppress

from engine.errors import facts_of
from engine.hosts.installed.boot.driver import SERVE, STARTING, Driver
from engine.hosts.installed.child_host import MESSAGE, ChildHost
from engine.placement.allocator import Line
from engine.runtime.op_lock import OWN_THREAD, op_lock
from engine.runtime.session import current
from engine.sources import is_library_file

_CREDENTIALS = struct.Struct("3i")  # A process, a user and a group.


class Children:
    """It listens on a Unix socket with an abstract name, so it opens no port and leaves no file."""

    def __init__(self, new_driver: Callable[[], Driver]) -> None:
        self._new_driver = new_driver
        self.address = f"tilescope-{uuid.uuid4().hex}"
        self._script_thread = threading.get_ident()
        self._served: list[tuple[socket.socket, threading.Thread]] = []
        self._server = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._server.bind(f"\0{self.address}")
        self._server.listen()
        threading.Thread(target=self._accept, name=OWN_THREAD, daemon=True).start()

    def finish(self) -> None:
        """Record what they have done. One that is still running loses its chip."""
        while self._served:
            connection, thread = self._served.pop()
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RD)
            thread.join()

    def _accept(self) -> None:
        while True:
            connection, _ = self._server.accept()
            _, user, _ = _CREDENTIALS.unpack(connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
            if user != os.getuid():
                connection.close()
                continue
            thread = threading.Thread(target=self._serve, args=(connection,), name=OWN_THREAD, daemon=True)
            self._served.append((connection, thread))
            thread.start()

    def _serve(self, connection: socket.socket) -> None:
        """Closing the connection without an answer stops the child."""
        with connection, suppress(ConnectionError):
            driver = self._new_driver()
            host = ChildHost(driver)
            connection.send(driver.path.encode())
            try:
                while (message := connection.recv(MESSAGE.size)) and self._answer(host, *MESSAGE.unpack(message)):
                    connection.send(b"\0")
                if not message:
                    self._answer(host, SERVE, is_last=True)
            finally:
                driver.mapping.discard()

    def _answer(self, host: ChildHost, reason: int, *values: int, is_last: bool = False) -> bool:
        if reason == STARTING:
            return True
        with op_lock:
            session = current()
            try:
                host.answer(session, session.outer_line or self._waiting_line(), reason, *values)
                if is_last:
                    host.record(session)
            except Exception as error:
                if not facts_of(error).reported:
                    if facts_of(error).kind is None:
                        traceback.print_exc()
                    session.report_uncaught(error)
                return False
        return True

    def _waiting_line(self) -> Line:
        frames = list(traceback.walk_stack(sys._current_frames()[self._script_thread]))
        lines = [Line(frame.f_code.co_filename, number) for frame, number in frames]
        own = (one for one in lines if not is_library_file(one.file))
        line = next(own, lines[0])
        current().keep_source(line.file)
        return line
