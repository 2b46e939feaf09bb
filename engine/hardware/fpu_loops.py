"""Loops of the matrix unit over whole tiles, compiled with numba. Each takes the address of a job."""

import numpy as np

from engine.hardware import matrix_unit
from engine.hardware.matrix_unit import ROW_BYTES, WEIGHT_BYTES
from engine.native.compiling import compiled, inlined
from engine.native.pointers import address_of, viewer
from engine.native.vectors import largest, load_row32, row_of, store_row32, where

_FACE_BYTES = 16 * ROW_BYTES
_TILE_BYTES = 4 * _FACE_BYTES
_EXPONENT, _SIGN, _ALL_BITS = 0x7F800000, -0x80000000, -1
ADD, SUBTRACT, MULTIPLY = range(3)
_NUMBERS = ("src_a", "src_b", "dst", "count", "rows", "depth", "columns", "function", "phases")
JOB = np.dtype(
    [
        *((name, np.int64) for name in _NUMBERS),
        *((name, bool) for name in ("wide", "wormhole", "swapped")),
        ("weights", np.uint8, WEIGHT_BYTES),
    ],
    align=True,
)
_job_at = viewer(JOB)


def elementwise(address: int, _: int, __: int) -> int:
    """`count` rows of DST gain the sum, difference or product of the same rows of SrcA and SrcB."""
    job = _job_at(address)
    src_a, src_b, target, function, wide, wormhole = job.src_a, job.src_b, job.dst, job.function, job.wide, job.wormhole
    for offset in range(0, job.count * ROW_BYTES, ROW_BYTES):
        a, b, dst = load_row32(src_a + offset), load_row32(src_b + offset), load_row32(target + offset)
        if function == MULTIPLY:
            for phase in range(job.phases):
                dst = matrix_unit.multiply(a, b, dst, phase, wide, wormhole)
        else:
            dst = matrix_unit.add(a, b ^ row_of(_SIGN if function == SUBTRACT else 0), dst, wide, wormhole)
        store_row32(target + offset, dst)
    return 0


@inlined
def _is_zero(address: int, rows: int) -> bool:
    bits = row_of(0)
    for offset in range(0, rows * ROW_BYTES, ROW_BYTES):
        bits |= load_row32(address + offset)
    return largest(bits & _EXPONENT) == 0


def products(address: int, _: int, __: int) -> int:
    """For each of `count` blocks, DST gains rows × depth tiles of SrcB times depth × columns tiles of SrcA.

    A tile along the depth goes through every fidelity phase, each with both its halves, before the next one starts.
    """
    job = _job_at(address)
    weights, rows, depth, columns = address_of(job.weights), job.rows, job.depth, job.columns
    for step in range(job.count * depth):
        block, position = divmod(step, depth)
        for phase in range(job.phases):
            for face in range(4 * columns):
                column, half, side = face >> 2, face >> 1 & 1, face & 1
                src_a = job.src_a + (step * columns * 4 + face) * _FACE_BYTES
                if _is_zero(src_a, 16):
                    continue
                matrix_unit.prepare_weights(weights, src_a, _ALL_BITS, phase)
                for strip in range(2 * rows):
                    row, lower = block * rows + (strip >> 1), 2 * (strip & 1)
                    src_b = job.src_b + (row * depth + position) * _TILE_BYTES + (lower + half) * _FACE_BYTES
                    dst = job.dst + (row * columns + column) * _TILE_BYTES + (lower + side) * _FACE_BYTES
                    _add_products(weights, src_b, dst, phase, job.wide, job.wormhole)
    return 0


@compiled
def _add_products(weights: int, src_b: int, dst: int, phase: int, wide: bool, wormhole: bool) -> None:
    """A face of DST gains one of SrcB times the prepared face.

    Rows of padding are most of a short tensor's tile. They are zeros, which add nothing, or each is like the last.
    """
    last_factors, last_held, total = row_of(0), row_of(0), row_of(0)
    for offset in range(0, _FACE_BYTES, ROW_BYTES):
        factors, held = load_row32(src_b + offset), load_row32(dst + offset)
        if not _is_zero(src_b + offset, 1):
            if largest(where((factors ^ last_factors | held ^ last_held) == 0, 0, 1)):
                total = matrix_unit.dot(weights, src_b + offset, _ALL_BITS, held, phase, wide, wormhole)
                last_factors, last_held = factors, held
            store_row32(dst + offset, total)


def pools(address: int, _: int, __: int) -> int:
    """Each of `count` rows of DST gains the rows of depth × columns faces at `src_a`, times the weights at `src_b`.

    The `columns` faces of a step go through a fidelity phase together.
    """
    job = _job_at(address)
    weights, swapped = address_of(job.weights), job.swapped
    for step in range(job.count * job.depth):
        dst = job.dst + step // job.depth * ROW_BYTES
        for phase in range(job.phases):
            for face in range(step * job.columns, (step + 1) * job.columns):
                data, factors = job.src_a + face * _FACE_BYTES, job.src_b + face * ROW_BYTES
                if not _is_zero(data, 16) and not _is_zero(factors, 1):
                    matrix_unit.prepare_weights(weights, data, _ALL_BITS, phase, swapped)
                    held = load_row32(dst)
                    total = matrix_unit.dot(weights, factors, _ALL_BITS, held, phase, job.wide, job.wormhole, swapped)
                    store_row32(dst, total)
    return 0
