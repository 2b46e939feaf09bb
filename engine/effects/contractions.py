"""Math in which many elements meet: reductions and matrix products. A last, extra operand is DST's earlier value."""

from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import Any

import numpy as np

from engine.effects import marks as marking
from engine.effects.effect import Arrays, Rule
from engine.effects.marks import CRUSHED, DATA, LEAK, PAD, STALE, UNSET, UNWRITTEN
from engine.effects.operands import Operand, into_dst
from engine.hardware import codec, fpu, nans, tiles
from engine.hardware.formats import FLOAT32, DataType
from engine.hardware.tiles import COLUMN_OF, FACE, INDEX, ROW_OF, TILE, TILE_ELEMENTS


class PoolType(Enum):
    SUM = 0
    AVG = 1
    MAX = 2
    MIN = 3


class ReduceDim(Enum):
    REDUCE_ROW = 0
    REDUCE_COL = 1
    REDUCE_SCALAR = 2


# Tiles as (rows, tiles, face row, face column, row, column): the axes that each reduction folds, the cheapest first.
_FOLDED = {ReduceDim.REDUCE_ROW: (1, 3, 5), ReduceDim.REDUCE_COL: (1, 2, 4), ReduceDim.REDUCE_SCALAR: (1, 2, 3, 4, 5)}
RESULT_AT = {ReduceDim.REDUCE_ROW: INDEX[:, 0], ReduceDim.REDUCE_COL: INDEX[0], ReduceDim.REDUCE_SCALAR: INDEX[0, :1]}


@dataclass(frozen=True)
class Contraction(Rule):
    operands: tuple[Operand, ...]
    rounding: str | None

    itemwise = False

    @property
    def output(self) -> DataType:
        return FLOAT32

    @property
    def formats(self) -> tuple[DataType, ...]:
        return tuple(operand.dtype for operand in self.operands)

    def _values(self, sources: Arrays) -> list[np.ndarray]:
        return [operand.values(raw).view(np.float32) for operand, raw in zip(self.operands, sources, strict=True)]

    def _marks(self, marks: Arrays) -> list[np.ndarray]:
        return [operand.marks(part) for operand, part in zip(self.operands, marks, strict=True)]


@dataclass(frozen=True)
class Reduce(Contraction):
    """Operands: `count` tiles, and the scaler."""

    pool: PoolType
    dim: ReduceDim
    count: int
    fidelity: fpu.MathFidelity = fpu.MathFidelity.HiFi4
    wormhole: bool = False

    @property
    def verb(self) -> str:
        return "sum" if self.pool is PoolType.AVG else self.pool.name.lower()

    def run(self, sources: Arrays, immediate: Any) -> np.ndarray:
        if self.pool in (PoolType.MAX, PoolType.MIN):
            return self._folded(sources)
        data, scaler, *earlier = self._values(sources)
        before = earlier[0][:, 0, RESULT_AT[self.dim]] if earlier else None
        return self._placed(self._summed(self._faces(data), self._faces(scaler)[:, 0], before)).view(np.uint8)

    def _summed(self, faces: np.ndarray, scaler: np.ndarray, before: np.ndarray | None) -> np.ndarray:
        """A sum is a product with the first row of each face of the scaler, in the matrix unit's own order."""
        cores, weights = len(faces), scaler[..., 0, :]
        mode = fpu.Mode(self.fidelity, self.rounding is None, self.wormhole)
        by_half = None if before is None or self.dim is ReduceDim.REDUCE_SCALAR else before.reshape(-1, FACE)
        if self.dim is ReduceDim.REDUCE_ROW:
            halves = faces.transpose(0, 2, 1, 3, 5, 4).reshape(2 * cores, self.count, 2, FACE, FACE)
            return fpu.row_sums(halves, weights[:, None, 0].repeat(2, axis=0), by_half, mode).reshape(cores, -1)
        if self.dim is ReduceDim.REDUCE_COL:
            sides = faces.transpose(0, 3, 1, 2, 4, 5).reshape(2 * cores, -1, FACE, FACE)
            weights = np.tile(weights.swapaxes(1, 2).reshape(2 * cores, 2, FACE), (1, self.count, 1))
            return fpu.pool(sides, weights, by_half, mode).reshape(cores, -1)
        # Each tile is folded into a row, which goes back to SrcA as a column and is folded again.
        each = weights.reshape(cores, 4, FACE).repeat(self.count, axis=0)
        rows = fpu.pool(faces.reshape(-1, 4, FACE, FACE), each, None, mode)
        columns = np.zeros((cores, self.count, FACE, FACE), np.float32)
        columns[..., 0] = codec.truncate(rows, fpu.TF32_FRACTION).reshape(cores, self.count, FACE)
        return fpu.pool(columns, weights[:, 1, 1:], before, mode)[:, :1]

    def _folded(self, sources: Arrays) -> np.ndarray:
        data, scaler, *earlier = self._values(sources)
        combine: Any = {PoolType.MAX: np.maximum, PoolType.MIN: np.minimum}.get(self.pool, np.add)
        fold, weights = partial(self._fold, combine), self._weights(scaler)
        if combine is not np.add:
            fold, combine = partial(nans.by_bits, fold), partial(nans.by_bits, combine)
        if (weights == weights.flat[0]).all() and weights.flat[0] > 0:
            result = fold(self._faces(data)) * weights.flat[0]
        else:
            result = fold(self._faces(data) * weights)
        if self.dim is ReduceDim.REDUCE_SCALAR:
            result = result * scaler[:, 0, :1]
        if earlier:
            result = combine(result, earlier[0][:, 0, RESULT_AT[self.dim]])
        return into_dst(self._placed(result), self.output, self.rounding)

    def mark(self, sources: Arrays, marks: Arrays, immediate: Any) -> np.ndarray:
        (data, scaler, *earlier), (data_marks, scaler_marks, *earlier_marks) = self._values(sources), self._marks(marks)
        terms, term_marks = self._faces(data) * self._weights(scaler), self._faces(data_marks)
        sign = {PoolType.MAX: 1.0, PoolType.MIN: -1.0}.get(self.pool)
        if sign:
            terms = terms * sign
            top = np.max(terms, axis=_FOLDED[self.dim], keepdims=True)
            clean_top = np.max(np.where(term_marks & PAD, -np.inf, terms), axis=_FOLDED[self.dim], keepdims=True)
            counts = ~(terms < top) & ~(terms <= clean_top) & ~np.isnan(clean_top) | (term_marks & PAD == 0)
        else:
            counts = (terms != 0) | (term_marks & UNSET != 0) & (self._weights(scaler) != 0)
        everything = self._fold(np.bitwise_or, term_marks)
        counted = self._fold(np.bitwise_or, term_marks * counts | self._weights(scaler_marks) & UNSET)
        if earlier:
            before, before_marks = (part[0][:, 0, RESULT_AT[self.dim]] for part in (earlier, earlier_marks))
            if sign:
                wins = before * sign >= self._fold(np.maximum, terms)
                counted = np.where(wins, before_marks | counted & UNSET, counted | before_marks & UNSET)
            else:
                counted = counted | before_marks * ((before != 0) | (before_marks & UNSET != 0))
            everything = everything | before_marks
        return marking.of_bytes(self._placed(marking.mixed(everything | counted & UNSET, counted)), FLOAT32)

    def origins(self, element: int) -> list[np.ndarray]:
        if element not in RESULT_AT[self.dim]:
            return []
        line = {ReduceDim.REDUCE_ROW: INDEX[ROW_OF[element]], ReduceDim.REDUCE_COL: INDEX[:, COLUMN_OF[element]]}
        terms = (np.arange(self.count)[:, None] * TILE_ELEMENTS + line.get(self.dim, INDEX.ravel())).ravel()
        return [terms, INDEX[::FACE].ravel(), np.array([element])][: len(self.operands)]

    def _faces(self, elements: np.ndarray) -> np.ndarray:
        return elements.reshape(len(elements), -1, 2, 2, FACE, FACE)

    def _weights(self, scaler: np.ndarray) -> np.ndarray:
        """The first row of each face weighs that face."""
        first_rows = self._faces(scaler)[:, :1, :, :, :1]
        return first_rows.swapaxes(4, 5) if self.dim is ReduceDim.REDUCE_COL else first_rows

    def _fold(self, combine: np.ufunc, faces: np.ndarray) -> np.ndarray:
        for axis in _FOLDED[self.dim]:
            faces = combine.reduce(faces, axis=axis, keepdims=True)
        return faces.reshape(len(faces), -1)

    def _placed(self, results: np.ndarray) -> np.ndarray:
        tile = np.zeros((len(results), 1, TILE_ELEMENTS), results.dtype)
        tile[:, 0, RESULT_AT[self.dim]] = results
        return tile


@dataclass(frozen=True)
class DstReduce(Reduce):
    """One tile that is already in DST, exactly and in any format: a reduction whose scaler is 1."""

    @property
    def output(self) -> DataType:
        return self.operands[0].dtype

    def run(self, sources: Arrays, immediate: Any) -> np.ndarray:
        return self._folded(sources)

    def _values(self, sources: Arrays) -> list[np.ndarray]:
        tile = self.operands[0].values(sources[0])
        return [tile, np.ones_like(tile[:1])]

    def _marks(self, marks: Arrays) -> list[np.ndarray]:
        tile = self.operands[0].marks(marks[0])
        return [tile, np.zeros_like(tile[:1])]


@dataclass(frozen=True)
class Matmul(Contraction):
    """Operands: rows × depth tiles, and depth × columns tiles."""

    rows: int
    depth: int
    columns: int
    fidelity: fpu.MathFidelity
    wormhole: bool = False

    @property
    def verb(self) -> str:
        return "dot product"

    def run(self, sources: Arrays, immediate: Any) -> np.ndarray:
        a, b, *earlier = self._values(sources)
        mode = fpu.Mode(self.fidelity, self.rounding is None, self.wormhole)
        return fpu.matmul(a, b, earlier[0] if earlier else None, self.depth, mode).view(np.uint8)

    def mark(self, sources: Arrays, marks: Arrays, immediate: Any) -> np.ndarray:
        if (mark := marking.common(*marks)) is not None:
            return np.full((1, 1, 1), mark, np.uint8)
        (a, b, *earlier), (a_marks, b_marks, *earlier_marks) = self._values(sources), self._marks(marks)

        def meet(left: np.ndarray, right: np.ndarray) -> np.ndarray:
            return self._product(left.astype(np.float32), right.astype(np.float32)) > 0

        a_live, b_live = (a != 0) | (a_marks & UNSET != 0), (b != 0) | (b_marks & UNSET != 0)
        real = meet(a_marks & PAD == 0, b_marks & PAD == 0)
        counted = np.zeros(real.shape, np.uint8)
        for bit in (PAD, LEAK, UNWRITTEN, STALE, CRUSHED):
            a_has, b_has = a_marks & bit != 0, b_marks & bit != 0
            if a_has.any() or b_has.any():
                hit = meet(a_has & a_live, b_live) | meet(a_live, b_has & b_live)
                counted |= hit * np.uint8(bit)
        everything = np.where(real, np.uint8(DATA), PAD | counted)
        if earlier:
            everything = everything | earlier_marks[0]
            counted |= earlier_marks[0] * ((earlier[0] != 0) | (earlier_marks[0] & UNSET != 0))
        return marking.of_bytes(marking.mixed(everything, counted), FLOAT32)

    def origins(self, element: int) -> list[np.ndarray]:
        tile, within = divmod(element, TILE_ELEMENTS)
        (row, column), steps = divmod(tile, self.columns), np.arange(self.depth)[:, None]
        left = (row * self.depth + steps) * TILE_ELEMENTS + INDEX[ROW_OF[within]]
        right = (steps * self.columns + column) * TILE_ELEMENTS + INDEX[:, COLUMN_OF[within]]
        return [left.ravel(), self.operands[1].stored_at(right.ravel()), np.array([element])][: len(self.operands)]

    def _product(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        cores = len(a)
        left = tiles.untilize(a, cores * self.rows, self.depth).reshape(cores, self.rows * TILE, -1)
        right = tiles.untilize(b, cores * self.depth, self.columns).reshape(cores, self.depth * TILE, -1)
        return tiles.tilize((left @ right).reshape(-1, self.columns * TILE)).reshape(cores, -1, TILE_ELEMENTS)
