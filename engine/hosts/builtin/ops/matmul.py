"""matmul and linear."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.errors import not_modelled, refusal, require
from engine.hardware.cores import CoreCoord, CoreGrid, as_range_set
from engine.hardware.formats import FLOAT32, DataType
from engine.hardware.fpu import MathFidelity
from engine.hosts.builtin.operation import expect, operation
from engine.hosts.builtin.ops import (
    functions,
    host,
    matmul_checks,
    matmul_choice,
    matmul_memory,
    permuting,
    pointwise,
    reducer,
    reshaping,
)
from engine.hosts.builtin.ops.builder import require_room, room_for_cbs
from engine.hosts.builtin.ops.configs import NARROW_DST, ComputeKernelConfig, wide_default
from engine.hosts.builtin.ops.kernels.elementwise import Step
from engine.hosts.builtin.ops.keywords import only_at_default, refuse_changed_fields
from engine.hosts.builtin.ops.matmul_configs import FIXED_FIELDS, MatmulProgramConfig, Multicasting, Problem, Reuse
from engine.hosts.builtin.ops.outputs import agreed_dtype, make_output, output_spec, require_tiled, scratch
from engine.hosts.builtin.ops.products import Accumulation, product
from engine.hosts.builtin.tensor import Tensor, with_shape
from engine.placement.config import DRAM_MEMORY_CONFIG, L1_MEMORY_CONFIG, MemoryConfig, Tile
from engine.placement.spec import TensorSpec


@dataclass(frozen=True)
class _Call:
    a: Tensor
    b: Tensor
    bias: Tensor | None
    flips: tuple[bool, bool]  # Whether each operand is transposed first.


def default_config(a: Tensor, b: Tensor, dtype: DataType, tuned: bool) -> ComputeKernelConfig:
    """As in ttnn, a core grid or a program config, which is `tuned`, lowers the fidelity. So do two block floats."""
    fidelity = MathFidelity.LoFi if tuned or (a.dtype.is_block and b.dtype.is_block) else MathFidelity.HiFi2
    if a.dtype is b.dtype is FLOAT32:
        fidelity = wide_default(a.home.chip).math_fidelity
    wide = dtype is FLOAT32
    return ComputeKernelConfig(math_fidelity=fidelity, fp32_dest_acc_en=wide, packer_l1_acc=not wide)


def _matrix(tensor: Tensor, transposed: bool) -> Tensor:
    tiles = reducer.plain_tiles(tensor)
    if len(tiles.shape) == 1:
        tiles = with_shape(tiles, tiles.spec.shape_2d)
    if not transposed:
        return tiles
    return permuting.transpose(tiles, -2, -1, memory_config=None if tiles.is_sharded() else DRAM_MEMORY_CONFIG)


def _shapes(call: _Call) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Of the product of matrices, and of the result, which lacks the dimensions that a vector was given."""
    a, b = call.a.spec, call.b.spec
    (m, width), (height, n) = (
        s.shape_2d[-2:][:: -1 if flip else 1] for s, flip in zip((a, b), call.flips, strict=True)
    )
    require(
        width == height,
        f"The width of the first tensor must be equal to the height of the second tensor. Mismatch: width={width} "
        f"height={height}",
    )
    a_batch, b_batch = a.shape[:-2], b.shape[:-2]
    require(
        math.prod(b_batch) == 1 or a_batch == b_batch or (len(a_batch) == len(b_batch) and math.prod(a_batch) == 1),
        f"bmm (non-bcast matmul) expects input tensors of shapes BCMK*BCKN=BCMN, not {list(a.shape)} and "
        f"{list(b.shape)}. Only one matrix can be broadcast; use ttnn.repeat for the rest.",
    )
    batch = np.broadcast_shapes(a_batch, b_batch)
    return (*batch, m, n), (*batch, *([m] if len(a.shape) > 1 else []), *([n] if len(b.shape) > 1 else []))


def _biased_shape(shape: Sequence[int], bias: Tensor | None) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(shape, () if bias is None else bias.shape)
    except ValueError:
        raise refusal(f"The bias does not broadcast to the output, {list(shape)}") from None


def _expect(call: _Call, shape: Sequence[int], steps: Sequence[Step]) -> None:
    def linear(torch: Any, x: Any, y: Any, *bias: Any) -> Any:
        x, y = (side.mT if flip and side.dim() > 1 else side for side, flip in zip((x, y), call.flips, strict=True))
        total = (x @ y).reshape(shape)
        return total + bias[0] if bias else total

    expect(
        lambda torch, *tensors: functions.chained(torch, linear(torch, *tensors), steps),
        *(tensor for tensor in (call.a, call.b, call.bias) if tensor is not None),
    )


def plan(
    problem: Problem, given: MatmulProgramConfig | None, grid: CoreCoord | None, room: int
) -> tuple[MatmulProgramConfig | None, Accumulation]:
    """The program config that ttnn would run, once checked, and how it sums."""
    if given is not None:
        refuse_changed_fields(given, FIXED_FIELDS)
    config = given or matmul_choice.choose(problem, grid, room)
    matmul_checks.check(config, problem)
    if config is None:
        return None, Accumulation(problem.compute)
    partial, in_l1 = problem.partial_dtype(config), problem.adds_in_l1(config)
    return config, Accumulation(problem.compute, config.in0_block_w, partial, in_l1)


def _fuses_bias(call: _Call, width: int, tuned: bool, memory: MemoryConfig) -> bool:
    """ttnn adds one row of bias in the same program, if B is one matrix and no memory config was its only hint."""
    bias, one_matrix = call.bias, len(call.b.shape) > 1 and math.prod(call.b.shape[:-2]) == 1
    is_row = bias is not None and bias.spec.tiled and bias.spec.volume == bias.spec.shape_2d[-1] == width
    plain = memory == DRAM_MEMORY_CONFIG and call.a.memory_config() != L1_MEMORY_CONFIG
    return is_row and one_matrix and len(call.a.shape) > 1 and (tuned or plain)


@only_at_default(output_tile=Tile(), global_cb=None, sub_device_id=None, prefetcher_pipes=[], in0_column_offset=None)
def _linear(
    input_tensor_a: Tensor,
    input_tensor_b: Tensor,
    *,
    bias: Tensor | None = None,
    transpose_a: bool = False,
    transpose_b: bool = False,
    memory_config: MemoryConfig | None = None,
    dtype: DataType | None = None,
    program_config: MatmulProgramConfig | None = None,
    activation: Any = None,
    compute_kernel_config: ComputeKernelConfig | None = None,
    core_grid: CoreGrid | None = None,
    optional_output_tensor: Tensor | None = None,
) -> Tensor:
    a, b, given = input_tensor_a, input_tensor_b, optional_output_tensor
    require(a.shape and b.shape, "ttnn.matmul: Both arguments to matmul need to be at least 1D")
    require_tiled("matmul", a, b)
    require(not a.dtype.is_integer and not b.dtype.is_integer, "Unsupported data format: matmul takes no integers")
    require(
        core_grid is None or program_config is None, "Cannot use both user core grid/coordinates and a program config"
    )
    dtype = agreed_dtype(dtype, given, a.dtype)
    if dtype.is_integer:
        raise not_modelled(f"ttnn.matmul(dtype={dtype.label}), which gives the bits of floats,")
    memory = (memory_config or DRAM_MEMORY_CONFIG) if given is None else given.memory_config()
    call = _Call(a, b, bias, (transpose_a and len(a.shape) > 1, transpose_b or len(b.shape) == 1))
    full_shape, shape = _shapes(call)
    biased_shape, grid = _biased_shape(shape, bias), CoreCoord(core_grid.x, core_grid.y) if core_grid else None
    tuned, chip = bool(grid or program_config), a.home.chip
    config = compute_kernel_config or default_config(a, b, dtype, tuned)
    fused = functions.activation_steps(getattr(program_config, "fused_activation", None))
    asked = functions.activation_steps(activation)
    steps, room = fused + asked, room_for_cbs(a.home)
    a, b = map(_matrix, (a, b), call.flips)
    if not a.spec.volume or not b.spec.volume:
        zeros = host.from_values(np.zeros(shape), scratch(a, shape, dtype), a.home)
        return _finish(zeros, bias, steps, output_spec(a, memory, biased_shape, dtype), given)
    fuses = not isinstance(program_config, Reuse) and _fuses_bias(call, full_shape[-1], tuned, memory)
    problem = Problem(a.spec, b.spec, bias.dtype if bias is not None and fuses else None, dtype, memory, config, chip)
    chosen, how = plan(problem, program_config, grid, room)
    _expect(call, shape, steps)
    inner_bias, outer_bias = (bias, None) if fuses and chosen else (None, bias)
    # ttnn fuses the activation that it is asked for only when it is given a core grid.
    inner, outer = ([], steps) if outer_bias is not None else (steps, []) if grid else (fused, asked)
    shards = matmul_memory.output_memory(chosen, problem)
    spec = TensorSpec(full_shape if inner_bias is None else biased_shape, dtype, a.layout, shards)
    last = outer_bias is None and not outer and spec.shape == biased_shape
    output = make_output(a, spec, given if last else None)
    cores = getattr(chosen, "compute_with_storage_grid_size", chip.grid)
    if program_config is not None:
        require_room(a.home, as_range_set(cores).cores(), matmul_memory.cbs_of(program_config, problem))
    product(a, b, output, how, inner_bias, inner, cores if tuned and isinstance(chosen, Multicasting) else None)
    if last:
        return output
    if shape != full_shape:
        output = reshaping.reshaped(output, scratch(output, shape))
    final = spec if spec.shape == biased_shape else output_spec(output, memory, biased_shape)
    return _finish(output, outer_bias, outer, final, given)


def _finish(
    result: Tensor, bias: Tensor | None, steps: Sequence[Step], spec: TensorSpec, given: Tensor | None
) -> Tensor:
    """The bias and the activation that were not fused."""
    if bias is not None:
        fpu = None if result.dtype is bias.dtype is FLOAT32 else NARROW_DST
        return pointwise.run("bias", [result, bias], [Step("add"), *steps], spec, given, fpu=fpu)
    return pointwise.run("activation", [result], steps, spec, given)


@functools.wraps(_linear)
def _matmul(*operands: Tensor, **options: Any) -> Tensor:
    if "bias" in options:
        raise TypeError("ttnn.matmul has no argument `bias`. Use ttnn.linear.")
    return _linear(*operands, **options)


linear, matmul = operation(_linear, "linear"), operation(_matmul, "matmul")
