"""Indices that an op returns. Equal values may come in any order, so indices are judged by what they select."""

from typing import Any

import torch

from engine.judge.propagation import SMALLEST_NORMAL
from engine.judge.survey import Selection


def wrong_indices(got: Any, source: Any, dim: int, values: Any, share: float) -> tuple[Any, str] | None:
    """Flags those that are out of range, select other than `values`, or come twice; and says which."""
    size = source.shape[dim] if source.dim() else 1
    if (is_outside := (got < 0) | (got >= size)).any():
        return is_outside, f"It is an index, and dimension {dim % max(source.dim(), 1)} has only {size:,} places."
    chosen = source.gather(dim, got).double()
    is_alike = torch.isclose(chosen, values.double(), share, SMALLEST_NORMAL, equal_nan=True)
    if not is_alike.all():
        return ~is_alike, "It is an index, and selects another value."
    ordered, order = got.sort(dim=dim, stable=True)
    is_repeat = torch.cat([torch.zeros_like(got.narrow(dim, 0, 1)).bool(), ordered.diff(dim=dim) == 0], dim)
    if is_repeat.any():
        return torch.zeros_like(is_repeat).scatter(dim, order, is_repeat), "It is an index, and comes twice."
    return None


def against_selection(got: Any, selection: Selection, share: float) -> tuple[Any, str] | None:
    source, dim, indices = selection
    source = source.reshape(-1) if not source.dim() else source
    shape = [*source.shape]
    shape[dim] = -1
    found = wrong_indices(got.reshape(shape), source, dim, source.gather(dim, indices.reshape(shape)), share)
    return found and (found[0].reshape(got.shape), found[1])


def against_own_values(got: Any, values: Any, source: Any) -> tuple[Any, str] | None:
    """With no reference, for an op that returns some of its input's values, and integers of the same shape."""
    if (
        got.shape != values.shape
        or values.dim() != source.dim()
        or not got.numel()
        or not torch.isin(values, source).all()
    ):
        return None
    shorter = [dim for dim in range(source.dim()) if values.shape[dim] != source.shape[dim]]
    dims = shorter or [dim for dim in reversed(range(source.dim())) if source.shape[dim] > 1]
    if len(shorter) > 1 or not dims:
        return None
    found = [wrong_indices(got, source, dim, values, 0) for dim in dims]
    return found[0] if all(found) else None
