"""tril and triu."""

from collections.abc import Callable

import numpy as np

from engine.errors import require
from engine.hosts.builtin.operation import expect, operation
from engine.hosts.builtin.ops import host, layout, pointwise
from engine.hosts.builtin.ops.kernels.elementwise import Step
from engine.hosts.builtin.ops.outputs import output_spec, scratch
from engine.hosts.builtin.tensor import Tensor
from engine.placement.config import Layout, MemoryConfig


def _triangle(name: str) -> Callable[..., Tensor]:
    def op(input_tensor: Tensor, *, diagonal: int = 0, memory_config: MemoryConfig | None = None) -> Tensor:
        """As in ttnn it multiplies by a mask, so in float32 an inf that should go becomes NaN."""
        own = input_tensor.spec
        require(
            not (not own.tiled and own.derive(layout=Layout.TILE).has_padding),
            f"{name} cannot tilize a row-major tensor of shape {list(own.shape)}. Use ttnn.to_layout first.",
        )
        expect(lambda torch, x: getattr(x.reshape(own.shape_2d), name)(diagonal).reshape(own.shape), input_tensor)
        kept = getattr(np, name)(np.ones(own.shape_2d[-2:], np.float32), diagonal)
        mask = host.from_values(
            kept, scratch(input_tensor, own.shape[-2:], layout.row_dtype(own.dtype), Layout.TILE), input_tensor.home
        )
        spec = output_spec(input_tensor, memory_config, layout=Layout.TILE)
        return pointwise.run(name, [input_tensor, mask], [Step("multiply")], spec)

    return operation(op, name)


tril, triu = _triangle("tril"), _triangle("triu")
