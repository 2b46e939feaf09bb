"""Runs all of these checks on a launch."""

from dataclasses import replace

from engine.events.log import Events
from engine.machine.compiled import rows, state, tabulating
from engine.machine.compiled.board import Board
from engine.machine.compiled.card import hazards, language, sizes, undefined
from engine.machine.compiled.card.binary import Binary
from engine.machine.compiled.card.inits import Inits
from engine.machine.compiled.card.run import Run
from engine.machine.compiled.hardware import Hardware
from engine.machine.compiled.image import Image
from engine.machine.interface import Fault
from engine.placement.allocator import Line
from engine.program import CppSource


class Inspector:
    def __init__(self, board: Board) -> None:
        self._board = board
        self._built: dict[Image, tuple[Binary, list[Fault]]] = {}

    def faults(
        self,
        events: Events,
        hardware: Hardware,
        thread_images: list[Image],
        images: dict[CppSource, list[Image]],
        has_detail: bool,
    ) -> list[Fault]:
        """One for each line at most. There are none for ttnn's own kernels."""
        own = [source for source in images if source.by_user]
        if not own:
            return []
        sites, remarks = hardware.table(state.SITES, rows.SITE).copy(), tabulating.remarks_of(hardware)
        is_blackhole = bool(hardware.world["blackhole"])
        run = Run(events, thread_images, sites, remarks, self._board.root, is_blackhole, has_detail)
        # The kernels' code follows the semaphores.
        bases = hardware.cores["semaphore_base"]
        room, found = int(hardware.world["l1_base"] - min(bases[bases > 0], default=0)), list[Fault]()
        for source in own:
            built = [self._inspected(source, number, image, room) for number, image in enumerate(images[source])]
            binaries = [binary for binary, _ in built]
            found += [replace(fault, call=0 if events.steps else None) for _, faults in built for fault in faults]
            found += undefined.unset_locals(run, binaries)
            for binary in binaries:
                found += [*undefined.plain_polls(run, binary), *undefined.aliasing(run, binary)]
        found += hazards.faults(run)
        if any(thread.by_user and thread.role == "compute" for thread in events.threads):
            found += Inits(run).faults()
        firsts: dict[Line, Fault] = {}
        for fault in sorted(found, key=lambda fault: not fault.is_error):
            firsts.setdefault(fault.line, fault)
        return list(firsts.values())

    def _inspected(self, source: CppSource, number: int, image: Image, room: int) -> tuple[Binary, list[Fault]]:
        if image not in self._built:
            binary = Binary(source, source.builds[number], image, self._board.root)
            self._built[image] = binary, [*language.faults(binary), *sizes.faults(binary, self._board.chip.name, room)]
        return self._built[image]
