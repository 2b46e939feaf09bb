"""The first kernel calls in which two runs of an op differ, on any core of any chip."""

from collections.abc import Iterator
from itertools import zip_longest

import numpy as np

from engine.events.code import Form, Site
from engine.events.log import Events
from engine.explain.call_text import call_text
from engine.explain.moments import THREAD_ORDER
from engine.hardware.chips import Chip
from engine.hardware.cores import CoreCoord
from engine.recording.launches import Launch
from engine.recording.model import Op, Recording

Place = tuple[CoreCoord, str]  # A core, and the label of a thread on it.
_MIXER = np.int64(0x5851F42D4C957F2D)
_NO_CALLS = np.zeros(0, np.int64)


class _Side:
    """One run's launch. A step that only runs a line of source is no call."""

    def __init__(self, chip: Chip, launch: Launch) -> None:
        self._chip, self._launch, self._events = chip, launch, launch.events
        self.digests, is_named = _digests(self._events)
        self.calls: dict[Place, np.ndarray] = {}
        for thread, own in zip(self._events.threads, self._events.calls_by_thread, strict=True):
            place = thread.core, thread.label
            self.calls[place] = np.append(self.calls.get(place, _NO_CALLS), own[is_named[own]])

    def call_at(self, place: Place, position: int) -> int:
        """Past a thread's last call, it is the launch's count of calls."""
        calls = self.calls.get(place, _NO_CALLS)
        return int(calls[position]) if position < len(calls) else self._events.steps

    def step_of(self, call: int) -> int:
        return self._launch.step_showing(call)

    def text_of(self, call: int) -> str:
        return call_text(self._chip, self._events.call(call)) if call < self._events.steps else "nothing more"


def first_differing_calls(runs: tuple[Recording, Recording], ops: tuple[Op, Op]) -> tuple[tuple[int, int], str] | None:
    """Their steps, and a sentence. Threads that both runs have come first, and among them those that compute.

    The first run's order decides the rest.
    """
    for launches in zip_longest(*(op.launches for op in ops)):
        first, second = (
            _Side(run.chip, launch or Launch("", op.index, op.last_step))
            for run, op, launch in zip(runs, ops, launches, strict=True)
        )
        partings = []
        for place in first.calls.keys() | second.calls.keys():
            if calls := next(_partings(first, second, place), None):
                (core, label), is_alone = place, (place in first.calls) != (place in second.calls)
                rank = is_alone, label in ("reader", "writer"), calls, core, THREAD_ORDER.index(label)
                partings.append((rank, place, calls))
        if partings:
            _, (core, label), (one, other) = min(partings)
            return (first.step_of(one), second.step_of(other)), (
                f"On core {core} the {label} calls {first.text_of(one)} in the first, and {second.text_of(other)} in "
                "the second."
            )
    return None


def _partings(first: _Side, second: _Side, place: Place) -> Iterator[tuple[int, int]]:
    """To put a call into words is slow, so only those whose digests differ are."""
    ones, others = (side.digests[side.calls.get(place, _NO_CALLS)] for side in (first, second))
    shared = min(len(ones), len(others))
    for position in np.append(np.flatnonzero(ones[:shared] != others[:shared]), shared):
        one, other = first.call_at(place, position), second.call_at(place, position)
        if first.text_of(one) != second.text_of(other):
            yield one, other


def _digests(events: Events) -> tuple[np.ndarray, np.ndarray]:
    """For each call, a number that stands for its name and arguments, and whether it has a name."""
    calls = events.calls[: events.steps]
    is_used = np.bincount(calls["site"]) > 0
    sites = [events.sites[int(number)] for number in np.flatnonzero(is_used)]
    ranks = (is_used.cumsum() - 1)[calls["site"]]
    digests = np.array([hash((site.name, site.parameters, site.rounds)) for site in sites], np.int64)[ranks]
    for offset, are_shown in enumerate(zip_longest(*map(_shown_words, sites), fillvalue=False)):
        rows = np.flatnonzero(np.array(are_shown)[ranks])
        digests[rows] = digests[rows] * _MIXER + events.words[calls["words"][rows] + offset].astype(np.int64)
    return digests, np.array([bool(site.name) for site in sites], bool)[ranks]


def _shown_words(site: Site) -> list[bool]:
    forms = (form for _, form, _ in site.parameters if form is not Form.TEXT)
    return [form is not Form.UNUSED for form in forms for _ in range(site.words_each)]
