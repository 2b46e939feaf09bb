"""Scaled dot-product attention, for whole sequences and for one step of decoding."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.errors import not_modelled, require
from engine.hardware.addresses import round_up
from engine.hardware.formats import BFLOAT16, DataType
from engine.hardware.fpu import MathFidelity
from engine.hardware.tiles import TILE
from engine.hosts.builtin.operation import expect, operation
from engine.hosts.builtin.ops import host, permuting, pointwise, reshaping, slicing, softmax
from engine.hosts.builtin.ops.attention_configs import SDPAProgramConfig, checked_cores, require_room_for_chunks
from engine.hosts.builtin.ops.builder import only_on
from engine.hosts.builtin.ops.configs import ComputeKernelConfig
from engine.hosts.builtin.ops.kernels.elementwise import Step
from engine.hosts.builtin.ops.keywords import only_at_default
from engine.hosts.builtin.ops.outputs import output_spec, scratch
from engine.hosts.builtin.ops.products import Accumulation, product
from engine.hosts.builtin.tensor import Tensor, allocate
from engine.placement.config import DRAM_MEMORY_CONFIG, BufferType, MemoryConfig
from engine.placement.spec import TensorSpec

_DEFAULT = ComputeKernelConfig(math_fidelity=MathFidelity.HiFi2)


@dataclass(frozen=True)
class _Attention:
    scale: float
    visible: np.ndarray | None  # Which keys each query may see. It broadcasts over the scores.
    config: ComputeKernelConfig
    chunk: int  # tiles of keys that are summed in DST at a time

    def run(self, q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, spec: TensorSpec) -> Tensor:
        """Q is [batch, heads, queries, size]. K and V may have fewer heads, each of which serves several of Q's."""
        config, group, device = self.config, q.shape[1] // k.shape[1], q.home
        keys = permuting.transpose(k, -2, -1, memory_config=DRAM_MEMORY_CONFIG)
        scores = allocate(scratch(q, [*q.shape[:-1], k.shape[-2]], config.held), device)
        operands: list[pointwise.Value] = [product(q, keys, scores, Accumulation(config), group=group)]
        steps = [Step("multiply", (self.scale,))]
        if mask is not None:
            operands, steps = [scores, mask], [*steps, Step("add")]
        scores = pointwise.run("scale", operands, steps, scores.spec, scores)
        if self.visible is not None:
            visible = host.from_values(self.visible, scratch(q, self.visible.shape, BFLOAT16), device)
            pointwise.run("mask", [visible, scores, -math.inf], [Step("where")], scores.spec, scores)
        weights = softmax.interleaved(scores, -1, scores.spec, softmax.Method(True, config), scores)
        return product(
            weights, v, allocate(spec, device), Accumulation(config, self.chunk, config.held, True), group=group
        )

    def expect(self, tensors: Sequence[Tensor], arranged: Callable[..., Any], shape: Sequence[int]) -> None:
        """`arranged` makes torch's form of the operands of `run` from these tensors."""

        def reference(torch: Any, *given: Any) -> Any:
            q, k, v, *mask = arranged(*given)
            k, v = (side.repeat_interleave(q.shape[1] // side.shape[1], 1) for side in (k, v))
            logits = q @ k.mT * self.scale + sum(mask)
            if self.visible is not None:
                logits = logits.masked_fill(~torch.from_numpy(self.visible), -math.inf)
            return (logits.softmax(-1) @ v).reshape(shape)

        expect(reference, *tensors)


def _scale(given: float | None, head_size: int) -> float:
    return 1 / math.sqrt(head_size) if given is None else float(given)


def _visible(positions: np.ndarray, keys: int, window: int | None) -> np.ndarray:
    """For causal attention, whether the query at each position sees each key."""
    age = positions - np.arange(keys)
    return (age >= 0) & (age < (window or keys))


@operation
@only_at_default(attention_sink=None, cu_window_seqlens=None, output_concat_heads=False, attn_mask_block_map=None)
@only_at_default(windowed_q_token_offset=0, windowed_q_token_offset_tensor=None)
def scaled_dot_product_attention(
    input_tensor_q: Tensor,
    input_tensor_k: Tensor,
    input_tensor_v: Tensor,
    *,
    attn_mask: Tensor | None = None,
    is_causal: bool = True,
    scale: float | None = None,
    sliding_window_size: int | None = None,
    memory_config: MemoryConfig | None = None,
    program_config: SDPAProgramConfig | None = None,
    compute_kernel_config: ComputeKernelConfig | None = None,
) -> Tensor:
    q, k, v, masks = input_tensor_q, input_tensor_k, input_tensor_v, [] if attn_mask is None else [attn_mask]
    require(
        len(q.shape) == len(k.shape) == 4 and q.shape[0] == k.shape[0], "Q, K and V must have rank 4 and one batch size"
    )
    require(not any(tensor.is_sharded() for tensor in (q, k, v)), "Operands to SDPA need to be DRAM/L1 interleaved")
    (batch, heads, queries, size), keys = q.shape, k.shape[2]
    cores = checked_cores(q, k, v, heads, program_config)
    require(not (is_causal and masks), "is_causal and attn_mask cannot both be present. Pass is_causal=False.")
    require(
        not is_causal or queries == keys,
        f"Causal SDPA requires Q and K to have the same sequence length. Got Q: {queries}, K: {keys}",
    )
    for mask in masks:
        require(
            mask.spec.tiled
            and mask.shape[2:] == (queries, keys)
            and mask.shape[0] in (1, batch)
            and mask.shape[1] in (1, heads),
            f"Mask sequence length must match Q's: it must be tiles that broadcast to {[batch, heads, queries, keys]}",
        )
    if sliding_window_size and not is_causal:
        raise not_modelled("scaled_dot_product_attention(sliding_window_size=..., is_causal=False)")
    config, chunk = compute_kernel_config or _DEFAULT, program_config.k_chunk_size if program_config else TILE
    if program_config is not None:
        for name in ("q_chunk_size", "k_chunk_size"):
            value = getattr(program_config, name)
            require(
                value and value % TILE == 0, f"{name} must be a positive multiple of TILE_SIZE. Got {name}: {value}"
            )
        require_room_for_chunks(q, k, attn_mask, program_config, cores, config.held)
    visible = _visible(np.arange(queries)[:, None], keys, sliding_window_size) if is_causal else None
    attention = _Attention(_scale(scale, size), visible, config, chunk // TILE)
    attention.expect([q, k, v, *masks], lambda *tensors: tensors, q.shape)
    with only_on(cores):
        return attention.run(q, k, v, attn_mask, output_spec(q, memory_config or DRAM_MEMORY_CONFIG))


def _positions(batch: int, keys: int, given: Sequence[int], tensor: Tensor | None) -> np.ndarray:
    if tensor is not None:
        require(tensor.dtype is DataType.INT32 and not tensor.spec.tiled, "cur_pos_tensor must be INT32 and ROW_MAJOR")
        given = [0] * batch if tensor.home.capture else tensor.read().values().ravel().tolist()
    require(
        len(given) >= batch,
        f"A causal decode needs cur_pos or cur_pos_tensor, with a position for each of {batch} users",
    )
    require(max(given) < keys, f"cur_pos must be <= K sequence dim: {max(given)} is not among {keys} positions")
    # ttnn skips a user whose position is -1, and leaves that row of the result undefined.
    return np.maximum(given[:batch], 0)


@operation
@only_at_default(attention_sink=None, share_cache=False)
def scaled_dot_product_attention_decode(
    input_tensor_q: Tensor,
    input_tensor_k: Tensor,
    input_tensor_v: Tensor,
    *,
    is_causal: bool = True,
    attn_mask: Tensor | None = None,
    cur_pos: Sequence[int] = (),
    cur_pos_tensor: Tensor | None = None,
    scale: float | None = None,
    sliding_window_size: int | None = None,
    memory_config: MemoryConfig | None = None,
    program_config: SDPAProgramConfig | None = None,
    compute_kernel_config: ComputeKernelConfig | None = None,
) -> Tensor:
    """Q is [1, batch, heads, size], and each user sees the keys up to and including its position."""
    q, k, v, masks = input_tensor_q, input_tensor_k, input_tensor_v, [] if attn_mask is None else [attn_mask]
    require(len(q.shape) == len(k.shape) == 4 and q.shape[0] == 1, "Q must be [1, batch, heads, size], and K of rank 4")
    (_, batch, heads, size), (users, groups, keys, _) = q.shape, k.shape
    cores = checked_cores(q, k, v, heads, program_config)
    require(users == batch, f"K tensor batch size ({users}) must equal B ({batch})")
    require(
        q.is_sharded() or q.memory_config().buffer_type is BufferType.DRAM,
        "Q tensor buffer type must be DRAM when not sharded",
    )
    require(groups == 1 or q.dtype is BFLOAT16, f"GQA expects BFLOAT16 input tensor, but got DataType::{q.dtype.name}")
    chunk = (program_config and program_config.k_chunk_size) or min(keys & -keys, 512)
    require(chunk % TILE == 0, f"Chunk size must be multiple of 32, but the k_chunk_size for {keys} keys is: {chunk}")
    require(not (is_causal and masks), "Must not have attn_mask tensor for a causal decode")
    require(all(m.shape == (batch, 1, heads, keys) for m in masks), f"The mask must be {[batch, 1, heads, keys]}")
    if sliding_window_size and not is_causal:
        raise not_modelled("scaled_dot_product_attention_decode(sliding_window_size=..., is_causal=False)")
    visible, used, grouped = None, keys, [batch, groups, heads // groups]
    if is_causal:
        positions = _positions(batch, keys, cur_pos, cur_pos_tensor)
        used = min(round_up(int(positions.max()) + 1, TILE), keys)
        visible = _visible(positions[:, None, None, None], used, sliding_window_size)
    attention = _Attention(_scale(scale, size), visible, compute_kernel_config or _DEFAULT, chunk // TILE)

    def arranged(q: Any, k: Any, v: Any, *masks: Any) -> tuple[Any, ...]:
        return (
            q.reshape(*grouped, size),
            k[:, :, :used],
            v[:, :, :used],
            *(mask.reshape(*grouped, keys) for mask in masks),
        )

    attention.expect([q, k, v, *masks], arranged, q.shape)
    with only_on(cores):
        k, v = (
            slicing.sliced(t, [range(batch), range(groups), range(used), range(size)], DRAM_MEMORY_CONFIG)
            for t in (k, v)
        )
        queries, *masks = (reshaping.reshaped(t, scratch(t, [*grouped, t.shape[-1]])) for t in (q, *masks))
        result = attention.run(queries, k, v, masks[0] if masks else None, scratch(queries))
        return reshaping.reshaped(result, output_spec(q, memory_config or DRAM_MEMORY_CONFIG))
