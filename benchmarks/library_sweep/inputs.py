"""The words that recipes are written in, and the arguments of an op that has no recipe."""

import math
import re
from functools import cache, partial
from typing import Any

import torch
import ttnn

TILE = (1, 1, 32, 32)
ROWS = ttnn.ROW_MAJOR_LAYOUT
_BY_KIND = {
    "Tensor": "t()",
    "ComplexTensor": "pair()",
    "float": "0.75",
    "int": "2",
    "MeshDevice": "device",
    "MemoryConfig": "DRAM",
}
_BY_NAME = {"dim": "3", "dtype": "ttnn.float32", "shape": "[1, 1, 32, 32]"}
# What a tensor has unless its recipe says otherwise. The sensitivity benchmark varies these.
settings = {"magnitude": 1.0, "dtype": ttnn.bfloat16, "shape": TILE}
opening: dict[str, Any] = {"mesh": None}  # The fields of a table.Setup.


@cache
def device() -> Any:
    if opening["mesh"] is None:
        return ttnn.open_device(device_id=0, l1_small_size=16384)
    ttnn.set_fabric_config(getattr(ttnn.FabricConfig, opening["fabric"]))
    return ttnn.open_mesh_device(ttnn.MeshShape(*opening["mesh"]), l1_small_size=16384)


def tensor(values: Any, dtype: Any = None, layout: Any = ttnn.TILE_LAYOUT, memory: Any = None, **rest: Any) -> Any:
    on_host = ttnn.from_torch(torch.as_tensor(values), dtype=dtype or settings["dtype"], layout=layout, **rest)
    return ttnn.to_device(on_host, device(), memory_config=memory or ttnn.DRAM_MEMORY_CONFIG)


def dealt(values: Any, dtype: Any = None, **placement: Any) -> Any:
    """Each chip gets a share of the first dimension."""
    if (mesh := opening["mesh"]) and 1 in mesh:
        placement["mesh_mapper"] = ttnn.ShardTensor2dMesh(device(), mesh, [0 if size > 1 else None for size in mesh])
    elif mesh:
        placement["mesh_mapper"] = ttnn.ShardTensorToMesh(device(), dim=0)
    return tensor(values, dtype, **placement)


def _for_all_chips(shape: Any) -> tuple[int, ...]:
    first, *rest = shape or settings["shape"]
    return first * math.prod(opening["mesh"] or ()), *rest


def uniform(*shape: int, low: float = -2, high: float = 2, **placement: Any) -> Any:
    """A range that a recipe has narrowed is the op's domain, and keeps its size."""
    magnitude = settings["magnitude"] if (low, high) in ((-2, 2), (0.25, 4)) else 1
    return dealt((torch.rand(_for_all_chips(shape)) * (high - low) + low) * magnitude, **placement)


def integers(*shape: int, low: int = 0, high: int = 32, dtype: Any = ttnn.int32, **placement: Any) -> Any:
    return dealt(torch.randint(low, high, _for_all_chips(shape), dtype=torch.int32), dtype, **placement)


def cores(count: int, first: int = 0) -> Any:
    """They are counted along rows of eight."""
    places = (ttnn.CoreCoord(index % 8, index // 8) for index in range(first, first + count))
    return ttnn.CoreRangeSet([]).merge(ttnn.CoreRangeSet([ttnn.CoreRange(place, place) for place in places]))


def sharded(kind: str, height: int, width: int, count: int = 1, first: int = 0) -> Any:
    shard = ttnn.ShardSpec(cores(count, first), [height, width], ttnn.ShardOrientation.ROW_MAJOR)
    return ttnn.MemoryConfig(getattr(ttnn.TensorMemoryLayout, f"{kind.upper()}_SHARDED"), ttnn.BufferType.L1, shard)


def blocks(height: int, width: int, rows: int = 2, columns: int = 2) -> Any:
    grid = ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(columns - 1, rows - 1))])
    shard = ttnn.ShardSpec(grid, [height, width], ttnn.ShardOrientation.ROW_MAJOR)
    return ttnn.MemoryConfig(ttnn.TensorMemoryLayout.BLOCK_SHARDED, ttnn.BufferType.L1, shard)


def in_banks(kind: str, height: int, width: int, count: int) -> Any:
    """Sharded over the first banks of DRAM."""
    banks = ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(count - 1, 0))])
    shard = ttnn.ShardSpec(banks, [height, width], ttnn.ShardOrientation.ROW_MAJOR)
    return ttnn.MemoryConfig(getattr(ttnn.TensorMemoryLayout, f"{kind.upper()}_SHARDED"), ttnn.BufferType.DRAM, shard)


def nd_sharded(*shard: int, count: int = 2, buffer: Any = ttnn.BufferType.L1) -> Any:
    return ttnn.MemoryConfig(buffer, ttnn.NdShardSpec(ttnn.Shape(shard), cores(count)))


def signal() -> Any:
    grid = device().compute_with_storage_grid_size()
    return ttnn.create_global_semaphore(device(), ttnn.num_cores_to_corerangeset(grid.x * grid.y, grid, True), 0)


@cache
def _halves() -> list[Any]:
    return device().create_submeshes(ttnn.MeshShape(1, 1))


def sockets() -> tuple[Any, Any, Any, Any]:
    """A tensor and a socket on the first chip, and those on the second."""
    end = ttnn.MeshCoreCoord(ttnn.MeshCoordinate(0, 0), ttnn.CoreCoord(0, 0))
    config = ttnn.SocketConfig([ttnn.SocketConnection(end, end)], ttnn.SocketMemoryConfig(ttnn.BufferType.L1, 8192))
    out, into = ttnn.create_socket_pair(*_halves(), config)
    sent, taken = (ttnn.from_torch(torch.randn(TILE), ttnn.bfloat16, layout=ROWS, device=half) for half in _halves())
    return sent, out, taken, into


def _mesh_words() -> dict[str, Any]:
    ones = dict.fromkeys(("M_block_size", "N_block_size", "subblock_h", "subblock_w"), 1)
    return {
        **{"signal": signal, "sockets": sockets, "at": ttnn.MeshCoordinate, "LINE": ttnn.Topology.Linear},
        "signals": lambda count: [signal() for _ in range(count)],
        "each": partial(dealt, layout=ROWS),
        "minimal": lambda side=2, depth=1: ttnn.MinimalMatmulConfig(
            **ones, K_block_size=depth, compute_with_storage_grid_size=ttnn.CoreCoord(side, side)
        ),
    }


def words() -> dict[str, Any]:
    return {
        **(_mesh_words() if opening["mesh"] else {}),
        **{"torch": torch, "ttnn": ttnn, "device": device(), "cores": cores, "sharded": sharded, "tensor": tensor},
        **{"blocks": blocks, "banks": in_banks, "nd": nd_sharded, "in_dram": ttnn.BufferType.DRAM},
        **{"high": partial(sharded, "height"), "wide": partial(sharded, "width")},
        **{"t": uniform, "ints": integers, "ROWS": ROWS, "DRAM": ttnn.DRAM_MEMORY_CONFIG, "L1": ttnn.L1_MEMORY_CONFIG},
        **{"f32": ttnn.float32, "i32": ttnn.int32, "u32": ttnn.uint32, "u16": ttnn.uint16, "bf16": ttnn.bfloat16},
        "rows": lambda *shape, **rest: uniform(*shape, layout=ROWS, **rest),
        "positive": lambda *shape, **rest: uniform(*shape, low=0.25, high=4, **rest),
        "indices": lambda values, dtype=ttnn.int32, **rest: tensor(values, dtype, ROWS, **rest),
        "zeros": lambda *shape, **rest: tensor(torch.zeros(shape or TILE), **rest),
        "pair": lambda: ttnn.complex_tensor(uniform(), uniform()),
        "host": lambda *shape, layout=ROWS: ttnn.from_torch(torch.randn(shape or TILE), ttnn.bfloat16, layout=layout),
        "chunks": lambda size=32: ttnn.SDPAProgramConfig(
            compute_with_storage_grid_size=(2, 1), q_chunk_size=size, k_chunk_size=size
        ),
    }


def from_signature(operation: Any) -> str | None:
    """The required arguments of the overload that takes most tensors, if their types say enough."""
    function = getattr(operation.function, "__wrapped__", operation.function)
    signatures = getattr(function, "__nb_signature__", None) or getattr(function.__call__, "__nb_signature__", ())
    written = filter(None, (_required_arguments(signature[0]) for signature in signatures))
    return max(written, key=lambda arguments: arguments.count("t()"), default=None)


def _required_arguments(signature: str) -> str | None:
    parameters = signature.partition("(")[2].rpartition(") ->")[0]
    arguments, by_keyword = [], False
    for parameter in re.split(r", (?=[*/]|\w+:)", parameters):
        name, _, annotation = parameter.partition(": ")
        by_keyword |= name == "*" or " = " in annotation
        if annotation and " = " not in annotation:
            kinds = [kind.rpartition(".")[2] for kind in annotation.split(" | ")]
            value = _BY_NAME.get(name) or next((value for kind, value in _BY_KIND.items() if kind in kinds), None)
            if value is None:
                return None
            arguments.append(f"{name}={value}" if by_keyword else value)
    return ", ".join(arguments)
