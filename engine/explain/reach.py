"""Follows bytes forwards through a launch's copies and links, to every place that they have a part in."""

from collections import defaultdict
from collections.abc import Iterator
from heapq import merge

import numpy as np

from engine.events import links
from engine.events.log import Events
from engine.explain.links import source_spans, target_spans
from engine.hardware.addresses import NODE_SHIFT, split_address

_PAGE_SHIFT = 12
Span = tuple[int, int]


class _Bytes:
    """A set of addresses, as one integer's bits for each page."""

    def __init__(self) -> None:
        self._pages: defaultdict[int, int] = defaultdict(int)

    def touch(self, span: Span) -> bool:
        return any(self._pages.get(page, 0) & mask for page, mask in _masks(*span))

    def set(self, span: Span, is_in: bool) -> None:
        for page, mask in _masks(*span):
            self._pages[page] = self._pages[page] | mask if is_in else self._pages[page] & ~mask


def _masks(start: int, end: int) -> Iterator[tuple[int, int]]:
    for page in range(start >> _PAGE_SHIFT, (end - 1 >> _PAGE_SHIFT) + 1):
        base = page << _PAGE_SHIFT
        yield page, (1 << min(end - base, 1 << _PAGE_SHIFT)) - (1 << max(start - base, 0))


def reached(events: Events, nodes: np.ndarray, firsts: set[int]) -> Iterator[Span]:
    """The bytes of the writes `firsts`, and all that are made from them. `nodes` has the node of each thread.

    If one byte that a write or a link reads is among them, so is all that it writes.
    """
    held, busy = _Bytes(), set[int]()
    for _, is_write, number, target, sources, replaces in merge(_links(events, nodes), _writes(events)):
        is_reached = (is_write and number in firsts) or any(
            span[0] >> NODE_SHIFT in busy and held.touch(span) for span in sources
        )
        node, _ = split_address(target[0])
        if is_reached:
            busy.add(node)
            held.set(target, True)
            yield target
        elif replaces and node in busy:
            held.set(target, False)


# The next write's number; whether it is that write; its own number; what it writes and reads; and whether nothing of
# what its target held is left.
_Change = tuple[int, bool, int, Span, list[Span], bool]


def _writes(events: Events) -> Iterator[_Change]:
    sources = [(address, address + size) for address, size in events.sources[["address", "size"]].tolist()]
    columns = events.writes[["target", "size", "rule", "sources", "source_count"]].tolist()
    for number, (target, size, rule, first, count) in enumerate(columns):
        if not isinstance(events.rules[rule], links.Linked):
            yield number, True, number, (target, target + size), sources[first : first + count], True


def _links(events: Events, nodes: np.ndarray) -> Iterator[_Change]:
    rows = events.links
    bases = nodes[events.calls["thread"][rows["call"]]] << NODE_SHIFT
    starts, ends, is_dense = target_spans(rows)
    accumulates = (rows["pattern"] >= links.MOVE) & (rows["format"] & (links.ACCUMULATES | links.CONTINUES) != 0)
    replaces = is_dense & ~accumulates & (rows["pattern"] != links.PACK_ADDING)
    places = np.stack([starts, ends, *source_spans(rows)], axis=1) + bases[:, None]
    for number, (before, replace) in enumerate(zip(rows["before"].tolist(), replaces.tolist(), strict=True)):
        start, end, first, first_end, second, second_end = places[number].tolist()
        yield before, False, number, (start, end), [(first, first_end), (second, second_end)], replace
