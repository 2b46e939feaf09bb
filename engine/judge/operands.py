"""An op's inputs as torch tensors for its reference, and how exact each is. Importing this imports torch."""

import math
from typing import Any

import numpy as np
import torch

from engine.explain.causes import unset_elements
from engine.hardware.chunks import chunks_of
from engine.hardware.formats import FLOAT32
from engine.judge.cases import Run
from engine.judge.propagation import SMALLEST_NORMAL, Rounding, sizes
from engine.judge.reference import Reference
from engine.recording.snapshots import Snapshot
from engine.torch_bridge import as_numpy, as_torch


class Operands:
    """Decoding is most of the time for a large weight, so one reading leaves the next what it has not changed."""

    def __init__(self, reference: Reference, run: Run, dtype: Any) -> None:
        self._snapshots = {number: run.operands[number] for number in reference.operand_numbers}
        self._dtype = dtype
        self._decoded: dict[int, tuple[Any, int]] = {}  # With torch's count of its changes in place.

    @torch.inference_mode(False)
    def take(self) -> dict[int, Any]:
        for number, snapshot in self._snapshots.items():
            tensor, version = self._decoded.get(number, (None, 0))
            if tensor is None or tensor.requires_grad or tensor._version != version:
                tensor = values_of(snapshot, self._dtype)
                self._decoded[number] = tensor, tensor._version
        return {number: tensor for number, (tensor, _) in self._decoded.items()}


def values_of(snapshot: Snapshot, dtype: Any = torch.float32) -> Any:
    """A fresh tensor of floats of this type, or of int64; or with None, in the stored format."""
    if snapshot.spec.dtype.is_block and dtype is not None:
        return as_torch(snapshot.values()).to(dtype).contiguous()  # Decoding has made it afresh.
    return widened(snapshot.values(), dtype)


def widened(values: np.ndarray, dtype: Any) -> Any:
    if dtype is None:
        return as_torch(np.array(values))
    if values.dtype.kind in "iu":
        return as_torch(values.astype(np.int64))
    return as_torch(values).to(dtype, copy=True, memory_format=torch.contiguous_format)


def doubt_in(operand: Any, snapshot: Snapshot, rounding: Rounding) -> Any:
    """An input is exact as it is stored, unless the unpacker cuts it, or nothing has written it."""
    spec, doubt = snapshot.spec, None
    if operand.is_floating_point() and operand.numel():
        if spec.dtype is FLOAT32 and rounding.bits < FLOAT32.precision:
            doubt = sizes(operand).mul_(rounding.step)
        if _has_denormals(operand):
            size = sizes(operand)
            doubt = size.where(size < SMALLEST_NORMAL, 0 if doubt is None else doubt)
    if snapshot.unset is not False:
        is_unset = as_torch(spec.unpad(spec.arrange(unset_elements(snapshot))))
        operand.masked_fill_(is_unset, 0)
        doubt = (torch.zeros(operand.shape) if doubt is None else doubt).masked_fill(is_unset, math.inf)
    return doubt


def _has_denormals(values: Any) -> bool:
    bits = as_numpy(values.float()).reshape(-1).view(np.uint32)
    # Doubling drops the sign. Less one, the bits of zero wrap round to the largest integer.
    return any((bits[chunk] * np.uint32(2) - np.uint32(1)).min() < 0xFFFFFF for chunk in chunks_of(bits))
