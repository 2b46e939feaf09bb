"""rand, randn and dropout. A seed gives the same numbers each time, but not the chip's own."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.errors import require
from engine.hardware import codec
from engine.hardware.formats import BFLOAT16, FLOAT32, DataType
from engine.hosts.builtin.device import Device
from engine.hosts.builtin.operation import operation
from engine.hosts.builtin.ops import layout as layouts
from engine.hosts.builtin.ops import pointwise
from engine.hosts.builtin.ops.builder import DST_TILES, Builder, busiest, even_block, split_pages
from engine.hosts.builtin.ops.configs import ComputeKernelConfig
from engine.hosts.builtin.ops.kernels import elementwise, tiles
from engine.hosts.builtin.ops.kernels.elementwise import Step
from engine.hosts.builtin.tensor import Tensor, allocate
from engine.placement.config import DRAM_MEMORY_CONFIG, Layout, MemoryConfig
from engine.placement.spec import TensorSpec
from engine.program import WRITER
from engine.runtime.session import current


def _drawn(
    name: str,
    spec: TensorSpec,
    device: Device,
    seed: int | None,
    steps: Sequence[Step],
    low: float = 0.0,
    high: float = 1.0,
) -> Tensor:
    """With no seed, each op of a run gets another, so that the run as a whole repeats."""
    output = allocate(spec if spec.tiled else spec.derive(layout=Layout.TILE, memory=DRAM_MEMORY_CONFIG), device)
    builder = Builder(name, split_pages(output))
    block = even_block(busiest(builder.work), DST_TILES // 2)
    builder.cb(tiles.CB_OUT, "out", spec.dtype, 2 * block)
    seed = (1 << 31) + current().programs if seed is None else int(seed)
    builder.compute(
        elementwise.random_compute, low=low, high=high, normal=name == "randn", seed=seed, steps=steps, block=block
    )
    builder.dataflow(WRITER, tiles.write_tiles, output=output.accessor, block=block)
    return layouts.in_layout(builder.launch([], output), spec)


def _below(limit: float, dtype: DataType) -> float:
    """The largest value of a format that is less than the limit."""
    held = codec.host_values(np.array([limit], np.float32), FLOAT32 if dtype is FLOAT32 else BFLOAT16)
    return float((held if float(held[0]) < limit else np.nextafter(held, np.full_like(held, -np.inf)))[0])


@operation
def rand(
    shape: Sequence[int],
    device: Device,
    *,
    dtype: DataType = BFLOAT16,
    layout: Layout = Layout.TILE,
    memory_config: MemoryConfig = DRAM_MEMORY_CONFIG,
    low: float = 0.0,
    high: float = 1.0,
    seed: int = 0,
    mesh_mapper: Any = None,
) -> Tensor:
    """Uniform in [low, high). As in ttnn, the seed 0 means no seed."""
    require(dtype is not DataType.UINT8, "[ttnn::rand] Output dtype DataType::UINT8 is not supported.")
    require(low < high, f"Uniform range lower bound must be less than upper bound, got [{low}, {high})")
    steps = [Step("minimum", (_below(high, FLOAT32 if dtype.is_integer else dtype),))]
    steps += [Step("typecast", (dtype,))] if dtype.is_integer else []
    spec = TensorSpec(tuple(shape), dtype, layout, memory_config)
    return _drawn("rand", spec, device, seed or None, steps, float(low), float(high))


@operation
def randn(
    shape: Sequence[int],
    device: Device,
    *,
    dtype: DataType = BFLOAT16,
    layout: Layout = Layout.TILE,
    memory_config: MemoryConfig = DRAM_MEMORY_CONFIG,
    compute_kernel_config: ComputeKernelConfig | None = None,
    seed: int | None = None,
) -> Tensor:
    require(dtype in (FLOAT32, BFLOAT16), "Randn: Output tensor must be Float32 or Bfloat16")
    narrow = compute_kernel_config is not None and not compute_kernel_config.fp32_dest_acc_en
    steps = [Step("typecast", (BFLOAT16,))] if narrow else []
    return _drawn("randn", TensorSpec(tuple(shape), dtype, layout, memory_config), device, seed, steps)


@operation
def dropout(
    input_tensor: Tensor,
    probability: float,
    scale: float,
    seed: int,
    *,
    use_per_device_seed: bool = True,
    memory_config: MemoryConfig | None = None,
    output_tensor: Tensor | None = None,
) -> Tensor:
    """On one device, a seed for each is that seed."""
    require(0 <= probability <= 1, f"Dropout probability must be between 0 and 1, not {probability}")
    require(not input_tensor.dtype.is_integer, f"Unsupported data type {input_tensor.dtype.name} for dropout")
    dtype = (output_tensor or input_tensor).dtype
    steps = [Step("dropout", (float(probability), float(scale))), *pointwise.conversion(input_tensor.dtype, dtype)]
    spec = pointwise.result_spec([input_tensor], dtype, memory_config)
    return pointwise.run("dropout", [input_tensor], steps, spec, output_tensor, seed=int(seed))
