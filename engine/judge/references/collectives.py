"""Ops across the chips of a mesh."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import torch

from engine.judge.reference import GIVES_NO_VALUES, NoAnswer, Partly
from engine.judge.references.activations import activated
from engine.judge.references.mesh_table import Place, collective

Line = Sequence[Any]  # One tensor for each chip.


def _total(tensors: Line) -> Any:
    """The chips add them one at a time, so each sum is rounded."""
    return torch.stack(list(tensors)).sum(0) if len(tensors) > 2 else reduce(torch.add, tensors)


def _share(tensor: Any, dim: int, count: int, place: int) -> Any:
    if tensor.shape[dim] % count:
        raise NoAnswer("the chips do not divide the dimension")
    return tensor.chunk(count, dim)[place]


def _position(coordinate: Any, line: Sequence[Place]) -> int | None:
    place = tuple(coordinate)[-2:]
    return line.index(place) if place in line else None


@collective(
    *("all_gather", "experimental.all_gather_async"),
    *("experimental.strided_all_gather_async", "experimental.high_bw_all_gather"),
)
def _all_gather(input_tensor: Line, dim: int) -> Any:
    return torch.cat(list(input_tensor), dim)


@collective("experimental.all_gather_async_reversed")
def _all_gather_reversed(input_tensor: Line, dim: int) -> Any:
    return _all_gather(input_tensor[::-1], dim)


@collective("all_broadcast")
def _all_broadcast(input_tensor: Line) -> Line:
    return input_tensor


@collective("all_reduce", "experimental.all_reduce_async")
def _all_reduce(input_tensor: Line, math_op: Any = None) -> Any:
    if math_op is not None and math_op.name != "Sum":
        raise NoAnswer("the reference takes only sums")
    return _total(input_tensor)


@collective(
    *("reduce_scatter", "experimental.reduce_scatter_minimal_async", "experimental.reduce_scatter_minimal_direct"),
    *("experimental.strided_reduce_scatter_async", "experimental.llama_reduce_scatter"),
)
def _reduce_scatter(input_tensor: Line, dim: int, place: int) -> Any:
    return _total([_share(one, dim, len(input_tensor), place) for one in input_tensor])


@collective("experimental.deepseek_moe_reduce_scatter", across=("input_tensors",))
def _reduce_scatter_slices(input_tensors: Line, dim: int, place: int) -> Any:
    return _reduce_scatter([torch.cat(list(slices), dim) for slices in input_tensors], dim, place)


@collective("mesh_partition", across=())
def _partition(input_tensor: Any, dim: int, line: Sequence[Place], place: int) -> Any:
    return _share(input_tensor, dim, len(line), place)


@collective("broadcast")
def _broadcast(input_tensor: Line, sender_coord: Any, line: Sequence[Place]) -> Any:
    if (sender := _position(sender_coord, line)) is None:
        raise NoAnswer(GIVES_NO_VALUES)
    return input_tensor[sender]


@collective("point_to_point")
def _point_to_point(
    input_tensor: Line, sender_coord: Any, receiver_coord: Any, line: Sequence[Place], place: int
) -> Any:
    if _position(receiver_coord, line) != place:
        raise NoAnswer(GIVES_NO_VALUES)
    return _broadcast(input_tensor, sender_coord, line)


@collective("experimental.all_to_all_async", "experimental.all_to_all_async_generic")
def _all_to_all(input_tensor: Line, in_dim: int, out_dim: int, place: int) -> Any:
    return torch.cat([_share(one, out_dim, len(input_tensor), place) for one in input_tensor], in_dim)


@collective("all_to_all_dispatch", across=("input_tensor", "expert_indices_tensor"))
def _dispatch(
    input_tensor: Line,
    expert_indices_tensor: Line,
    expert_mapping_tensor: Any,
    line: Sequence[Place],
    place: int,
    output_concat_dim: int = 1,
) -> Any:
    """A chip gets the tokens that have chosen one of its experts, and every token's choices."""
    if expert_mapping_tensor.shape[-1] != len(line):
        raise NoAnswer("the reference takes only a line that is the whole mesh")
    tokens, choices = (
        torch.cat([one.transpose(0, 1) for one in side], output_concat_dim)
        for side in (input_tensor, expert_indices_tensor)
    )
    is_chosen = (expert_mapping_tensor[0, 0, :, place] != 0)[choices].any(-1, keepdim=True)
    return Partly(tokens, is_chosen), choices


@collective("all_to_all_combine")
def _combine(
    input_tensor: Line, expert_metadata_tensor: Any, expert_mapping_tensor: Any, place: int, output_shard_dim: int = 1
) -> Any:
    """Each token gets back what each of its experts has made of it."""
    if expert_mapping_tensor.shape[-1] != len(input_tensor):
        raise NoAnswer("the reference takes only a line that is the whole mesh")
    made = input_tensor[0].new_zeros(expert_mapping_tensor.shape[-2], *input_tensor[0].shape[1:])
    for chip, own in enumerate(input_tensor):
        made[expert_mapping_tensor[0, 0, :, chip] != 0] = own
    choices = expert_metadata_tensor[0].movedim(-1, 0).long()[..., None]
    chosen = made.gather(0, choices.expand(*choices.shape[:-1], made.shape[-1]))
    return _share(chosen, output_shard_dim, len(input_tensor), place)


def _attend_along_the_ring(
    queries: Any, keys: Line, values: Line, length: int, scale: float | None, causal_place: int | None
) -> tuple[Any, Partly]:
    """The result, and the op's scratch. `causal_place` is the chip's own, if queries see no later keys."""
    all_keys, rows = torch.cat(list(keys), 2), queries.shape[2]
    if length != all_keys.shape[2] or rows != keys[0].shape[2] or all_keys.shape[1] not in (1, queries.shape[1]):
        raise NoAnswer("the reference takes only whole sequences, whose keys have one head or as many as the queries")
    scores = queries @ all_keys.mT * (all_keys.shape[-1] ** -0.5 if scale is None else scale)
    if causal_place is not None:
        scores = scores.masked_fill(torch.ones(rows, length).triu(causal_place * rows + 1) != 0, -torch.inf)
    scratch = Partly(queries[..., :1].repeat(1, 1, 2, 1), torch.tensor(False))
    return scores.softmax(-1) @ torch.cat(list(values), 2), scratch


@collective("transformer.ring_joint_scaled_dot_product_attention", across=("input_tensor_k", "input_tensor_v"))
def _ring_attention(
    input_tensor_q: Any,
    input_tensor_k: Line,
    input_tensor_v: Line,
    joint_strategy: str,
    logical_n: int,
    dim: int,
    place: int,
    scale: float | None = None,
    is_causal: bool = False,
) -> Any:
    """With no joint tokens, the second result is empty."""
    sides = input_tensor_q, input_tensor_k, input_tensor_v
    result, scratch = _attend_along_the_ring(*sides, logical_n, scale, place if is_causal else None)
    return result, None, scratch


@collective("transformer.ring_mla", across=("input_tensor_kv",))
def _ring_latent_attention(
    input_tensor_q: Any,
    input_tensor_kv: Line,
    head_dim_v: int,
    logical_n: int,
    dim: int,
    place: int,
    scale: float | None = None,
) -> Any:
    values = [one[..., :head_dim_v] for one in input_tensor_kv]
    return _attend_along_the_ring(input_tensor_q, input_tensor_kv, values, logical_n, scale, place)


@collective("experimental.neighbor_pad_async")
def _neighbor_pad(
    input_tensor: Line,
    dim: Sequence[int],
    padding_left: Sequence[int],
    padding_right: Sequence[int],
    padding_mode: str,
    place: int,
) -> Any:
    axis, left, right, size = dim[0], padding_left[0], padding_right[0], input_tensor[0].shape[dim[0]]
    whole = torch.cat(list(input_tensor), axis)
    wanted = torch.arange(place * size - left, (place + 1) * size + right)
    values = whole.index_select(axis, wanted.clamp(0, whole.shape[axis] - 1))
    outside = ((wanted < 0) | (wanted >= whole.shape[axis])).nonzero()[:, 0]
    return values if padding_mode == "replicate" else values.index_fill(axis, outside, 0)


@collective("experimental.slice_reshard_async")
def _slice_reshard(input_tensor: Line, dim: int, output_dim_offset: int, output_dim_shape: int, place: int) -> Any:
    whole = torch.cat(list(input_tensor), dim)
    if output_dim_offset + output_dim_shape > whole.shape[dim]:
        raise NoAnswer("it reaches past the last chip")
    return _share(whole.narrow(dim, output_dim_offset, output_dim_shape), dim, len(input_tensor), place)


def _linear(rows: Any, weight: Any, bias: Any, activation: Any = None) -> Any:
    product = rows @ weight
    return activated(product if bias is None else product + bias.flatten(0, -2)[0], activation)


@collective("experimental.all_gather_matmul_async", "experimental.strided_all_gather_minimal_matmul_async")
def _gather_and_multiply(
    input_tensor: Line, weight_tensor: Any, dim: int, bias: Any = None, program_config: Any = None
) -> Any:
    """Of the gathered tensor, an op may leave out what the chip already has."""
    rows = _all_gather(input_tensor, dim)
    return None, _linear(rows, weight_tensor, bias, getattr(program_config, "fused_activation", None))


@collective("experimental.all_gather_minimal_matmul_async")
def _gather_and_multiply_minimally(
    input_tensor: Line, weight_tensor: Any, bias_tensor: Any = None, fused_activation: Any = None
) -> Any:
    return _linear(_all_gather(input_tensor, -1), weight_tensor, bias_tensor, fused_activation)


@collective(
    *("experimental.matmul_reduce_scatter_async", "experimental.minimal_matmul_strided_reduce_scatter_async"),
    across=("input_tensor", "weight_tensor"),
)
def _multiply_and_scatter(
    input_tensor: Line, weight_tensor: Line, dim: int, place: int, program_config: Any = None
) -> Any:
    if getattr(program_config, "fused_activation", None) is not None:
        raise NoAnswer("the reference takes no activation")
    products = [rows @ weight for rows, weight in zip(input_tensor, weight_tensor, strict=True)]
    return products[place], _reduce_scatter(products, dim, place)


@collective("fused_rms_minimal", "experimental.dit_fused_distributed_rmsnorm")
def _rms_norm(input_tensor: Line, place: int, epsilon: float | None = None, weight: Any = None) -> Any:
    if epsilon is None:
        raise NoAnswer("the reference must be given `epsilon`")
    size = torch.cat(list(input_tensor), -1).square().mean(-1, keepdim=True)
    normal = input_tensor[place] * torch.rsqrt(size + epsilon)
    return normal if weight is None else normal * weight.reshape(-1)


@collective("experimental.dit_fused_distributed_layernorm")
def _layer_norm(
    input_tensor: Line, place: int, epsilon: float = 1e-5, weight: Any = None, bias: Any = None, reciprocals: Any = None
) -> Any:
    whole = torch.cat(list(input_tensor), -1)
    normal = _share(torch.nn.functional.layer_norm(whole, whole.shape[-1:], eps=epsilon), -1, len(input_tensor), place)
    normal = normal if weight is None else normal * weight.reshape(-1)
    return normal if bias is None else normal + bias.reshape(-1)


@collective("experimental.deepseek_prefill.compressor_state_exchange", across=("local_kv_state", "local_score_state"))
def _from_the_chip_before(
    local_kv_state: Line, local_score_state: Line, initial_kv_state: Any, initial_score_state: Any, place: int
) -> Any:
    return (
        (local_kv_state[place - 1], local_score_state[place - 1]) if place else (initial_kv_state, initial_score_state)
    )
