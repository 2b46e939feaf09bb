"""Runs a program of C++ kernels: each processor's binary, instruction by instruction."""

from collections.abc import Sequence

from engine import limits
from engine.events.log import Events
from engine.machine.compiled import faults, plan, state, tabulating
from engine.machine.compiled.binaries import Binaries, DoesNotCompile, Progress
from engine.machine.compiled.detail import EventsWithDetail, Rerunner
from engine.machine.compiled.hardware import Hardware
from engine.machine.compiled.interface import Board, KnownBytes, Outcome
from engine.machine.compiled.printing import Printer
from engine.program import CppSource, Layout, Program


class Machine:
    def __init__(self, board: Board) -> None:
        self._board, self._binaries = board, Binaries(board)
        self._hardware, self._rerunner = Hardware(board), Rerunner(board)

    def run(
        self, program: Program, layout: Layout, seed: int | None, progress: Progress, known: Sequence[KnownBytes] = ()
    ) -> Outcome:
        """A seed chooses another order for the threads to run in."""
        sources = {kernel: kernel.code for kernel in program.kernels if isinstance(kernel.code, CppSource)}
        try:
            images = self._binaries.of(list(sources.values()), progress)
        except DoesNotCompile as failure:
            return Outcome(Events(), faults.of_compiler(failure, self._board.root))
        hardware, chip, events = self._hardware, self._board.chip, EventsWithDetail()
        planned = plan.make(
            events, chip, program, layout, {kernel: images[sources[kernel]] for kernel in sources}, seed
        )
        planned.known = known
        start, printer = hardware.lasting_state(planned.cores), Printer(events.threads, hardware)
        try:
            for _ in hardware.run(planned):
                printer.show()
                progress()
        finally:
            printer.show(to_the_end=True)
        tabulating.fill(events, hardware, planned.images)
        events.leave_changes_for_later()
        is_whole = sum(map(hardware.table_size, range(state.FIRST_READS, state.TABLE_COUNT))) < 2 * limits.LAUNCH_BYTES
        if is_whole:
            events.leave_detail_to(self._rerunner, planned, start, hardware.first_reads())
        fault = faults.of_launch(events, hardware, chip, planned.images)
        return Outcome(events, fault, is_whole, bool(hardware.world["has_calculated"]))
