"""The operands behind one element that a math or pack effect wrote, with their values and marks."""

from dataclasses import dataclass

import numpy as np

from engine.effects import marks as marking
from engine.effects.contractions import Contraction, Matmul
from engine.effects.marks import CRUSHED, DATA, LEAK, PAD, UNSET
from engine.explain.places import Element
from engine.hardware import codec
from engine.hardware.tiles import TILE_ELEMENTS
from engine.recording.replay import Moment, Replay
from engine.recording.writes import Write

_MOST_ACCUMULATIONS = 4096


@dataclass(frozen=True, eq=False)
class Terms:
    """Elements of one source of one write."""

    write: Write
    source: int
    numbers: np.ndarray
    values: np.ndarray
    marks: np.ndarray

    def element(self, position: int) -> tuple[Moment, Element]:
        effect, number = self.write.effect, int(self.numbers[position])
        dtype = effect.rule.formats[self.source]
        address = int(effect.sources[self.source].address_of(self.write.row, number, dtype))
        return Moment(self.write.launch, before=self.write.number), Element(address, dtype, number % TILE_ELEMENTS)

    def suspicion(self, result_mark: int) -> np.ndarray:
        """How likely each is to be what a person wants to follow: whatever spoiled the result, or else the largest."""
        spoils = result_mark | (PAD if result_mark & LEAK else 0)
        sizes = np.abs(self.values.astype(np.float64))
        score = np.where(np.isfinite(sizes), np.arctan(sizes) / 2, 2.0) * (self.marks & (DATA | spoils) != 0)
        for weight, bits in ((4, DATA), (8, CRUSHED), (16, LEAK), (64, UNSET)):
            score += weight * (self.marks & bits & (spoils | DATA) != 0)
        return score + 32 * (self.marks & PAD & spoils != 0) * (1 + (sizes != 0) / 2)


def result_number(write: Write, address: int) -> int:
    """Which element of an effect's result lies at an address."""
    dtype = write.effect.rule.output
    assert dtype is not None
    tile, byte = divmod(write.item * write.effect.target.size + address - write.address, dtype.tile_bytes)
    return tile * TILE_ELEMENTS + dtype.element_at(byte)


def terms_of(replay: Replay, write: Write, number: int) -> list[Terms]:
    effect, found = write.effect, []
    moment = Moment(write.launch, before=write.number)
    for source, numbers in enumerate(effect.rule.origins(number)):
        dtype, region = effect.rule.formats[source], effect.sources[source]
        tiles, positions = np.unique(numbers // TILE_ELEMENTS, return_inverse=True)
        starts = region.address_of(write.row, tiles * TILE_ELEMENTS, dtype) - dtype.header_bytes
        raw, marks = map(
            np.stack, zip(*(replay.read(moment, start, dtype.tile_bytes) for start in starts.tolist()), strict=True)
        )
        at = (positions, numbers % TILE_ELEMENTS)
        found.append(Terms(write, source, numbers, codec.unpack(raw, dtype)[at], marking.of_elements(marks, dtype)[at]))
    return found


def fan_in(replay: Replay, write: Write, number: int) -> tuple[list[Terms], list[Terms]]:
    """All the terms of a reduction or dot product, over the calls that accumulated it; and its other operands."""
    counted, others = [], []
    for _ in range(_MOST_ACCUMULATIONS):
        terms = terms_of(replay, write, number)
        factors = 2 if isinstance(write.effect.rule, Matmul) else 1
        counted += terms[:factors]
        others += [scaler for scaler in terms[factors:2] if (scaler.marks & UNSET).any()]
        if len(terms) < 3:
            break
        moment, element = terms[2].element(0)
        source = next((piece.source for piece in replay.pieces(moment, element.address, 1)), None)
        if not (isinstance(source, Write) and isinstance(source.effect.rule, Contraction)):
            others.append(terms[2])
            break
        write, number = source, result_number(source, element.address)
    return counted, others
