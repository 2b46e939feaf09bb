"""The matrix unit's arithmetic on arrays of float32, bit for bit. The unpacker has cut them to 10 fraction bits.

Each function gives what DST holds afterwards. numba is loaded only when one is first needed.
"""

from enum import Enum
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from engine.hardware.tiles import FACE, TILE_ELEMENTS

TF32_FRACTION = 10
BFLOAT16_FRACTION = 7


class MathFidelity(Enum):
    """The value is the number of partial products that a multiplication adds up."""

    LoFi = 1
    HiFi2 = 2
    HiFi3 = 3
    HiFi4 = 4


class Mode(NamedTuple):
    fidelity: MathFidelity
    wide: bool  # DST has 32 bits.
    wormhole: bool


@cache
def _native() -> tuple[Any, Any]:
    from engine.hardware import fpu_loops
    from engine.native import compiling

    return fpu_loops, compiling


@cache
def load() -> None:
    """Loading takes far longer than a small op, so it belongs with opening a device. Compiling can wait for a need."""
    loops, compiling = _native()
    for loop in (loops.elementwise, loops.products, loops.pools):
        if compiling.is_cached(loop):
            compiling.entry_point(loop)


def _run(loop: Any, src_a: np.ndarray, src_b: np.ndarray, dst: np.ndarray, mode: Mode, **sizes: int) -> np.ndarray:
    loops, compiling = _native()
    job, (src_a, src_b) = np.zeros((), loops.JOB), map(np.ascontiguousarray, (src_a, src_b))
    addresses = {"src_a": src_a.ctypes.data, "src_b": src_b.ctypes.data, "dst": dst.ctypes.data}
    for name, value in {**addresses, **sizes, "phases": mode.fidelity.value, "wide": mode.wide}.items():
        job[name] = value
    job["wormhole"] = mode.wormhole
    compiling.entry_point(loop).ctypes(job.ctypes.data, 0, 0)
    return dst


def _start(earlier: np.ndarray | None, shape: tuple[int, ...]) -> np.ndarray:
    return np.zeros(shape, np.float32) if earlier is None else np.array(np.broadcast_to(earlier, shape), order="C")


def elementwise(function: str, a: np.ndarray, b: np.ndarray, earlier: np.ndarray | None, mode: Mode) -> np.ndarray:
    """`function` is add, subtract or multiply. The last axis is a multiple of 16."""
    loops = _native()[0]
    a, b = np.broadcast_arrays(a, b, *([] if earlier is None else [earlier]))[:2]
    code = getattr(loops, function.upper())
    return _run(loops.elementwise, a, b, _start(earlier, a.shape), mode, count=a.size // FACE, function=code)


def matmul(left: np.ndarray, right: np.ndarray, earlier: np.ndarray | None, depth: int, mode: Mode) -> np.ndarray:
    """Blocks of tiles, as (blocks, tiles, elements)."""
    count, rows, columns = len(left), left.shape[1] // depth, right.shape[1] // depth
    right = np.broadcast_to(right, (count, *right.shape[1:]))
    dst = _start(earlier, (count, rows * columns, TILE_ELEMENTS))
    return _run(_native()[0].products, right, left, dst, mode, count=count, rows=rows, depth=depth, columns=columns)


def pool(faces: np.ndarray, weights: np.ndarray, earlier: np.ndarray | None, mode: Mode) -> np.ndarray:
    """Faces as (blocks, faces, 16, 16) → one row a block: the sum of all their rows, each times its weight."""
    count, depth = faces.shape[:2]
    weights, dst = np.broadcast_to(weights, (count, depth, FACE)), _start(earlier, (count, FACE))
    return _run(_native()[0].pools, faces, weights, dst, mode, count=count, depth=depth, columns=1)


def row_sums(faces: np.ndarray, weights: np.ndarray, earlier: np.ndarray | None, mode: Mode) -> np.ndarray:
    """Pairs of transposed faces as (blocks, tiles, 2, 16, 16) → a block's 16 row sums, with a weight a column.

    On the chip it is a matmul whose result has one column. Turning it on its side fills all 16 lanes.
    """
    count, depth = faces.shape[:2]
    weights, dst = np.broadcast_to(weights, (count, depth, 2, FACE)), _start(earlier, (count, FACE))
    sizes = {"count": count, "depth": depth, "columns": 2, "swapped": True}
    return _run(_native()[0].pools, faces, weights, dst, mode, **sizes)
