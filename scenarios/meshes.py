"""Putting values on a mesh, and reading them back."""

from typing import Any

from scenarios.lazy import ttnn

__tilescope_internal__ = True


def dealt_out(values: Any, mesh: Any, dim: int) -> Any:
    """Each chip gets its shard of one dimension."""
    on_host = ttnn.from_torch(values, layout=ttnn.TILE_LAYOUT, mesh_mapper=ttnn.ShardTensorToMesh(mesh, dim=dim))
    return ttnn.to_device(on_host, mesh)


def read_back(tensor: Any, mesh: Any) -> Any:
    """The chips' shards, joined along the first dimension."""
    return ttnn.to_torch(tensor, mesh_composer=ttnn.ConcatMeshToTensor(mesh, dim=0))
