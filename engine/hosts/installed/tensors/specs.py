"""ttnn's description of a tensor, as one of ours. Python's tensors and the graph's nodes give the same texts."""

import math
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from engine import limits
from engine.hardware.chips import Chip
from engine.hardware.cores import CoreCoord, CoreRange, CoreRangeSet
from engine.hardware.formats import DataType
from engine.hardware.tiles import TILE
from engine.placement.config import BufferType, Layout, MemoryConfig, ShardOrientation, ShardSpec, TensorMemoryLayout
from engine.placement.pages import PageMap, interleaved, place
from engine.placement.spec import TensorSpec


@dataclass(frozen=True)
class Told:
    """What ttnn tells of a tensor."""

    shape: tuple[int, ...]
    dtype: str
    layout: str
    memory: str = ""  # Empty on the host.
    padded_shape: tuple[int, ...] | None = None
    has_plain_tiles: bool = True  # They are 32×32, and not transposed.

    @property
    def in_dram(self) -> bool:
        return "BufferType::L1" not in self.memory

    def describe(self) -> str:
        return f"{list(self.shape)} {self.dtype.lower()}"


def told_by(tensor: Any, memory_config: Any) -> Told:
    tile, layout = tensor.tile, tensor.layout.name
    is_plain = layout != "TILE" or (list(tile.tile_shape) == [TILE, TILE] and not tile.transpose_of_faces)
    memory = "" if memory_config is None else str(memory_config)
    return Told(tuple(tensor.shape), tensor.dtype.name, layout, memory, tuple(tensor.padded_shape), is_plain)


def told_in_graph(node: dict[str, Any]) -> Told:
    dtype, layout = (node[key].rpartition("::")[2] for key in ("dtype", "layout"))
    return Told(_numbers(node["shape"]), dtype, layout, node["memory_config"])


@lru_cache(maxsize=1024)
def spec_of(told: Told) -> TensorSpec | None:
    """None for a format, a tile or a sharding that a TensorSpec cannot express."""
    try:
        spec = TensorSpec(told.shape, DataType[told.dtype], Layout[told.layout], _memory(told))
        if told.padded_shape not in (None, spec.padded_shape):
            spec = spec.derive(padded_to=told.padded_shape)
    except (LookupError, RuntimeError):
        return None
    is_paged_evenly = spec.page_count * spec.page_elements == spec.matrix_shape[0] * spec.matrix_shape[1]
    return spec if told.has_plain_tiles and is_paged_evenly else None


def placed(told: Told, chip: Chip) -> tuple[TensorSpec, PageMap] | None:
    try:
        return (spec, place(spec, chip)) if (spec := spec_of(told)) else None
    except RuntimeError:
        return None


def as_banks(in_dram: bool, size: int, dtype_name: str, chip: Chip) -> tuple[TensorSpec, PageMap]:
    """Any buffer can be shown as it lies, with one row for each bank."""
    dtype = DataType.__members__.get(dtype_name, DataType.UINT8)
    dtype = DataType.UINT8 if dtype.is_block or size % dtype.itemsize else dtype
    pages = interleaved(chip, in_dram, size)
    memory = MemoryConfig(buffer_type=BufferType.DRAM if in_dram else BufferType.L1)
    return TensorSpec((len(pages.nodes), size // dtype.itemsize), dtype, Layout.ROW_MAJOR, memory), pages


def _memory(told: Told) -> MemoryConfig:
    if not told.memory:
        return MemoryConfig()
    kind = TensorMemoryLayout[re.findall(r"TensorMemoryLayout::(\w+)", told.memory)[0]]
    buffer_type = BufferType.DRAM if told.in_dram else BufferType.L1
    if kind is TensorMemoryLayout.INTERLEAVED:
        return MemoryConfig(kind, buffer_type)
    pattern = r"\bshard_spec=ShardSpec.grid=(.*?)shape=(.*?)orientation=ShardOrientation::(\w+)"
    grid, shape, orientation = re.findall(pattern, told.memory)[0]
    numbers = _numbers(grid)
    corners = [CoreCoord(*pair) for pair in zip(numbers[::2], numbers[1::2], strict=True)]
    cores = CoreRangeSet([CoreRange(*pair) for pair in zip(corners[::2], corners[1::2], strict=True)])
    return MemoryConfig(kind, buffer_type, ShardSpec(cores, _numbers(shape), ShardOrientation[orientation]))


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)))


def plain_spec(told: Told) -> TensorSpec:
    """A row-major tensor on the host that can hold the same values."""
    dtype = DataType.__members__.get(told.dtype, DataType.INT32 if "INT" in told.dtype else DataType.FLOAT32)
    # Dimensions past the most that a spec has are folded into the first.
    extra = max(len(told.shape) - limits.MAX_RANK, 0)
    shape = (math.prod(told.shape[: extra + 1]), *told.shape[extra + 1 :]) if extra else told.shape
    return TensorSpec(shape, DataType.FLOAT32 if dtype.is_block else dtype, Layout.ROW_MAJOR)


def memory_text(memory: str) -> str:
    try:
        return _memory(Told((), "", "", memory)).describe()
    except LookupError:
        return " ".join(re.findall(r"(?:TensorMemoryLayout|BufferType)::(\w+)", memory))
