"""Ops that cut rows into attention heads, and put them together again."""

from functools import partial
from typing import Any

import torch

from engine.hardware.addresses import round_up
from engine.hardware.tiles import TILE
from engine.judge.reference import Partly
from engine.judge.references.table import integers_in, padded_to, reference, spec_of, within


def _as_heads(rows: Any, count: int) -> Any:
    """[batch, ..., tokens, heads * width] becomes [batch, heads, tokens, width]."""
    return rows.reshape(len(rows), -1, count, rows.shape[-1] // count).transpose(1, 2)


@reference("experimental.nlp_concat_heads")
def side_by_side(input_tensor: Any) -> Any:
    return input_tensor.transpose(1, 2).flatten(2).unsqueeze(1)


def _with_keys(heads: Any, is_transposed: bool) -> list[Any]:
    queries, keys, values = heads
    return [queries, keys.mT if is_transposed else keys, values]


@reference("experimental.nlp_create_qkv_heads")
def _in_sections(
    input: Any,
    input_kv: Any = None,
    *,
    num_heads: int,
    num_kv_heads: int | None = None,
    transpose_k_heads: bool = True,
    kv_tied: bool = False,
) -> list[Any]:
    """A row has all the queries, then all the keys, then all the values. A sharded one has that in each shard."""
    shared = num_kv_heads or num_heads
    counts, memory = [num_heads, *[shared] * (1 if kv_tied else 2)], spec_of(input).memory
    shards = input.shape[-1] // memory.shard_spec.extent[1] if memory.shard_spec and memory.splits_rows else 1
    if input_kv is None:
        heads = _in_groups(input, counts, shards)
    else:
        heads = [_as_heads(input, num_heads), *_in_groups(input_kv, counts[1:], shards)]
    return _with_keys([*heads[:2], heads[-1]], transpose_k_heads)


def _in_groups(rows: Any, counts: list[int], groups: int) -> list[Any]:
    """Each group of a row has its share of the heads of each kind in turn."""
    heads = _as_heads(rows, sum(counts)).unflatten(1, (groups, -1))
    return [kind.flatten(1, 2) for kind in heads.split([count // groups for count in counts], 2)]


@reference("experimental.create_qkv_heads")
def _interleaved(
    input: Any, *, num_heads: int, num_kv_heads: int | None = None, transpose_k_heads: bool = True
) -> list[Any]:
    shared = num_kv_heads or num_heads
    return _with_keys(_in_groups(input, [num_heads, shared, shared], shared), transpose_k_heads)


@reference("experimental.create_qkv_heads_from_separate_tensors")
def _interleaved_apart(
    input: Any, input_kv: Any, *, num_heads: int, num_kv_heads: int | None = None, transpose_k_heads: bool = True
) -> list[Any]:
    shared = num_kv_heads or num_heads
    return _with_keys([_as_heads(input, num_heads), *_in_groups(input_kv, [shared] * 2, shared)], transpose_k_heads)


@reference("transformer.split_query_key_value_and_split_heads")
def _split(
    input_tensor: Any,
    kv_input_tensor: Any = None,
    *,
    num_heads: int,
    num_kv_heads: int | None = None,
    transpose_key: bool = True,
    use_falcon7b_backend: bool = False,
) -> list[Any]:
    options: Any = {"num_heads": num_heads, "num_kv_heads": num_kv_heads, "transpose_k_heads": transpose_key}
    if spec_of(input_tensor).memory.is_sharded() and kv_input_tensor is None:
        return _interleaved(input_tensor, **options)
    return _in_sections(input_tensor, kv_input_tensor, **options)


@reference("experimental.split_query_key_value_and_split_heads")
def _split_on_grid(input_tensor: Any, compute_with_storage_grid_size: Any, *, num_heads: int = 16) -> list[Any]:
    return _in_sections(input_tensor, num_heads=num_heads)


for _model, _heads, _shared in (("falcon7b", 71, 1), ("vit", 12, 12)):
    reference(f"experimental.nlp_create_qkv_heads_{_model}")(
        partial(_in_sections, num_heads=_heads, num_kv_heads=_shared, transpose_k_heads=False)
    )


@reference("experimental.nlp_create_qkv_heads_segformer")
def _queries_only(input: Any) -> list[Any]:
    """Its heads are one tile wide, and it makes no keys or values."""
    queries = _as_heads(input, input.shape[-1] // TILE)
    return [queries, *[Partly(queries, torch.tensor(False))] * 2]


@reference("experimental.nlp_create_qkv_heads_boltz")
def _of_pairs(
    input: Any, input_kv: Any = None, *, num_heads: int, num_kv_heads: int | None = None, transpose_k_heads: bool = True
) -> list[Any]:
    """[1, tokens, tokens, heads * width] becomes [heads, tokens, tokens, width]."""
    heads = _in_sections(input, input_kv, num_heads=num_heads, num_kv_heads=num_kv_heads, transpose_k_heads=False)
    return _with_keys([kind[0].unflatten(1, input.shape[1:3]) for kind in heads], transpose_k_heads)


@reference("experimental.nlp_create_q_heads_split")
def _queries_in_two(input: Any, *, num_heads: int, split_head_dim: int) -> Any:
    return _as_heads(input, num_heads).tensor_split([split_head_dim], -1)


@reference("experimental.nlp_create_qkv_heads_decode")
def _for_decode(
    input_tensor: Any,
    *,
    num_heads: int,
    num_kv_heads: int | None = None,
    overlap_qk_coregrid: bool = True,
    batch_offset: Any = None,
    slice_size: int | None = None,
) -> Any:
    """[1, 1, users, heads * width] becomes [1, users, heads, width]."""
    counts, rows = [num_heads, *[num_kv_heads or num_heads] * 2], input_tensor[0]
    if batch_offset is not None and slice_size:
        first = within(integers_in(batch_offset)[0], rows.shape[1] - slice_size + 1, "users that a slice can start at")
        rows = rows[:, first : first + slice_size]
    return rows.unflatten(-1, (sum(counts), -1)).split(counts, 2)


@reference("experimental.nlp_concat_heads_decode")
def _concat_for_decode(input_tensor: Any, *, num_heads: int) -> Partly:
    rows = input_tensor[:, None, :, :num_heads].flatten(3)
    return padded_to(rows, (*rows.shape[:2], round_up(rows.shape[2], TILE), rows.shape[3]))


@reference("experimental.nlp_concat_heads_boltz")
def _concat_pairs(input_tensor: Any) -> Any:
    return input_tensor.movedim(0, 2).flatten(2).unsqueeze(0)


@reference("experimental.concatenate_heads")
def _concat_on_grid(input_tensor: Any, compute_with_storage_grid_size: Any) -> Any:
    return side_by_side(input_tensor)


@reference("transformer.concatenate_heads")
def _concat(input_tensor: Any) -> Any:
    return side_by_side(input_tensor)[:, 0]
