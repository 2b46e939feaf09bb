"""A tensor as ttnn prints it."""

import math

import numpy as np

from engine.hosts.builtin.tensor import Tensor

_OPENING = "ttnn.Tensor("
_EDGE = 2


def tensor_text(tensor: Tensor) -> str:
    spec = tensor.spec
    ending = f", shape={tensor.shape!r}, dtype=DataType::{spec.dtype.name}, layout=Layout::{spec.layout.name})"
    if not tensor.is_allocated():
        return f"{_OPENING}<buffer is not allocated>{ending}"
    stored = tensor.read().padded_values().reshape(spec.matrix_shape)
    # ttnn counts rows in the logical shape and looks them up in the padded one, so later matrices show padding.
    values = stored[: math.prod(spec.shape_2d[:-1]), : spec.shape_2d[-1]].reshape(spec.shape)
    return _OPENING + _nested(values, 0, _number_format(stored, spec.dtype.is_integer)) + ending


def _number_format(stored: np.ndarray, integers: bool) -> str:
    if integers:
        return "%5d"
    sizes = np.abs(stored.astype(np.float32))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    wide = sizes.size and (sizes.max() / 1000 > sizes.min() or sizes.max() > 1e8 or sizes.min() < 1e-4)
    return "% .4e" if wide else "%7.4f"


def _nested(values: np.ndarray, depth: int, form: str) -> str:
    if values.ndim == 0:
        return (form if math.isfinite(values) else "%7.4f") % values.item()
    elided = len(values) > 2 * _EDGE
    shown = [*range(_EDGE), *range(len(values) - _EDGE, len(values))] if elided else range(len(values))
    parts = [_nested(np.asarray(values[position]), depth + 1, form) for position in shown]
    if elided:
        parts.insert(_EDGE, " ..." if values.ndim == 1 else "...")
    separator = ", " if values.ndim == 1 else "," + "\n" * min(values.ndim - 1, 2) + " " * (len(_OPENING) + depth + 1)
    return f"[{separator.join(parts)}]"
