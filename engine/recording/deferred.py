"""Writes that are kept as effects: a rule and its addresses. Their results are worked out only when they are wanted."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate

import numpy as np

from engine.effects.effect import Effect, Rule, spread
from engine.effects.moves import COPY
from engine.events import tables
from engine.events.log import Events
from engine.events.tables import DEFERRED, HOST, NONE
from engine.recording.snapshots import Bytes


class DeferredWrites:
    """Each item of each row of each effect is one write. Use it only once the list of effects is whole."""

    def __init__(self, effects: list[Effect]) -> None:
        self.effects = effects

    @cached_property
    def first_writes(self) -> list[int]:
        """The number of each effect's first write, and then the number of writes."""
        return list(accumulate((effect.target.addresses.size for effect in self.effects), initial=0))

    def targets(self) -> tuple[np.ndarray, np.ndarray]:
        """The address and size of each write."""
        addresses = _joined([effect.target.addresses for effect in self.effects])
        return addresses, self._for_each_write([effect.target.size for effect in self.effects])

    def tabulate(self, events: Events, first_calls: Sequence[int]) -> None:
        """Fill in the rules, writes and sources. `first_calls` has the call of each tick's first core."""
        if not (effects := self.effects):
            return
        each = self._for_each_write
        writes = np.zeros(self.first_writes[-1], tables.WRITE)
        writes["target"], writes["size"] = self.targets()
        rules: dict[Rule, int] = {}
        writes["rule"] = each([rules.setdefault(effect.rule, len(rules)) for effect in effects])
        writes["result"] = each([NONE if effect.rule == COPY else DEFERRED for effect in effects])
        positions = np.arange(len(writes)) - each(self.first_writes[:-1])
        lanes, items = np.divmod(positions, each([effect.target.addresses.shape[1] for effect in effects]))
        itemwise = each([effect.rule.itemwise for effect in effects]).astype(bool)
        writes["item"] = np.where(itemwise, 0, items)
        events.sources = self._tabulate_sources(writes, np.where(itemwise, positions, lanes))
        for effect, first, end in zip(effects, self.first_writes, self.first_writes[1:], strict=False):
            if effect.lanes is not None:
                lanes[first:end] = effect.lanes[lanes[first:end]]
        calls = np.asarray(first_calls)
        for column, ticks in (
            ("issued", each([e.issued for e in effects])),
            ("landed", each([e.tick for e in effects])),
        ):
            writes[column] = np.where(ticks < 0, HOST, calls[ticks] + lanes)
        events.rules, events.writes = list(rules), writes

    def _tabulate_sources(self, writes: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Writes share their sources in groups: an effect's rows, or its single items if its rule is itemwise."""
        addresses, layouts = [], []
        counts, group_counts = [], []
        for number, effect in enumerate(self.effects):
            shape, itemwise = effect.target.addresses.shape, effect.rule.itemwise
            parts = [_by_group(region.addresses, shape, itemwise) for region in effect.sources]
            if parts:
                addresses.append(parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1))
            for operand, (region, part) in enumerate(zip(effect.sources, parts, strict=True)):
                read_after = number if effect.read_after is None else effect.read_after[operand]
                layouts.append((region.size, operand, self.first_writes[read_after], part.shape[1]))
            counts.append(sum(part.shape[1] for part in parts))
            group_counts.append(shape[0] * shape[1] if itemwise else shape[0])
        widths = np.array(counts)
        totals = widths * group_counts
        firsts = totals.cumsum() - totals
        writes["source_count"] = self._for_each_write(counts)
        writes["sources"] = self._for_each_write(firsts) + groups * writes["source_count"]
        sources = np.zeros(totals.sum(), tables.SOURCE)
        if layouts:
            sources["address"] = _joined(addresses)
            # Every group of an effect has the same sizes, operands and moments.
            columns = np.array(layouts)
            columns = columns.repeat(columns[:, 3], axis=0)
            places = (np.arange(len(sources)) - firsts.repeat(totals)) % widths.repeat(totals)
            places += (widths.cumsum() - widths).repeat(totals)
            for position, name in enumerate(("size", "operand", "before")):
                sources[name] = columns[:, position].take(places)
        return sources

    def compute(self, write: int, operands: list[list[Bytes]]) -> list[tuple[int, Bytes]]:
        """Run a write's rule on the bytes of its sources. This gives the result of each write that shares them."""
        number = bisect_right(self.first_writes, write) - 1
        effect = self.effects[number]
        width, immediate = effect.target.addresses.shape[1], effect.immediate
        row, item = divmod(write - self.first_writes[number], width)
        if immediate is not None:
            immediate = immediate[row % len(immediate), item % immediate.shape[1]][None, None]
        raws = [np.stack([part.raw for part in parts])[None] for parts in operands]
        marks = [np.stack([part.marks for part in parts])[None] for parts in operands]
        with np.errstate(all="ignore"):
            results = effect.rule.run(raws, immediate), effect.rule.mark(raws, marks, immediate)
        first, count = (write, 1) if effect.rule.itemwise else (write - item, width)
        raw, mark = (spread(result, (1, count), effect.target.size)[0] for result in results)
        return [(first + position, Bytes(raw[position], mark[position])) for position in range(count)]

    def _for_each_write(self, values: Sequence[int] | np.ndarray) -> np.ndarray:
        return np.asarray(values, np.int64).repeat(self._counts)

    @cached_property
    def _counts(self) -> np.ndarray:
        return np.diff(self.first_writes)


def _by_group(addresses: np.ndarray, target_shape: tuple[int, ...], itemwise: bool) -> np.ndarray:
    """A source's addresses, with one row for each group of writes. One address may serve a whole row of the target."""
    if not itemwise:
        return addresses
    return (addresses if addresses.shape == target_shape else np.broadcast_to(addresses, target_shape)).reshape(-1, 1)


def _joined(arrays: list[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.zeros(0, np.int64), *arrays], axis=None)
