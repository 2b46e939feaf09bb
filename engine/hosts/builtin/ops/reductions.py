"""sum, mean, max, min, var and std, and the norm of a vector."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from engine.effects.contractions import PoolType
from engine.errors import not_modelled, require
from engine.hardware.formats import FLOAT32, INT32, UINT32, USUAL_FLOATS
from engine.hosts.builtin.operation import expect, operation
from engine.hosts.builtin.ops import host, layout, pointwise
from engine.hosts.builtin.ops.configs import WIDE_DST, ComputeKernelConfig, wide_default
from engine.hosts.builtin.ops.kernels.elementwise import Step
from engine.hosts.builtin.ops.keywords import on_chosen_cores, only_at_default
from engine.hosts.builtin.ops.outputs import (
    output_spec,
    require_dtype,
    require_fillable,
    require_shard_spec,
    require_tiled,
    scratch,
)
from engine.hosts.builtin.ops.reducer import Reduction, kept, plain_tiles, reduced
from engine.hosts.builtin.ops.short_rows import reduced_densely
from engine.hosts.builtin.tensor import Tensor
from engine.placement.config import Layout, MemoryConfig, TensorMemoryLayout
from engine.placement.fitting import without_idle_cores
from engine.placement.spec import TensorSpec

Dims = int | Sequence[int] | None


def reduced_dims(tensor: Tensor, dim: Dims) -> list[int]:
    """Counted from the end."""
    rank = len(tensor.shape)
    given = list(dim) if isinstance(dim, Sequence) else [] if dim is None else [dim]
    for position, one in enumerate(map(operator.index, given)):
        require(
            -max(rank, 1) <= one < max(rank, 1),
            f"Unsupported dim {one} at index {position}. After possible adjustment, needs to be at least 0 and less "
            f"than rank {rank}, or exactly 0 for a rank 0 tensor.",
        )
    dims = sorted(int(one) % rank - rank for one in given or range(rank)) if rank else [-1]
    require(len(set(dims)) == len(dims), f"reduce dim list contains a duplicate axis: {given}")
    return dims


def reduced_shape(tensor: Tensor, dims: Sequence[int], keepdim: bool) -> list[int]:
    rank = len(tensor.shape)
    return kept(tensor.shape, dims) if keepdim else [n for d, n in enumerate(tensor.shape) if d - rank not in dims]


def _layout(name: str, own: TensorSpec, dims: Sequence[int]) -> Layout:
    """ttnn has row-major programs only for some sums and means."""
    by_rows = name in ("sum", "mean") and not own.dtype.is_integer and own.memory.interleaved and list(dims) != [-2, -1]
    over_batches = name == "sum" and own.dtype is not FLOAT32 and dims[0] < -2
    return own.layout if by_rows and not over_batches else Layout.TILE


def _result_spec(
    tensor: Tensor, dims: Sequence[int], keepdim: bool, memory: MemoryConfig | None, wanted: Layout
) -> TensorSpec:
    require_shard_spec(tensor, memory)
    own = tensor.spec.memory
    dtype = tensor.dtype if wanted is Layout.TILE else layout.row_dtype(tensor.dtype)
    spec = output_spec(tensor, memory, reduced_shape(tensor, dims, keepdim), dtype, wanted)
    if not spec.tiled and not spec.shape:
        spec = replace(spec, padded_to=(1,))
    one_shard = spec.memory.shard_spec and spec.matrix_shape == spec.memory.shard_spec.extent
    if memory is None and own.memory_layout is TensorMemoryLayout.HEIGHT_SHARDED and list(dims) == [-2] and one_shard:
        spec = spec.derive(
            memory=MemoryConfig(TensorMemoryLayout.WIDTH_SHARDED, own.buffer_type, spec.memory.shard_spec)
        )
    return spec if keepdim or memory else without_idle_cores(spec)


def _expect(name: str, tensor: Tensor, dims: Sequence[int], keepdim: bool, how: Reduction, correction: bool) -> None:
    count = math.prod(tensor.spec.shape_2d[dim] for dim in dims)

    def reference(torch: Any, x: Any) -> Any:
        x = x if how.factor == 1 else x * how.factor
        if name not in ("var", "std"):
            return getattr(torch, {"max": "amax", "min": "amin"}.get(name, name))(x, dims, keepdim=keepdim)
        if count <= correction:
            return x.new_full(reduced_shape(tensor, dims, keepdim), math.nan)
        return getattr(torch, name)(x.double(), dims, keepdim=keepdim, correction=int(correction))

    expect(reference, tensor)


def _folded(how: Reduction, tensor: Tensor, dims: Sequence[int], spec: TensorSpec) -> Tensor:
    return reduced(tensor, dims, how, spec)


def _variance(
    name: str, how: Reduction, count: int, divisor: int, tensor: Tensor, dims: Sequence[int], spec: TensorSpec
) -> Tensor:
    """var or std, from the squares of the distances to the mean."""
    tiles, config = plain_tiles(tensor), how.config
    mean = reduced(tiles, dims, Reduction(how.pool, config, divisor=count))
    squares = pointwise.run(name, [tiles, mean], [Step("squared_difference")], scratch(tiles, dtype=config.held))
    root = [Step("sqrt")] if name == "std" else []
    return reduced(squares, dims, Reduction(how.pool, config, False, how.factor * how.factor, divisor, root), spec)


def _reduction(name: str, pool: PoolType) -> Callable[..., Tensor]:
    @on_chosen_cores
    def op(
        input_tensor: Tensor,
        dim: Dims = None,
        keepdim: bool = False,
        *,
        memory_config: MemoryConfig | None = None,
        compute_kernel_config: ComputeKernelConfig | None = None,
        scalar: float = 1.0,
        correction: bool | None = True,
        fast_and_approximate_mode: bool = False,
        output_layout: Layout | None = None,
    ) -> Tensor:
        dims, own, corrects = reduced_dims(input_tensor, dim), input_tensor.spec, correction is None or bool(correction)
        count, is_variance = math.prod(own.shape_2d[d] for d in dims), name in ("var", "std")
        integers = (UINT32, INT32) if name in ("sum", "max", "min") else ()
        require_dtype(input_tensor, (*USUAL_FLOATS, *integers), f"The input of {name}")
        if not is_variance:
            require_fillable(input_tensor)
        spec = _result_spec(input_tensor, dims, keepdim, memory_config, output_layout or _layout(name, own, dims))
        if not own.volume:
            require(count or pool is PoolType.SUM, f"Expected reduction dim to have non-zero size for {name}")
            return host.from_values(np.full(spec.shape, 0 if name == "sum" else math.nan), spec, input_tensor.home)
        config = compute_kernel_config or (WIDE_DST if is_variance else wide_default(input_tensor.home.chip))
        mirrored = {PoolType.MAX: PoolType.MIN, PoolType.MIN: PoolType.MAX}.get(pool, pool) if scalar < 0 else pool
        cuts = fast_and_approximate_mode or own.dtype is not FLOAT32
        how = Reduction(mirrored, config, cuts, scalar, count if name == "mean" else 1)
        _expect(name, input_tensor, dims, keepdim, how, corrects)
        reduce = (
            partial(_variance, name, how, count, count - 1 if corrects else count)
            if is_variance
            else partial(_folded, how)
        )
        return reduced_densely(input_tensor, dims, spec, reduce)

    return operation(op, name)


OPS = {name: _reduction(name, PoolType.SUM) for name in ("sum", "mean", "var", "std")}
OPS |= {"max": _reduction("max", PoolType.MAX), "min": _reduction("min", PoolType.MIN)}


@operation
@only_at_default(output=None)
def moreh_norm(
    input: Tensor,
    p: float,
    *,
    dim: Dims = None,
    keepdim: bool = False,
    memory_config: MemoryConfig | None = None,
    compute_kernel_config: ComputeKernelConfig | None = None,
) -> Tensor:
    """As in ttnn, the last two dimensions stay even without keepdim."""
    require_tiled("moreh_norm", input)
    require_dtype(input, USUAL_FLOATS[:2], "The input of moreh_norm")
    if not 0 < p < math.inf:
        raise not_modelled(f"ttnn.moreh_norm(p={p})")
    dims, config, tiles = reduced_dims(input, dim), compute_kernel_config or WIDE_DST, plain_tiles(input)
    sizes = enumerate(kept(input.shape, dims), start=-len(input.shape))
    spec = output_spec(input, memory_config, [size for d, size in sizes if keepdim or d >= -2 or d not in dims])

    def reference(torch: Any, x: Any) -> Any:
        return torch.linalg.vector_norm(x, p, dims).reshape(spec.shape)

    expect(reference, input)
    powers = pointwise.run(
        "power", [tiles], [Step("abs"), Step("power", (float(p),))], scratch(tiles, dtype=config.held)
    )
    return reduced(powers, dims, Reduction(PoolType.SUM, config, steps=[Step("power", (1 / p,))]), spec)
