"""Which elements an element was made from, in which format and as of which write; and their values and marks."""

from dataclasses import dataclass

import numpy as np

from engine.effects.contractions import Contraction, Matmul
from engine.effects.marks import CRUSHED, DATA, LEAK, PAD, UNSET
from engine.effects.packing import Pack
from engine.events.links import Linked
from engine.explain.derivations import Derivation, Origins
from engine.explain.links import linked_derivation
from engine.explain.places import Element, values_at
from engine.hardware.formats import DataType
from engine.hardware.tiles import TILE_ELEMENTS
from engine.recording.launches import Launch
from engine.recording.replay import Moment, Replay
from engine.recording.writes import Write

_MOST_ACCUMULATIONS = 4096
OF_DATA = 4  # The blame of a plain value of data.


def derivation_of(write: Write, address: int) -> Derivation | None:
    """None if the write moved or stored bytes without reading them as numbers."""
    rule = write.rule
    if rule.output is None:
        return None
    if isinstance(rule, Linked):
        return linked_derivation(write, address, rule.result)
    tile, byte = divmod(int(write.row["item"]) * write.size + address - write.address, rule.output.tile_bytes)
    numbers = rule.origins(tile * TILE_ELEMENTS + rule.output.element_at(byte))
    sources = write.source_rows
    origins = [
        _in_sources(sources[sources["operand"] == operand], elements, rule.formats[operand])
        for operand, elements in enumerate(numbers)
    ]
    if not isinstance(rule, Contraction):
        return Derivation(rule.verb, rule.output, origins, moves=isinstance(rule, Pack) or rule.verb == "copy")
    paired = isinstance(rule, Matmul)
    factors, earlier = 2 if paired else 1, origins[2] if len(origins) > 2 else None
    return Derivation(rule.verb, rule.output, origins[factors:2], origins[:factors], paired, earlier)


def _in_sources(sources: np.ndarray, elements: np.ndarray, dtype: DataType) -> Origins:
    """Elements count through the tiles that an operand's sources hold, one after another."""
    tiles, numbers = np.divmod(elements, TILE_ELEMENTS)
    ends = sources["size"].cumsum()
    offsets = (tiles * dtype.tile_bytes + dtype.byte_of(numbers)) % ends[-1]
    rows = ends.searchsorted(offsets, side="right")
    addresses = (sources["address"] + sources["size"] - ends)[rows] + offsets
    return Origins(addresses, numbers, dtype, int(sources["before"][0]))


@dataclass(frozen=True, eq=False)
class Terms:
    """Origins, with what they held."""

    launch: Launch
    origins: Origins
    values: np.ndarray
    marks: np.ndarray

    def element(self, position: int) -> tuple[Moment, Element]:
        addresses, numbers, dtype, before = self.origins
        return Moment(self.launch, before=before), Element(int(addresses[position]), dtype, int(numbers[position]))

    def blame(self, result_mark: int, is_selection: bool = False) -> np.ndarray:
        """A rank for each: highest for what spoiled the result, then for data, and lowest for a constant.

        An inf or a NaN ranks above other data, unless the result `is_selection` of a finite operand, as in a sort.
        """
        spoils = result_mark | (PAD if result_mark & LEAK else 0)
        is_padding = self.marks & PAD & spoils != 0
        rank = 32 * is_padding + 16 * (is_padding & (self.values != 0))
        for weight, bits in ((OF_DATA, DATA), (8, CRUSHED), (16, LEAK), (64, UNSET)):
            rank += weight * (self.marks & bits & (spoils | DATA) != 0)
        return rank if is_selection else rank + 2 * (~np.isfinite(self.values) & (self.marks & (DATA | spoils) != 0))

    @property
    def sizes(self) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return np.nan_to_num(np.abs(self.values.astype(np.float64)), nan=np.inf)


def read_terms(replay: Replay, launch: Launch, origins: Origins) -> Terms:
    moment = Moment(launch, before=origins.before)
    return Terms(launch, origins, *values_at(replay, moment, origins.addresses, origins.numbers, origins.dtype))


def fan_in(replay: Replay, launch: Launch, derivation: Derivation) -> tuple[list[Terms], list[Terms]]:
    """All the terms of a reduction or dot product, over the calls that accumulated it; and its other operands."""
    counted, others, paired = [], [], derivation.paired
    for _ in range(_MOST_ACCUMULATIONS):
        counted += [read_terms(replay, launch, origins) for origins in derivation.terms]
        scalers = (read_terms(replay, launch, origins) for origins in derivation.operands)
        others += [scaler for scaler in scalers if (scaler.marks & UNSET).any()]
        if (earlier := derivation.earlier) is None:
            break
        previous = _last_derivation(replay, launch, int(earlier.addresses[0]), earlier.before)
        if previous is None or not previous.terms or previous.paired != paired:
            others.append(read_terms(replay, launch, earlier))
            break
        derivation = previous
    return counted, others


def _last_derivation(replay: Replay, launch: Launch, address: int, before: int) -> Derivation | None:
    for number in replay.index(launch).overlapping(address, 1, before)[::-1]:
        derivation = derivation_of(Write(launch, int(number)), address)
        if derivation is None or not derivation.untouched:
            return derivation
    return None
