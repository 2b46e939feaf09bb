"""Writing into a key or value cache, whose shape is [batch, heads, positions, size]."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.errors import require
from engine.hardware.formats import BFLOAT16
from engine.hardware.tiles import TILE
from engine.hosts.builtin.operation import expect, operation
from engine.hosts.builtin.ops import host, mover, permuting, pointwise, slicing
from engine.hosts.builtin.ops.configs import ComputeKernelConfig
from engine.hosts.builtin.ops.kernels.elementwise import Step
from engine.hosts.builtin.ops.outputs import require_tiled, scratch
from engine.hosts.builtin.tensor import Tensor, with_shape
from engine.placement.config import DRAM_MEMORY_CONFIG


def _check(cache: Tensor, new: Tensor) -> None:
    require_tiled("a cache update", cache, new)
    require(len(cache.shape) == len(new.shape) == 4, "The cache and the input must have rank 4")
    require(new.shape[0] == 1, f"Input tensor batch size must be 1 but got {new.shape[0]}")
    for what, dim in (("height", 1), ("width", 3)):
        require(
            new.padded_shape[dim] == cache.padded_shape[dim],
            f"Input tensor {what} ({new.shape[dim]}) must equal cache tensor {what} ({cache.shape[dim]})",
        )


def _write_tiles(name: str, tiles: Tensor, cache: Tensor, corner: Sequence[int]) -> Tensor:
    parts = [mover.runs(mover.cells(tiles), mover.box(tiles), mover.box(cache, corner))]
    return mover.move(name, parts, [tiles, cache], cache)


@operation
def fill_cache(cache_tensor: Tensor, input_tensor: Tensor, batch_idx: int, *, update_idx: int = 0) -> Tensor:
    """Whole tiles are copied, so as in ttnn the input's padding goes into the cache too."""
    cache, rows = cache_tensor, input_tensor.padded_shape[-2]
    _check(cache, input_tensor)
    require(input_tensor.dtype is cache.dtype, "Input and cache tensors must have same dtype!")
    require(
        0 <= batch_idx < cache.shape[0],
        f"Batch index ({batch_idx}) must be less than cache tensor batch size ({cache.shape[0]})",
    )
    require(update_idx % TILE == 0, f"Fill update_idx ({update_idx}) must be a multiple of TILE_HEIGHT (32)")
    require(
        0 <= update_idx <= cache.padded_shape[2] - rows,
        f"Fill update_idx ({update_idx}) + input tensor height ({rows}) must be <= cache height ({cache.shape[2]})",
    )
    whole = with_shape(input_tensor, input_tensor.padded_shape)

    def reference(torch: Any, before: Any, new: Any) -> Any:
        after = before.clone()
        place = after[batch_idx, :, update_idx : update_idx + rows]
        place.copy_(new[0, :, : place.shape[1], : place.shape[2]])
        return after

    expect(reference, cache, whole)
    return _write_tiles("fill_cache", whole, cache, [batch_idx, 0, update_idx // TILE, 0])


@operation
def update_cache(
    cache: Tensor,
    input: Tensor,
    update_idx: int,
    *,
    batch_offset: int = 0,
    compute_kernel_config: ComputeKernelConfig | None = None,
) -> Tensor:
    """The input is [1, heads, batch, size]. Each user's row goes to the same position, by way of its row of tiles."""
    _check(cache, input)
    (batch, heads, length, size), users = cache.shape, input.padded_shape[2]
    require(batch <= users, f"Cache tensor batch size ({batch}) must be <= input tensor height ({users})")
    require(
        batch_offset == 0 or 0 < batch_offset <= TILE - batch,
        f"Batch offset ({batch_offset}) + cache tensor batch size ({batch}) must be <= 32",
    )
    require(0 <= update_idx < length, f"update_idx {update_idx} is outside the cache's {length} positions")
    whole, chosen = with_shape(input, (1, heads, users, size)), range(batch_offset, batch_offset + batch)

    def reference(torch: Any, before: Any, new: Any) -> Any:
        after = before.clone()
        after[:, :, update_idx] = new[0, :, chosen.start : chosen.stop].transpose(0, 1)
        return after

    narrow = compute_kernel_config is not None and not compute_kernel_config.fp32_dest_acc_en
    expect(reference, cache, whole)
    rows = slicing.sliced(whole, [range(1), range(heads), chosen, range(size)], DRAM_MEMORY_CONFIG)
    rows = permuting.permuted(rows, [2, 1, 0, 3], scratch(rows, [batch, heads, 1, size]), 0)
    rows, top = pointwise.as_dtype(rows, BFLOAT16) if narrow else rows, update_idx // TILE * TILE
    strip = slicing.sliced(
        cache, [range(batch), range(heads), range(top, min(top + TILE, length)), range(size)], DRAM_MEMORY_CONFIG
    )
    is_new = np.arange(top, top + strip.shape[2])[:, None] == update_idx
    mask = host.from_values(is_new, scratch(strip, is_new.shape, BFLOAT16), cache.home)
    merged = pointwise.run("where", [mask, rows, strip], [Step("where")], scratch(strip))
    return _write_tiles("update_cache", merged, cache, [0, 0, top // TILE, 0])
