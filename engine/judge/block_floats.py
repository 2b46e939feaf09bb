"""What a block float's shared exponent costs its values."""

from typing import Any

import numpy as np

from engine.explain import causes
from engine.hardware import codec
from engine.hardware.chunks import chunks_of
from engine.hardware.formats import DataType
from engine.hardware.tiles import FACE
from engine.recording.findings import Finding
from engine.recording.model import Op, Recording
from engine.recording.snapshots import Snapshot
from engine.torch_bridge import as_torch, load_torch

_OUTLIER = 32  # times the ordinary values beside it, which then keep at most two of the seven bits of bfloat8_b
_FEWEST_DAMAGED = 3  # Of a group, for an outlier to be worth a word.
_TOO_SMALL_TO_SQUARE = 1e-15


def group_sizes(values: Any) -> Any:
    """For each element of a torch tensor, the largest finite size among the 16 that would share its exponent."""
    sizes = values.abs().nan_to_num(0, 0).reshape(-1, values.shape[-1] if values.dim() else 1)
    width = sizes.shape[-1]
    groups = load_torch().nn.functional.pad(sizes, (0, -width % FACE)).unflatten(-1, (-1, FACE)).amax(-1)
    return groups.repeat_interleave(FACE, -1)[:, :width].reshape(values.shape)


def stored_steps(output: Snapshot) -> Any:
    spec = output.spec
    return as_torch(spec.unpad(spec.arrange(codec.block_steps(output.raw, spec.dtype))))


def lost_digits(recording: Recording, op: Op, output: Snapshot, wanted: np.ndarray, are_given: bool) -> Finding | None:
    """`wanted` has one row a page. Only values that the script gave are expected to be of like sizes."""
    spec = output.spec
    if not spec.volume:
        return None
    crushed, outvoted = np.zeros(wanted.shape, bool), np.zeros(wanted.shape, bool)
    raw, all_pages = output.raw, np.arange(spec.page_count)
    for chunk in chunks_of(wanted):
        has_outlier = _has_outlier(wanted[chunk])
        is_padding = ~spec.logical_elements(all_pages[chunk]) if spec.has_padding else np.zeros((1, 1), bool)
        if len(rows := np.flatnonzero(has_outlier.any(axis=1) | is_padding.any(axis=1))):
            pages = all_pages[chunk][rows]
            stored, padding = codec.decode(raw[pages], spec.dtype), is_padding[rows] if spec.has_padding else None
            crushed[pages], damaged = _losses(wanted[pages], stored, padding, spec.dtype)
            is_spoiled = has_outlier[rows] & (damaged.reshape(len(rows), -1, FACE).sum(axis=-1) >= _FEWEST_DAMAGED)
            outvoted[pages] = damaged & is_spoiled.repeat(FACE, axis=-1)
    if crushed.any():
        if op.golden is not None and op.outputs[0] is output:
            op.golden.values, op.golden.wrong = wanted, crushed
        return causes.crushed(recording, op, output, crushed, wanted)
    return causes.crushed(recording, op, output, outvoted, wanted, False) if are_given and outvoted.any() else None


@np.errstate(all="ignore")
def _losses(
    values: np.ndarray, stored: np.ndarray, is_padding: np.ndarray | None, dtype: DataType
) -> tuple[np.ndarray, np.ndarray]:
    """Of values meant for block-float tiles: those lost to padding, and the others that are far off."""
    damaged = np.abs(stored - values) * 8 > np.abs(values)
    if is_padding is None:
        return np.zeros(values.shape, bool), damaged
    crushed = codec.lost_to_padding(np.where(is_padding, stored, values), is_padding, dtype)
    return crushed, damaged & ~crushed & ~is_padding


@np.errstate(all="ignore")
def _has_outlier(pages: np.ndarray) -> np.ndarray:
    """For each group. Only one or two count: the small values of an ordinary spread are what a block float gives up."""
    sizes, ones = np.abs(pages).reshape(-1, FACE), np.ones(FACE, np.float32)
    # Sorting is slow. With two outliers at most, a group's sum is under 2.5 times its largest size, and so its length.
    sums = sizes @ ones
    groups = np.flatnonzero(~(sums > 2.5 * np.sqrt(np.square(sizes) @ ones) + _TOO_SMALL_TO_SQUARE) & (sums != 0))
    groups = groups[~(sums[groups] > 2.5 * codec.group_max(sizes[groups].ravel()))]
    sizes, found = np.sort(sizes[groups], axis=-1), np.zeros(len(sizes), bool)
    lone, paired = (~(sizes[:, -1 - outliers] * _OUTLIER >= sizes[:, -outliers]) for outliers in (1, 2))
    found[groups] = lone | (paired & (sizes[:, -3] > 0))
    return found.reshape(len(pages), -1)
