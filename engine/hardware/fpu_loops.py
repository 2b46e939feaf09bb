"""Loops of the matrix unit over whole tiles, compiled with numba. Each takes the address of a job."""

import numpy as np

from engine.hardware import matrix_unit
from engine.hardware.matrix_unit import ROW_BYTES, WEIGHT_BYTES
from engine.native.compiling import compiled, inlined
from engine.native.pointers import address_of, viewer
from engine.native.vectors import largest, load_row32, row_of, store_row32

_FACE_BYTES = 16 * ROW_BYTES
_TILE_BYTES = 4 * _FACE_BYTES
_EXPONENT, _SIGN, _ALL_BITS = 0x7F800000, -0x80000000, -1
ADD, SUBTRACT, MULTIPLY = range(3)
_FIELDS = ("src_a", "src_b", "dst", "count", "rows", "depth", "columns", "face_columns", "function", "phases")
JOB = np.dtype(
    [*((name, np.int64) for name in _FIELDS), ("wide", bool), ("wormhole", bool), ("weights", np.uint8, WEIGHT_BYTES)],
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


@compiled
def _add_products(weights: int, src_b: int, dst: int, rows: int, phase: int, wide: bool, wormhole: bool) -> None:
    """Rows of DST gain those of SrcB times the prepared face. A row of zeros, such as padding, adds nothing."""
    for offset in range(0, rows * ROW_BYTES, ROW_BYTES):
        if not _is_zero(src_b + offset, 1):
            earlier = load_row32(dst + offset)
            store_row32(
                dst + offset, matrix_unit.dot(weights, src_b + offset, _ALL_BITS, earlier, phase, wide, wormhole)
            )


def products(address: int, _: int, __: int) -> int:
    """For each of `count` blocks, DST gains rows × depth tiles of SrcB times depth × columns tiles of SrcA.

    A tile along the depth goes through every fidelity phase, each with both its halves, before the next one starts.
    With `face_columns` at 0, SrcA is `depth` faces that fold into one row of DST, each through every phase in turn.
    """
    job = _job_at(address)
    weights, pools = address_of(job.weights), job.face_columns == 0
    for block in range(job.count):
        for step in range(job.depth):
            for phase in range(job.phases):
                for part in range(1 if pools else 2 * job.columns * job.face_columns):
                    if pools:
                        face = block * job.depth + step
                        src_a, src_b = job.src_a + face * _FACE_BYTES, job.src_b + face * ROW_BYTES
                        dst, strips = job.dst + block * ROW_BYTES, 1
                    else:
                        half, across = divmod(part, job.columns * job.face_columns)
                        column, side = divmod(across, job.face_columns)
                        tile = (block * job.depth + step) * job.columns + column
                        src_a = job.src_a + tile * _TILE_BYTES + (2 * half + side) * _FACE_BYTES
                        src_b = job.src_b + (block * job.rows * job.depth + step) * _TILE_BYTES + half * _FACE_BYTES
                        dst = job.dst + (block * job.rows * job.columns + column) * _TILE_BYTES + side * _FACE_BYTES
                        strips = 2 * job.rows
                    if _is_zero(src_a, 16):
                        continue
                    matrix_unit.prepare_weights(weights, src_a, _ALL_BITS, phase)
                    for strip in range(strips):
                        row, lower = strip >> 1, (strip & 1) * 2 * _FACE_BYTES
                        left, out = row * job.depth * _TILE_BYTES + lower, row * job.columns * _TILE_BYTES + lower
                        _add_products(
                            weights, src_b + left, dst + out, 1 if pools else 16, phase, job.wide, job.wormhole
                        )
    return 0
