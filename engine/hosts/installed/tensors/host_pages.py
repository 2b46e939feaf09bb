"""The bytes of the installed ttnn's tensors on the host."""

from types import ModuleType
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from engine.placement.spec import TensorSpec
from engine.recording.snapshots import same_bits
from engine.torch_bridge import as_numpy

_SAMPLED_BYTES = 64


class HostPages:
    """A tensor is one op's output and another's input, and may be on several chips. One array serves for all."""

    def __init__(self, ttnn: ModuleType) -> None:
        self._ttnn = ttnn
        self._known: WeakValueDictionary[tuple[object, ...], np.ndarray] = WeakValueDictionary()

    def of(self, tensor: Any, spec: TensorSpec) -> np.ndarray:
        lent = self._lent_tiles(tensor, spec)
        pages = _from_values(tensor, spec) if lent is None else lent
        key = pages.shape, pages.flat[:: pages.size // _SAMPLED_BYTES | 1].tobytes()
        if (known := self._known.get(key)) is None or not same_bits(known, pages):
            known = self._known[key] = pages.copy() if pages is lent else pages
        return known

    def _lent_tiles(self, tensor: Any, spec: TensorSpec) -> np.ndarray | None:
        """A view of ttnn's own buffer, which spares unpacking it and packing it again. Older releases lend none."""
        if not (spec.tiled and hasattr(tensor, "host_buffer")):
            return None
        buffer = tensor.host_buffer()
        shards = map(buffer.get_shard, self._ttnn.MeshCoordinateRange(buffer.shape()))
        raws = [np.from_dlpack(shard).view(np.uint8) for shard in shards if shard is not None]
        fits = [raw.size for raw in raws] == [spec.page_count * spec.page_bytes]
        return raws[0].reshape(spec.page_count, spec.page_bytes) if fits else None


def _from_values(tensor: Any, spec: TensorSpec) -> np.ndarray:
    padded = as_numpy(tensor.to_torch_with_padded_shape())
    if padded.size != np.prod(spec.padded_shape):
        return spec.to_pages(as_numpy(tensor.to_torch()))
    return spec.derive(shape=spec.padded_shape).to_pages(padded)
