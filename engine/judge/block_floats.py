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


def group_sizes(values: Any) -> Any:
    """For each element of a torch tensor, the largest finite size among the 16 that would share its exponent."""
    sizes = values.abs().nan_to_num(0, 0).reshape(-1, values.shape[-1] if values.dim() else 1)
    width = sizes.shape[-1]
    groups = load_torch().nn.functional.pad(sizes, (0, -width % FACE)).unflatten(-1, (-1, FACE)).amax(-1)
    return groups.repeat_interleave(FACE, -1)[:, :width].reshape(values.shape)


def stored_steps(output: Snapshot) -> Any:
    """For each element, the distance between two neighbouring values under its group's exponent."""
    spec = output.spec
    exponents = output.raw[:, : spec.dtype.header_bytes].astype(np.int32)
    steps = np.ldexp(np.float32(1), exponents - 126 - spec.dtype.precision).repeat(FACE, axis=-1)
    return as_torch(spec.unpad(spec.arrange(steps)))


def lost_digits(recording: Recording, op: Op, output: Snapshot, wanted: np.ndarray, are_given: bool) -> Finding | None:
    """`wanted` has one row a page. Only values that the script gave are expected to be of like sizes."""
    spec = output.spec
    if not spec.volume:
        return None
    crushed, outvoted = losses = [np.zeros(wanted.shape, bool) for _ in range(2)]
    raw, pages = output.raw, np.arange(spec.page_count)
    for chunk in chunks_of(wanted):
        is_padding = ~spec.logical_elements(pages[chunk]) if spec.has_padding else None
        found = _exponent_losses(wanted[chunk], codec.decode(raw[chunk], spec.dtype), is_padding, spec.dtype)
        for whole, part in zip(losses, found, strict=True):
            # Zeros that are never written take no memory.
            if part.any():
                whole[chunk] = part
    if crushed.any():
        if op.golden is not None and op.outputs[0] is output:
            op.golden.values, op.golden.wrong = wanted, crushed
        return causes.crushed(recording, op, output, crushed, wanted)
    return causes.crushed(recording, op, output, outvoted, wanted, False) if are_given and outvoted.any() else None


@np.errstate(all="ignore")
def _exponent_losses(
    values: np.ndarray, stored: np.ndarray, is_padding: np.ndarray | None, dtype: DataType
) -> tuple[np.ndarray, np.ndarray]:
    """Of values meant for block-float tiles: those lost to padding, and those lost to one far larger neighbour."""
    crushed, outvoted = np.zeros(values.shape, bool), np.zeros(values.shape, bool)
    damaged = np.abs(stored - values) * 8 > np.abs(values)
    if is_padding is not None:
        crushed = codec.lost_to_padding(np.where(is_padding, stored, values), is_padding, dtype)
        damaged &= ~crushed & ~is_padding
    # The product adds up the bytes of a word in its highest one.
    halves = damaged.reshape(-1, FACE).view(np.uint64)
    counts = (halves[:, 0] + halves[:, 1]) * np.uint64(0x0101010101010101) >> np.uint64(56)
    groups = np.flatnonzero(counts >= 3)
    # Only one or two outliers count: the small values of an ordinary spread are what a block float gives up.
    sizes = np.abs(values.reshape(-1, FACE)[groups])
    # Sorting is slow. With two outliers at most, a group's sum cannot be much more than twice its largest size.
    may_have = ~(sizes @ np.full(FACE, 1 / FACE, np.float32) > codec.group_max(sizes.ravel()) * (2.5 / FACE))
    groups, sizes = groups[may_have], np.sort(sizes[may_have], axis=-1)
    lone, paired = (~(sizes[:, -1 - outliers] * _OUTLIER >= sizes[:, -outliers]) for outliers in (1, 2))
    groups = groups[lone | (paired & (sizes[:, -3] > 0))]
    outvoted.reshape(-1, FACE)[groups] = damaged.reshape(-1, FACE)[groups]
    return crushed, outvoted
