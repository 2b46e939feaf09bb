"""A recording of C++ kernels whose events are written by hand, so that no compiler is needed."""

import numpy as np

from engine.events import tables
from engine.events.code import Form, Parameter, Scope, Site, Variable
from engine.events.log import Core, Events, Thread
from engine.events.states import CircularBuffer
from engine.events.tables import NONE, Act
from engine.hardware.chips import WORMHOLE
from engine.hardware.cores import CoreCoord
from engine.hardware.formats import DataType
from engine.placement.allocator import Line
from engine.recording.launches import Launch
from engine.recording.model import Op, Recording
from engine.recording.script import ScriptFrame

READER = """void send(uint32_t tile) {
    cb_reserve_back(0, 1);
    cb_push_back(0, 1);
}
void kernel_main() {
    uint32_t total = 0;
    for (uint32_t i = 0; i < 3; ++i) {
        // One tile a round.
        send(10 + i);
        total += i;
    }
}
"""
COMPUTE = "void kernel_main() {\n    cb_wait_front(0, 1);\n    cb_pop_front(0, 1);\n}\n"
SCRIPT = "def layer():\n    ttnn.generic_op(tensors, program)\nlayer()\n"
_MAIN_BASE, _SEND_BASE = 0xFFB01000, 0xFFB00F00
_TOTAL, _I, _TILE = (Variable(name, Form.UNSIGNED, at) for name, at in (("total", -4), ("i", -8), ("tile", -4)))
_ACTS = {"cb_reserve_back": Act.RESERVE, "cb_push_back": Act.PUSH, "cb_wait_front": Act.WAIT, "cb_pop_front": Act.POP}


class _Writer:
    def __init__(self):
        self.places, self.calls, self.frames, self.actions, self.locals = {}, [], [], [], []

    def frame(self, name, function, line, variables, parent, base):
        parameters = (Parameter("cb", Form.CB), Parameter("pages", Form.UNSIGNED)) if name else ()
        place = Site(name, line, parameters), Scope(function, line, variables)
        self.frames.append((parent, self.places.setdefault(place, len(self.places)), base))
        return len(self.frames) - 1

    def step(self, thread, name, function, line, variables=(), parent=NONE, base=_MAIN_BASE, **values):
        row, call = self.frame(name, function, line, variables, parent, base), len(self.calls)
        self.calls.append((thread, self.frames[row][1], row, 0))
        self.locals += [(call, base + one.offset, values[one.name]) for one in variables if one.name in values]
        if name:
            self.actions.append((_ACTS[name], 0, NONE, 0, call, 0, 0, 0, 1))


def cpp_recording():
    """On each of two cores, the reader's steps are at lines 6, then 7, 9, 2, 3 and 10 three times over."""
    cb = CircularBuffer(0, "", DataType.BFLOAT16, 2048, 2048, WORMHOLE.l1_base)
    events, writer = Events(word_bits=32), _Writer()
    for core in (CoreCoord(0, 0), CoreCoord(1, 0)):
        reader, events.cores[core] = len(events.threads), Core({0: cb}, 8)
        own = [("reader", ""), ("compute", "unpack"), ("compute", "math"), ("compute", "pack"), ("writer", "")]
        for role, part in own:
            home = Line("/k/reader.cpp", 5) if role == "reader" else Line("/k/compute.cpp", 1)
            events.threads.append(Thread(core, role, role, home, part=part, by_user=True, finished=True))
        main, at = (_TOTAL, _I), lambda number: Line("/k/reader.cpp", number)
        writer.step(reader, "", "kernel_main", at(6), main[:1], total=0)
        for i in range(3):
            writer.step(reader, "", "kernel_main", at(7), main, i=i)
            writer.step(reader, "", "kernel_main", at(9), main)
            caller = writer.frame("", "kernel_main", at(9), main, NONE, _MAIN_BASE)
            writer.step(reader, "cb_reserve_back", "send", at(2), (_TILE,), caller, _SEND_BASE, tile=10 + i)
            writer.step(reader, "cb_push_back", "send", at(3), (_TILE,), caller, _SEND_BASE)
            writer.step(reader + 1, "cb_wait_front", "kernel_main", Line("/k/compute.cpp", 2))
            writer.step(reader + 1, "cb_pop_front", "kernel_main", Line("/k/compute.cpp", 3))
            writer.step(reader, "", "kernel_main", at(10), main, total=sum(range(i + 1)))
    events.sites, events.scopes = map(list, zip(*writer.places, strict=True))
    events.steps, events.words = len(writer.calls), np.array([0, 1])
    events.calls, events.frames = np.array(writer.calls, tables.CALL), np.array(writer.frames, tables.FRAME)
    events.actions, events.locals = np.array(writer.actions, tables.ACTION), np.array(writer.locals, tables.LOCAL)
    launch = Launch("generic_op", 0, 0, steps=events.steps, by_user=True, checked=True)
    launch.events = events
    stack = ScriptFrame("layer", Line("/k/run.py", 2), 0), ScriptFrame("", Line("/k/run.py", 3), 0)
    op = Op(0, "generic_op", stack[0].line, launches=[launch], last_step=events.steps, stack=stack)
    sources = {"/k/run.py": SCRIPT, "/k/reader.cpp": READER, "/k/compute.cpp": COMPUTE}
    return Recording(WORMHOLE, "run.py", ttnn="0.81.1", has_unlisted_tensors=True, ops=[op], sources=sources)
