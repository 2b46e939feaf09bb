"""Launches whose actions and work are written by hand, so that the time model is tested with no compiler."""

from dataclasses import replace

import numpy as np

from engine.events import tables, work
from engine.events.code import Scope, Site
from engine.events.log import Core, Events, Thread
from engine.events.states import CircularBuffer
from engine.events.tables import NONE, Act
from engine.hardware.addresses import noc_address
from engine.hardware.chips import WORMHOLE
from engine.hardware.cores import CoreCoord
from engine.hardware.formats import DataType
from engine.placement.allocator import Line
from engine.recording.launches import Launch
from engine.recording.model import Op, Recording
from engine.timing.estimates import Account

_ROLES = {"reader": "reader", "writer": "writer"}
_WORK_SITE = len(Act)


class Written:
    """Each method adds calls, in the order in which they ran. Each kind of act has a line of its own."""

    def __init__(self, chip=WORMHOLE, chips=1, pages=2):
        self.chip, self.events = replace(chip, count=chips), Events(word_bits=32)
        self._cb = CircularBuffer(0, "", DataType.BFLOAT16, 2048, pages * 2048, chip.l1_base)
        self._calls, self._actions, self._work = [], [], []

    def thread(self, label, x=0, y=0, chip=0):
        core, role = CoreCoord(x, y).on_chip(chip), _ROLES.get(label, "compute")
        self.events.cores.setdefault(core, Core({0: self._cb}, 8))
        part = label if role == "compute" else ""
        self.events.threads.append(
            Thread(core, role, role, Line("/k/k.cpp", 1), part=part, by_user=True, finished=True)
        )
        return len(self.events.threads) - 1

    def l1(self, x, y=0, offset=0x20000, chip=0):
        return noc_address(self.chip.node_of[CoreCoord(x, y).on_chip(chip)], offset)

    def dram(self, bank, offset=0x200000):
        return noc_address(self.chip.dram_nodes[bank], offset)

    def do(self, thread, kind, amount, site=_WORK_SITE):
        self._calls.append((thread, site, 0, 0))
        self._work.append((len(self._calls) - 1, len(self._actions), amount, kind))

    def act(self, thread, act, source=0, targets=(0,), size=0, value=0, cycles=1, transaction=NONE):
        self.do(thread, work.DELAY, cycles, act)
        for target in targets:
            self._actions.append((act, 0, transaction, 0, len(self._calls) - 1, size, source, target, value))

    def recording(self):
        events, names = self.events, [*(act.name.lower() for act in Act), "work"]
        events.sites = [Site(name, Line("/k/k.cpp", number)) for number, name in enumerate(names, 1)]
        events.scopes, events.frames = (
            [Scope("kernel_main", Line("/k/k.cpp", 1))],
            np.array([(NONE, 0, 0)], tables.FRAME),
        )
        events.calls, events.steps = np.array(self._calls, tables.CALL), len(self._calls)
        events.actions, events.work = np.array(self._actions, tables.ACTION), np.array(self._work, tables.WORK)
        launch = Launch("generic_op", 0, 0, steps=events.steps, by_user=True)
        launch.events = events
        op = Op(0, "generic_op", Line("/k/run.py", 1), launches=[launch], last_step=events.steps)
        sources = {"/k/run.py": "ttnn.generic_op(tensors, program)\n", "/k/k.cpp": "".join(f"{n}();\n" for n in names)}
        return Recording(self.chip, "run.py", ttnn="0.81.1", has_unlisted_tensors=True, ops=[op], sources=sources)

    def account(self):
        return Account(self.chip, self.recording().ops[0].launches[0])


def pipeline(rounds=4, cycles=2000, pages=2):
    """A reader feeds a thread that takes `cycles` of the SFPU for each page."""
    run = Written(pages=pages)
    reader, unpack = run.thread("reader"), run.thread("unpack")
    for page in range(rounds):
        run.act(reader, Act.RESERVE, value=1)
        run.act(reader, Act.READ, run.dram(page % 12, 2048 * page), [run.l1(0)], 2048)
        run.act(reader, Act.READ_BARRIER)
        run.act(reader, Act.PUSH, value=1)
        run.act(unpack, Act.WAIT, value=1)
        run.do(unpack, work.VECTOR_INSTRUCTIONS, cycles)
        run.act(unpack, Act.POP, value=1)
    return run
