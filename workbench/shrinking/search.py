"""Makes a repro simpler for as long as it shows the finding, and learns which changes cure it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from engine.hardware.tiles import TILE
from engine.placement.config import DRAM_MEMORY_CONFIG, ShardOrientation, ShardSpec
from engine.recording.findings import Finding
from engine.runtime.call_source import source_of
from workbench.shrinking.repro import Input, Repro
from workbench.shrinking.trials import Outcome, Trials

Place = tuple[int, int]  # An input, and one of its dimensions.
_MOST_APART = 4  # Dimensions of one size are also tried singly and in pairs, if there are no more than this.
_WITH_SMALL_L1 = ", l1_small_size=32768"


class Variation(NamedTuple):
    repro: Repro
    condition: str = ""  # What the fault needs, if this change cures it.


class Search:
    def __init__(self, finding: Finding, repro: Repro, trials: Trials, on_trial: Callable[["Search"], None]) -> None:
        self._finding, self._trials, self._on_trial = finding, trials, on_trial
        self.best = repro
        self.outcome: Outcome | None = None  # The best one's, once that is known to show the finding.
        self.conditions: list[str] = []

    def run(self) -> None:
        """It may be stopped at any point, and then holds the best so far."""
        if not (self._take(self.best) or self._take(replace(self.best, device_options=_WITH_SMALL_L1))):
            return
        last = None
        while last is not self.best:
            last = self.best
            # A smaller shape makes every later trial quicker, though an option may have to go before it is allowed.
            early, late = (partial(_smaller_shapes, set()) for _ in range(2))
            for variations in (_plainer_memory, early, _fewer_options, late, _simpler_values, _plainer_inputs):
                while any(self._take(one.repro) for one in variations(self.best)):
                    pass
        for variations in (_plainer_memory, _fewer_options, _other_shapes, _simpler_values, _plainer_inputs):
            for repro, condition in variations(self.best):
                if condition and condition not in self.conditions and self._try(repro).is_clean:
                    self.conditions.append(condition)

    def _try(self, repro: Repro) -> Outcome:
        self._on_trial(self)
        return self._trials.run(repro)

    def _take(self, repro: Repro) -> bool:
        outcome, finding = self._try(repro), self._finding
        for kind, severity, name, what in outcome.findings:
            # A smaller call is often refused for a new reason.
            is_same_refusal = kind != "invalid-program" or _without_numbers(what) == _without_numbers(finding.what)
            if (kind, severity, name) == (finding.kind, finding.severity, repro.name) and is_same_refusal:
                self.best, self.outcome = repro, outcome
                return True
        return False


def _without_numbers(text: str) -> str:
    return re.sub(r"[\d,]+", "", text)[:80]


def _used(repro: Repro) -> list[tuple[int, Input]]:
    return [(number, one) for number, one in enumerate(repro.inputs) if repro.is_used(number)]


def _name(repro: Repro, number: int) -> str:
    return f"input_{number}" if len(_used(repro)) > 1 else "the input"


def _plainer_memory(repro: Repro) -> Iterator[Variation]:
    for number, one in _used(repro):
        if one.memory is None or one.memory == DRAM_MEMORY_CONFIG:
            continue
        name, shards = _name(repro, number), one.memory.shard_spec
        yield Variation(
            repro.with_input(number, memory=DRAM_MEMORY_CONFIG), f"{name} is {'sharded' if shards else 'in L1'}"
        )
        if shards and shards.orientation is ShardOrientation.COL_MAJOR:
            memory = replace(one.memory, shard_spec=ShardSpec(shards.grid, shards.extent))
            yield Variation(repro.with_input(number, memory=memory), f"{name}'s shards are in COL_MAJOR order")


def _fewer_options(repro: Repro) -> Iterator[Variation]:
    for position, (keyword, _) in enumerate(repro.arguments):
        if keyword:
            arguments = repro.arguments[:position] + repro.arguments[position + 1 :]
            yield Variation(replace(repro, arguments=arguments), f"`{keyword}` is given")


def _plainer_inputs(repro: Repro) -> Iterator[Variation]:
    for number, one in _used(repro):
        name = _name(repro, number)
        if one.pad_value:
            yield Variation(repro.with_input(number, pad_value=0), f"{name}'s padding is not zero")
        if one.dtype != "bfloat16" and not one.is_integer:
            yield Variation(repro.with_input(number, dtype="bfloat16"), f"{name} is {one.dtype}")
        if not one.is_tiled:
            yield Variation(repro.with_input(number, is_tiled=True), f"{name} is row-major")


def _fillings(one: Input) -> list[str]:
    """The simplest first."""
    fillings = ["torch.ones({})", f"torch.full({{}}, {source_of(one.values[one.focus].item())})"]
    if one.is_integer:
        return [*fillings, f"torch.randint({one.values.min()}, {one.values.max() + 1}, {{}})"]
    finite = one.values[np.isfinite(one.values)].astype(np.float64)
    alike = [f"torch.randn({{}}) * {finite.std():.2g} + {finite.mean():.2g}"] if finite.size else []
    return [*fillings, "torch.rand({})", "torch.randn({})", *alike]


def _simpler_values(repro: Repro) -> Iterator[Variation]:
    for number, one in _used(repro):
        for position, filling in enumerate(_fillings(one) if one.values.size else []):
            if filling.partition("(")[0] == one.filling.partition("(")[0]:
                break
            condition = "" if position else f"{_name(repro, number)} has values like these, and not ones"
            yield Variation(repro.with_input(number, filling=filling), condition)


def _alike(repro: Repro) -> dict[int, list[Place]]:
    """Dimensions of one size must often change together. The largest come first."""
    places: dict[int, list[Place]] = {}
    for number, one in _used(repro):
        for dim, size in enumerate(one.shape):
            places.setdefault(size, []).append((number, dim))
    return {size: places[size] for size in sorted(places, reverse=True) if size}


def _resized(repro: Repro, places: list[Place], size: int) -> Repro:
    inputs = (
        one.resized(tuple(size if (number, dim) in places else old for dim, old in enumerate(one.shape)))
        if any(owner == number for owner, _ in places)
        else one
        for number, one in enumerate(repro.inputs)
    )
    return replace(repro, inputs=tuple(inputs))


def _half(size: int) -> int:
    """It ends at the same place in a tile."""
    return size // TILE // 2 * TILE + size % TILE if size > TILE else size // 2


def _smaller_shapes(tried: set[tuple[int | Place, ...]], repro: Repro) -> Iterator[Variation]:
    """A size that has failed is left for the next round, since it would mostly fail again after each other change."""
    # The least sizes come first, for every dimension, since they are quick to try.
    for is_halved, (size, places) in product((False, True), _alike(repro).items()):
        some = (list(one) for count in (1, 2) for one in combinations(places, count) if count < len(places))
        smaller = {_half(size)} if is_halved else {1, size % TILE, TILE, TILE + size % TILE}
        for chosen in [places, *(some if len(places) <= _MOST_APART and size > TILE else [])]:
            for new in sorted(one for one in smaller if 0 < one < size and (one, *chosen) not in tried):
                tried.add((new, *chosen))
                changed = _resized(repro, chosen, new)
                yield Variation(changed)
                # The size may be an argument too, as in a reshape.
                arguments = tuple(
                    (key, re.sub(rf"(?<![\w.]){size}(?![\w.])", str(new), one)) for key, one in repro.arguments
                )
                yield Variation(replace(changed, arguments=arguments))


def _other_shapes(repro: Repro) -> Iterator[Variation]:
    for size, places in _alike(repro).items():
        # Many dimensions are of size 1 by chance, so each is tried alone.
        yield from (
            one
            for chosen in ([places] if size > 1 else [[at] for at in places])
            for one in _other_sizes(repro, chosen, size)
        )


def _other_sizes(repro: Repro, places: list[Place], size: int) -> Iterator[Variation]:
    number, dim = places[0]
    from_the_end = len(repro.inputs[number].shape) - dim
    name = f"{_name(repro, number)}'s {({1: 'width', 2: 'height'}).get(from_the_end, f'dimension {dim}')}"
    if size % TILE and from_the_end <= 2:
        yield Variation(_resized(repro, places, size + -size % TILE), f"{name} is not a multiple of {TILE}")
    if size > TILE:
        yield Variation(
            _resized(repro, places, _half(size)), f"{name} is as large as {size:,}, and not {_half(size):,}"
        )
