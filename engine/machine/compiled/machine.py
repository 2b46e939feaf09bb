"""Runs programs of C++ kernels: each processor's binary, instruction by instruction."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.events.log import Events
from engine.events.tables import NONE, Act
from engine.hardware.formats import FORMATS, DataType
from engine.machine.compiled import faults, plan, state, tabulating
from engine.machine.compiled.binaries import Binaries, DoesNotCompile
from engine.machine.compiled.board import Board
from engine.machine.compiled.card.inspector import Inspector
from engine.machine.compiled.detail import EventsWithDetail, Rerunner
from engine.machine.compiled.hardware import Hardware
from engine.machine.compiled.printing import Printer
from engine.machine.interface import ChipState, Conditions, Outcome
from engine.program import CppSource, Program
from engine.recording.source_text import read_source

# A launch that goes astray after one of these findings has that for its cause.
_LEAD_ASTRAY = ("uninitialized-read", "out-of-bounds", "stale-config")
_ASTRAY = (
    state.WILD_ADDRESS,
    state.WILD_JUMP,
    state.BEYOND_MEMORY,
    state.UNKNOWN_NODE,
    state.UNMODELLED_REGISTER,
    state.ENDLESS,
    state.STRAY_PACKET,
)


class CompiledMachine:
    def __init__(self, board: Board) -> None:
        self._board, self._binaries = board, Binaries(board)
        self._hardware, self._rerunner = Hardware(board), Rerunner(board)
        self._inspector = Inspector(board)

    def run(self, programs: Sequence[Program], chips: Sequence[ChipState], conditions: Conditions) -> Outcome:
        codes = (kernel.code for program in programs for kernel in program.kernels)
        sources = list(dict.fromkeys(code for code in codes if isinstance(code, CppSource)))
        files = [str(source.file) for source in sources]
        try:
            images = self._binaries.of(sources, conditions.progress)
        except DoesNotCompile as failure:
            refusal = faults.of_compiler(failure, self._board.root)
            texts = {file: read_source(file) for file in (refusal.line.file, *files)}
            return Outcome(0, Events(), False, halt=refusal, texts=texts)
        hardware, chip, events = self._hardware, chips[0].chip, EventsWithDetail(word_bits=32)
        planned = plan.make(events, chip, programs, images, conditions.schedule)
        planned.known = [known for given in chips for known in given.known]
        if self._board.fabric is not None:
            planned.fabric, planned.headers = self._board.fabric, plan.headers_of(sources[0])
        hardware.world["timed"] = conditions.timed
        start, printer = hardware.lasting_state(planned.cores), Printer(events.threads, hardware)
        try:
            for _ in hardware.run(planned):
                printer.show()
                conditions.progress()
        finally:
            printer.show(to_the_end=True)
        tabulating.fill(events, hardware, planned.images)
        events.leave_changes_for_later()
        is_whole = sum(map(hardware.table_size, range(state.FIRST_READS, state.WORK))) < 2 * hardware.most_bytes
        if is_whole:
            events.leave_detail_to(self._rerunner, planned, start, hardware.first_reads())
        if conditions.timed:
            events.work = tabulating.work_of(hardware)
        halt = faults.of_launch(events, hardware, chip, planned.images)
        found = self._inspector.faults(events, hardware, planned.images, images, is_whole)
        causes = [fault for fault in found if fault.is_error and fault.kind in _LEAD_ASTRAY]
        if halt and causes and hardware.world["fault"] in _ASTRAY:
            found.remove(causes[0])
            halt = replace(causes[0], what=f"{causes[0].what} Then the launch stops: {halt.what}")
        return Outcome(
            events.steps,
            events,
            all(thread.finished for thread in events.threads),
            faults=found,
            halt=halt,
            files=files,
            texts={file: text for own in images.values() for image in own for file, text in image.texts.items()},
            is_whole=is_whole,
            used_matrix_unit=bool(hardware.world["used_matrix_unit"]),
            packed_formats=_packed_formats(events),
        )

    def undo(self, outcome: Outcome) -> bool:
        """If the last launch only hangs, this puts back all that it has read, so that it can be run with others."""
        events = outcome.events
        if outcome.has_finished or outcome.halt or not outcome.is_whole or not isinstance(events, EventsWithDetail):
            return False
        events.restore(self._hardware)
        return True


def _packed_formats(events: Events) -> list[DataType]:
    numbers = events.actions["value"][events.actions["act"] == Act.PACK]
    return [FORMATS[number] for number in np.flatnonzero(np.bincount(numbers[numbers != NONE]))]
