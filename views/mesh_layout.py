"""How a mesh mapper deals a tensor out to the chips."""

import math
from dataclasses import dataclass

from engine.hardware.addresses import round_up
from views.errors import NotApplicable
from views.text import count

Dims = tuple[int | None, ...]


@dataclass(frozen=True)
class Dealing:
    """One dim is cut across all chips, row by row. Of two, the first is cut down the rows. None is for copies."""

    shape: tuple[int, ...]
    mesh: tuple[int, int]
    dims: Dims

    def __post_init__(self) -> None:
        if any(dim is not None and not -len(self.shape) <= dim < len(self.shape) for dim in self.dims):
            raise NotApplicable(f"A tensor of shape {list(self.shape)} has dims 0 to {len(self.shape) - 1}.")
        if len(self._cuts) < sum(dim is not None for dim in self.dims):
            raise NotApplicable("The two dims must differ. To cut one across all the chips, name it once.")
        for dim, (pieces, _) in self._cuts.items():
            if self.shape[dim] % pieces:
                padded = round_up(self.shape[dim], pieces)
                raise NotApplicable(
                    f"{count(pieces, 'chip')} do not divide dim {dim}, which has {self.shape[dim]:,}. "
                    f"Pad it to {padded:,}."
                )

    @property
    def _cuts(self) -> dict[int, tuple[int, int]]:
        """For each dim that is cut: into how many pieces, and how many chips in a row have the same one."""
        rows, columns = self.mesh
        ways = [(rows * columns, 1)] if len(self.dims) == 1 else [(rows, columns), (columns, 1)]
        return {dim % len(self.shape): way for dim, way in zip(self.dims, ways, strict=True) if dim is not None}

    @property
    def shard_shape(self) -> tuple[int, ...]:
        return tuple(size // self._cuts.get(dim, (1, 1))[0] for dim, size in enumerate(self.shape))

    def summary(self) -> str:
        copies = math.prod(self.mesh) // math.prod(pieces for pieces, _ in self._cuts.values())
        kept = "" if copies == 1 else f", and each value is on {count(copies, 'chip')}"
        return "On a mesh of {}×{}, each chip has {} of {}{}.".format(
            *self.mesh, list(self.shard_shape), list(self.shape), kept
        )

    def text(self) -> str:
        columns, lines = self.mesh[1], [self.summary(), f"  mesh_mapper={self._mapper()}", ""]
        for position in range(math.prod(self.mesh)):
            parts = [":"] * len(self.shape)
            for dim, (pieces, run) in self._cuts.items():
                start = position // run % pieces * self.shard_shape[dim]
                parts[dim] = f"{start}:{start + self.shard_shape[dim]}"
            lines.append("  ({},{})  [{}]".format(*divmod(position, columns), ", ".join(parts)))
        return "\n".join([*lines, "", "On each chip:"])

    def _mapper(self) -> str:
        if not self._cuts:
            return "ttnn.ReplicateTensorToMesh(mesh)"
        if len(self.dims) == 1:
            return f"ttnn.ShardTensorToMesh(mesh, dim={self.dims[0]})"
        return f"ttnn.ShardTensor2dMesh(mesh, {self.mesh}, dims={self.dims})"
