"""Our side of the stand-in simulator. ttnn boots one chip in a process, so a process has one Driver."""

import atexit
import ctypes
import os
from collections.abc import Callable
from functools import cached_property

import numpy as np

from engine.hardware.chips import Chip
from engine.installed import installation, mailbox
from engine.installed.decoding import Decoder
from engine.installed.installation import Installation
from engine.installed.wiring import Wiring
from engine.machine.compiled.interface import Board

_BANK_ENTRY_BYTES = 8  # A coordinate for each NoC, and an offset.
_SIGNAL_BYTE, _DONE = 3, 0  # In the go message.
_QUIET = {"TT_LOGGER_LEVEL": "fatal", "TT_METAL_LOGGER_LEVEL": "fatal", "TT_METAL_DISABLE_BACKTRACE": "1"}


class Driver:
    def __init__(self, ttnn: Installation, chip: Chip) -> None:
        self.installation, self.chip = ttnn, chip
        space = installation.workspace(ttnn, chip)
        self._mailbox = mailbox.read(ttnn, chip, space)
        self.wiring = Wiring(ttnn, chip, self._mailbox)
        self.decoder = Decoder(self.wiring, self._mailbox, space.parent / "root", ttnn.root)
        self._variables = installation.environment(space, chip)
        self._variables["TILESCOPE_DEVICE"] = f"/proc/{os.getpid()}/fd/{self.wiring.file}"
        # It is given the host's writes since the last call, and then the nodes that the host has started, if any.
        self.listener: Callable[[np.ndarray, list[int]], None] = lambda writes, nodes: None
        self._error: BaseException | None = None
        self._library = ctypes.CDLL(self._variables["TT_METAL_SIMULATOR"])
        self._hook = ctypes.CFUNCTYPE(None)(self.serve)
        self._library.tilescope_set_hook(self._hook)
        # ttnn goes on using the chip after Python has ended.
        atexit.register(self._library.tilescope_set_hook, None)

    def set_environment(self) -> None:
        os.environ.update(_QUIET | dict(os.environ) | self._variables)

    @cached_property
    def board(self) -> Board:
        """It is known once the host has booted the chip."""
        chip, wiring = self.chip, self.wiring
        table = wiring.shared["bank_table"][: (chip.dram_banks + len(chip.cores)) * _BANK_ENTRY_BYTES].tobytes()
        return Board(chip, self.installation.root, wiring.memory, wiring.marks, wiring.kernel_endpoints, table)

    def serve(self) -> None:
        """Deal with all that the host has done. No exception may unwind through ttnn, so one is kept for later."""
        shared = self.wiring.shared
        if not shared["write_count"] and not shared["started_count"]:
            return
        writes = shared["writes"][: shared["write_count"]].copy()
        nodes = shared["started"][: shared["started_count"]].tolist()
        shared["write_count"] = shared["started_count"] = 0
        try:
            # After an error, the rest of the op would only run on damaged data.
            self.listener(writes, [] if self._error else nodes)
        except BaseException as error:
            self._error = self._error or error
        finally:
            for node in nodes:
                self.wiring.mapping[self.wiring.offsets[node] + self._mailbox.go_address + _SIGNAL_BYTE] = _DONE

    def finish(self) -> None:
        """The host does not wait for an op's last launch, so this runs it. It raises what any launch raised."""
        self.serve()
        error, self._error = self._error, None
        if error is not None:
            raise error
