"""The quick look at an output, which settles most. It works in chunks that stay in the processor's cache."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from engine.hardware import codec
from engine.recording.snapshots import Snapshot
from engine.torch_bridge import as_numpy, as_torch, load_torch

_CHUNK_ELEMENTS = 1 << 17
_SAMPLES = 1021
_NEAR_STEPS = 4  # Of bfloat16, which is less than any share.


def usual_size(values: np.ndarray) -> float:
    """The upper quartile of a sample, which a few huge values do not sway."""
    values = values.reshape(-1)
    # An odd stride does not keep to the same few columns.
    sizes = np.abs(values[:: values.size // _SAMPLES | 1].astype(np.float32))
    sizes = np.sort(sizes[np.isfinite(sizes)])
    return float(sizes[len(sizes) * 3 // 4]) if sizes.size else 0.0


def is_close(got: Any, wanted: Any, share: float, usual: float) -> bool:
    """Whether each error is within a share of the wanted value and the usual size together."""
    for mine, theirs in zip(*(side.reshape(-1).split(_CHUNK_ELEMENTS) for side in (got, wanted)), strict=True):
        if share and mine.dtype is theirs.dtype is load_torch().bfloat16:
            # Neighbouring values have neighbouring bits, and integers are quicker to compare.
            steps = as_numpy(mine).view(np.uint16) - as_numpy(theirs).view(np.uint16) + np.uint16(_NEAR_STEPS)
            if not len(far := np.flatnonzero(steps > 2 * _NEAR_STEPS)):
                continue
            mine, theirs = mine[far], theirs[far]
        theirs = theirs.float()
        if not mine.float().sub(theirs).abs_().sub_(theirs.abs(), alpha=share).max() <= share * usual:
            return False
    return True


def is_close_by_pages(
    golden: Callable[[list[Any]], Any], inputs: list[Snapshot], output: Snapshot, share: float
) -> bool:
    """An elementwise op gives the same on pages as on matrices, so nothing need be untilized."""
    spec, usual = output.spec, None
    cuts = {(one.spec.shape, one.spec.padded_shape, one.spec.page_shape) for one in (*inputs, output)}
    if len(cuts) > 1 or spec.has_padding or any(one.spec.dtype.is_integer for one in (*inputs, output)):
        return False
    for *operands, got in _chunks([*inputs, output]):
        wanted = golden([operand.clone() for operand in operands])
        if getattr(wanted, "shape", None) != got.shape or wanted.is_complex():
            return False
        usual = usual_size(as_numpy(wanted)) if usual is None else usual
        if not is_close(got, wanted, share, usual):
            return False
    return True


def _chunks(snapshots: list[Snapshot]) -> Iterator[list[Any]]:
    spec = snapshots[0].spec
    step = max(_CHUNK_ELEMENTS // spec.page_elements, 1)
    for start in range(0, spec.page_count, step):
        yield [as_torch(codec.decode(one.raw[start : start + step], one.spec.dtype)) for one in snapshots]
