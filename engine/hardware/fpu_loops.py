"""Loops of the matrix unit over whole tiles, compiled with numba. Each takes the address of a job."""

from typing import Any

import numpy as np

from engine.hardware import matrix_unit
from engine.hardware.matrix_unit import INFINITY, ROW_BYTES, SIGN, WEIGHT_BYTES, WORK_BYTES
from engine.native.compiling import compiled, inlined
from engine.native.pointers import address_of, viewer
from engine.native.vectors import largest, load_row32, row_of, store_row32

_FACE_BYTES = 16 * ROW_BYTES
_TILE_BYTES = 4 * _FACE_BYTES
_ALL_BITS = -1
ADD, SUBTRACT, MULTIPLY = range(3)
_NUMBERS = ("src_a", "src_b", "dst", "count", "rows", "depth", "columns", "function", "phases")
JOB = np.dtype(
    [
        ("room", np.uint8, ROW_BYTES + WEIGHT_BYTES + 16 * WORK_BYTES),
        *((name, np.int64) for name in _NUMBERS),
        *((name, bool) for name in ("wide", "wormhole", "swapped")),
    ],
    align=True,
)
_job_at = viewer(JOB)


@inlined
def _weights_of(job: Any) -> int:
    """They are aligned, and the room for work follows them."""
    return address_of(job.room) + ROW_BYTES - 1 & -ROW_BYTES


def elementwise(address: int, _: int, __: int) -> int:
    """`count` rows of DST gain the sum, difference or product of the same rows of SrcA and SrcB."""
    job = _job_at(address)
    src_a, src_b, target, function, wide, wormhole = job.src_a, job.src_b, job.dst, job.function, job.wide, job.wormhole
    for offset in range(0, job.count * ROW_BYTES, ROW_BYTES):
        a, b, dst = load_row32(src_a + offset), load_row32(src_b + offset), load_row32(target + offset)
        if function == MULTIPLY:
            for phase in range(job.phases):
                term, exponent = matrix_unit.product(a, b, phase)
                dst = matrix_unit.add_term(term, exponent, dst, wide, wormhole)
        else:
            term, exponent = matrix_unit.sum_of(a, b ^ row_of(SIGN if function == SUBTRACT else 0))
            dst = matrix_unit.add_term(term, exponent, dst, wide, wormhole)
        store_row32(target + offset, dst)
    return 0


@inlined
def _is_zero(address: int, rows: int) -> bool:
    bits = row_of(0)
    for offset in range(0, rows * ROW_BYTES, ROW_BYTES):
        bits |= load_row32(address + offset)
    return largest(bits & INFINITY) == 0


def products(address: int, _: int, __: int) -> int:
    """For each of `count` blocks, DST gains rows × depth tiles of SrcB times depth × columns tiles of SrcA.

    A tile along the depth goes through every fidelity phase, each with both its halves, before the next one starts.
    """
    job = _job_at(address)
    weights, rows, depth, columns = _weights_of(job), job.rows, job.depth, job.columns
    for step in range(job.count * depth):
        block, position = divmod(step, depth)
        for phase in range(job.phases):
            for face in range(4 * columns):
                column, half, side = face >> 2, face >> 1 & 1, face & 1
                src_a = job.src_a + (step * columns * 4 + face) * _FACE_BYTES
                if _is_zero(src_a, 16):
                    continue
                matrix_unit.prepare_weights(weights, src_a, _ALL_BITS, phase, False)
                for strip in range(2 * rows):
                    row, lower = block * rows + (strip >> 1), 2 * (strip & 1)
                    src_b = job.src_b + (row * depth + position) * _TILE_BYTES + (lower + half) * _FACE_BYTES
                    dst = job.dst + (row * columns + column) * _TILE_BYTES + (lower + side) * _FACE_BYTES
                    if not _is_zero(src_b, 16):
                        _add_products(weights, src_b, dst, phase, job.wide, job.wormhole)
    return 0


@compiled
def _add_products(weights: int, src_b: int, dst: int, phase: int, wide: bool, wormhole: bool) -> None:
    """A face of DST gains one of SrcB times the prepared face.

    Rows of padding are most of a short tensor's tile. They come last, and are all alike.
    """
    rows, work = 16, weights + WEIGHT_BYTES
    while rows > 1 and _repeats(src_b + (rows - 1) * ROW_BYTES) and _repeats(dst + (rows - 1) * ROW_BYTES):
        rows -= 1
    matrix_unit.sum_products(work, weights, src_b, rows, _ALL_BITS, phase, False)
    total = row_of(0)
    for row in range(16):
        place = dst + row * ROW_BYTES
        if row < rows:
            total = matrix_unit.add_sums(work + row * WORK_BYTES, load_row32(place), phase, wide, wormhole)
        if not _is_zero(src_b + row * ROW_BYTES, 1):
            store_row32(place, total)


@inlined
def _repeats(row: int) -> bool:
    return largest(load_row32(row) ^ load_row32(row - ROW_BYTES)) == 0


def pools(address: int, _: int, __: int) -> int:
    """Each of `count` rows of DST gains the rows of depth × columns faces at `src_a`, times the weights at `src_b`.

    The `columns` faces of a step go through a fidelity phase together.
    """
    job = _job_at(address)
    weights, swapped = _weights_of(job), job.swapped
    for step in range(job.count * job.depth):
        dst = job.dst + step // job.depth * ROW_BYTES
        for phase in range(job.phases):
            for face in range(step * job.columns, (step + 1) * job.columns):
                data, factors = job.src_a + face * _FACE_BYTES, job.src_b + face * ROW_BYTES
                if not _is_zero(data, 16) and not _is_zero(factors, 1):
                    matrix_unit.prepare_weights(weights, data, _ALL_BITS, phase, swapped)
                    matrix_unit.sum_products(weights + WEIGHT_BYTES, weights, factors, 1, _ALL_BITS, phase, swapped)
                    total = matrix_unit.add_sums(weights + WEIGHT_BYTES, load_row32(dst), phase, job.wide, job.wormhole)
                    store_row32(dst, total)
    return 0
