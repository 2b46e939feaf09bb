"""The events of one launch, which may span programs and chips, and the questions that every reader asks of them."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from engine.effects.effect import Rule
from engine.events import tables
from engine.events.code import Argument, Call, Form, InnerValue, Scope, Site
from engine.events.states import CircularBuffer, DstState
from engine.events.tables import NONE
from engine.hardware.cores import CoreCoord
from engine.placement.allocator import Line

UNPACK, MATH, PACK = COMPUTE_PARTS = ("unpack", "math", "pack")
_BYTES_A_THREAD = 600


class Results(Protocol):
    """A run of bytes: an array, or a part of a file that is read a slice at a time."""

    def __len__(self) -> int: ...

    def __getitem__(self, part: slice, /) -> np.ndarray: ...


@dataclass(eq=False, slots=True)
class Thread:
    """One kernel on one core. A compute kernel may be three threads, one for each part."""

    core: CoreCoord  # It has its chip's number.
    role: str  # "reader", "compute" or "writer"
    name: str
    home: Line
    runtime_args: Sequence[int] = ()
    constants: Mapping[str, str] = field(default_factory=dict)
    part: str = ""
    by_user: bool = False  # Its source is the user's own, and not a library's.
    finished: bool = False
    unfinished_call: int = NONE  # The row of the call that it never came back from.
    program: int = 0  # Its position among the programs that were launched at once.
    # A library's kernel that moves CB pointers by hand and reads more than it uses. Only harm counts against it.
    held_to_harm: bool = False
    uses_firmware_memory: bool = False  # Its API keeps data of its own below the base of L1.
    is_mux: bool = False  # It passes other kernels' packets on, and keeps them in L1 that nobody has allocated.

    @property
    def label(self) -> str:
        """What tells it from the other threads of its core."""
        return self.part or self.role

    @property
    def noun(self) -> str:
        if self.role != "compute":
            return self.role
        return f"compute kernel's {self.part} thread" if self.part else "compute kernel"


@dataclass(eq=False)
class Core:
    """What the program gave one core."""

    cbs: Mapping[int, CircularBuffer]
    dst_capacity: int = 0
    semaphores: Mapping[int, int] = field(default_factory=dict)  # The L1 address of each that was declared.
    dst_bits: int = 0  # The width of a value in DST; 0 if that was not recorded.


@dataclass(eq=False)
class Events:
    """Call n is the launch's step n + 1. A machine may give sequences that work out their entries when asked."""

    steps: int = 0
    cores: dict[CoreCoord, Core] = field(default_factory=dict)
    threads: list[Thread] = field(default_factory=list)
    sites: Sequence[Site] = ()
    calls: np.ndarray = field(default_factory=partial(tables.empty, tables.CALL))
    words: np.ndarray = field(default_factory=partial(np.zeros, 0, np.int64))
    word_bits: int = 64  # A signed word has its sign in the highest of them.
    actions: np.ndarray = field(default_factory=partial(tables.empty, tables.ACTION))
    # The keys and values that the CHANGE table numbers. A setting is shown as its text, and is off when that is empty.
    keys: Sequence[str] = ()
    values: Sequence[DstState | str] = ()
    changes: np.ndarray = field(default_factory=partial(tables.empty, tables.CHANGE))
    rules: Sequence[Rule] = ()
    writes: np.ndarray = field(default_factory=partial(tables.empty, tables.WRITE))
    sources: np.ndarray = field(default_factory=partial(tables.empty, tables.SOURCE))
    results: Results = field(default_factory=partial(np.zeros, 0, np.uint8))
    links: np.ndarray = field(default_factory=partial(tables.empty, tables.LINK))
    scopes: Sequence[Scope] = ()
    frames: np.ndarray = field(default_factory=partial(tables.empty, tables.FRAME))
    locals: np.ndarray = field(default_factory=partial(tables.empty, tables.LOCAL))
    work: np.ndarray = field(default_factory=partial(tables.empty, tables.WORK))
    indices: np.ndarray = field(default_factory=partial(tables.empty, tables.INDEX))

    def inside(self, call: int, place: int) -> list[InnerValue] | None:
        """How a call's vector code made the element at a place in DST. None unless the launch can be run again."""
        return None

    def run_again(self, store: Callable[[np.ndarray], object]) -> dict[str, np.ndarray]:
        """If a second run makes some tables, this gives them and keeps none. The results are only lent, to `store`."""
        return {}

    @property
    def nbytes(self) -> int:
        """About how much memory they hold."""
        arrays = (value for value in vars(self).values() if isinstance(value, np.ndarray))
        return sum(array.nbytes for array in arrays) + _BYTES_A_THREAD * len(self.threads)

    def thread_of(self, call: int) -> Thread:
        return self.threads[self.calls["thread"][call]]

    def site_of(self, call: int) -> Site:
        return self.sites[int(self.calls["site"][call])]

    def call(self, number: int) -> Call:
        site, position = self.site_of(number), int(self.calls["words"][number])
        arguments, lower_half = [], None
        for name, form, text in site.parameters:
            if form is Form.TEXT:
                arguments.append(Argument(name, form, text, text))
                continue
            words = self.words[position : position + site.words_each].tolist()
            position += site.words_each
            if lower_half is not None:
                words = [words[0] << 32 | lower_half]
            elif form is Form.SIGNED:
                sign = 1 << self.word_bits - 1
                words = [(word + sign) % (2 * sign) - sign for word in words]
            lower_half = words[0] if form is Form.WIDE else None
            if form not in (Form.UNUSED, Form.WIDE):
                arguments.append(Argument(name, form, words[0], words[-1]))
        return Call(site.name, site.line, tuple(arguments), site.rounds)

    @cached_property
    def threads_on(self) -> dict[CoreCoord, list[int]]:
        found: dict[CoreCoord, list[int]] = {core: [] for core in self.cores}
        for number, thread in enumerate(self.threads):
            found[thread.core].append(number)
        return found

    @cached_property
    def calls_by_thread(self) -> list[np.ndarray]:
        """The calls that each thread ended, in order."""
        return _grouped(self.calls["thread"][: self.steps], len(self.threads))

    @cached_property
    def actions_by_thread(self) -> list[np.ndarray]:
        """The row numbers of each thread's actions, in order."""
        return _grouped(self.calls["thread"][self.actions["call"]], len(self.threads))

    @cached_property
    def locals_by_thread(self) -> list[np.ndarray]:
        """The row numbers of each thread's changes to its own memory, in order."""
        return _grouped(self.calls["thread"][self.locals["call"]], len(self.threads))

    def actions_of(self, call: int) -> np.ndarray:
        """The row numbers of one call's actions."""
        rows, calls = self.actions_by_thread[self.calls["thread"][call]], self.actions["call"]
        return rows[bisect_left(rows, call, key=calls.item) : bisect_right(rows, call, key=calls.item)]

    def actions_on(self, core: CoreCoord) -> np.ndarray:
        """The row numbers of the actions of a core's threads, in order."""
        rows = [self.actions_by_thread[thread] for thread in self.threads_on.get(core, ())]
        return np.sort(np.concatenate([np.zeros(0, np.int64), *rows]))


def _grouped(owners: np.ndarray, count: int) -> list[np.ndarray]:
    """For each owner, the positions at which it stands."""
    # numpy sorts 16-bit keys by radix, which is several times faster.
    order = np.argsort(owners.astype(np.uint16), kind="stable")
    return np.split(order, np.bincount(owners, minlength=count).cumsum()[:-1]) if count else []
