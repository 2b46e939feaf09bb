"""Attention, as a matmul, a softmax and a matmul, on some heads and queries at a time."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from engine.judge.reference import NoAnswer, Partly
from engine.judge.references.caches import paged_rows
from engine.judge.references.heads import side_by_side
from engine.judge.references.table import IDLE, integers_in, reference, within

_MOST_SCORES = 1 << 21
_HIDDEN = -256  # Beside a mask as low as this, bfloat16 keeps nothing of a score.
Spans = Callable[[Any], tuple[Any, Any]]  # From the queries' numbers to their first keys, and those after their last.


def _attend(queries: Any, keys: Any, values: Any, spans: Spans, scale: float | None, mask: Any, sinks: Any) -> Partly:
    """For one user. Each tensor is [heads, tokens, width], and `mask` broadcasts to [heads, queries, keys]."""
    heads, count, width = queries.shape
    group, scale = heads // len(keys), width**-0.5 if scale is None else scale
    firsts, ends = (torch.as_tensor(one).expand(count).clamp(0, keys.shape[1]) for one in spans(torch.arange(count)))
    result = queries.new_zeros(heads, count, values.shape[-1])
    defined = torch.ones(heads, count, 1, dtype=torch.bool)
    step = max(_MOST_SCORES // (group * keys.shape[1]), 1)
    for rows in (slice(start, start + step) for start in range(0, count, step)):
        seen = slice(int(firsts[rows].min()), int(ends[rows].max()))
        places = torch.arange(seen.start, seen.stop)
        is_outside = (places < firsts[rows, None]) | (places >= ends[rows, None])
        together = max(_MOST_SCORES // max(group * is_outside.numel(), 1), 1)
        for first in range(0, len(keys), together):
            shared, own = slice(first, first + together), slice(first * group, (first + together) * group)
            scores = _by_groups(queries[own, rows], keys[shared, seen].mT) * scale
            is_hidden = is_outside
            if mask is not None:
                added = mask[:heads, :count].expand(heads, count, -1)[own, rows, seen]
                scores, is_hidden = scores + added, is_hidden | (added <= _HIDDEN)
            if is_outside.any():
                scores = scores.masked_fill(is_outside, -math.inf)
            if sinks is not None:
                # A sink is one more score, which is scaled as the others are and has no value.
                scores = torch.cat([scores, (sinks[own, None, None] * scale).expand(-1, scores.shape[1], 1)], -1)
            result[own, rows] = _by_groups(scores.softmax(-1)[..., : len(places)], values[shared, seen])
            defined[own, rows] = ~is_hidden.all(-1, keepdim=True)
    return Partly(result, defined)


def _by_groups(own: Any, shared: Any) -> Any:
    """A matmul for each head, of which each group has one second operand."""
    heads, rows, depth = own.shape
    return (own.reshape(len(shared), heads // len(shared) * rows, depth) @ shared).view(heads, rows, shared.shape[-1])


def _stacked(users: Sequence[Partly]) -> Partly:
    return Partly(*(torch.stack(parts) for parts in zip(*users, strict=True)))


def _spans(start: int, length: int, is_causal: bool, window: int | None) -> Spans:
    """`start` is the position of the first query. A window that is not causal has its query in the middle."""

    def spans(queries: Any) -> tuple[Any, Any]:
        at = queries + start
        if is_causal:
            return at + 1 - window if window else 0, at + 1
        return (at - window // 2, at + window // 2 + 1) if window else (0, length)

    return spans


def _packed_spans(edges: Any, is_causal: bool) -> Spans:
    """Several sequences lie end to end, and each attends only to itself."""

    def spans(queries: Any) -> tuple[Any, Any]:
        sequence = (queries[:, None] >= edges[1:-1]).sum(-1)
        ends = edges[sequence + 1]
        return edges[sequence].where(queries < ends, ends), torch.minimum(queries + 1, ends) if is_causal else ends

    return spans


def _of_user(tensor: Any, user: int) -> Any:
    """All users may share one."""
    return None if tensor is None else tensor[user if len(tensor) > 1 else 0]


@reference("transformer.scaled_dot_product_attention")
def _prefill(
    input_tensor_q: Any,
    input_tensor_k: Any,
    input_tensor_v: Any,
    *,
    attn_mask: Any = None,
    is_causal: bool = True,
    scale: float | None = None,
    sliding_window_size: int | None = None,
    attention_sink: Any = None,
    cu_window_seqlens: Any = None,
    output_concat_heads: bool = False,
) -> Partly:
    length = input_tensor_k.shape[2]
    spans = _spans(0, length, is_causal, sliding_window_size)
    if cu_window_seqlens is not None:
        spans = _packed_spans(within(cu_window_seqlens.reshape(-1), length + 1, "edges between tokens"), is_causal)
    sinks = None if attention_sink is None else attention_sink.reshape(-1)
    users = enumerate(zip(input_tensor_q, input_tensor_k, input_tensor_v, strict=True))
    result = _stacked([_attend(*sides, spans, scale, _of_user(attn_mask, user), sinks) for user, sides in users])
    if output_concat_heads:
        return Partly(side_by_side(result.values), side_by_side(result.defined.expand(result.values.shape)))
    return result


@reference("transformer.windowed_scaled_dot_product_attention")
def _windowed(
    input_tensor_q: Any, input_tensor_k: Any, input_tensor_v: Any, cu_window_seqlens: Any, *, scale: float | None = None
) -> Partly:
    sides = input_tensor_q, input_tensor_k, input_tensor_v
    return _prefill(*sides, is_causal=False, scale=scale, cu_window_seqlens=cu_window_seqlens)


@reference("transformer.flash_mla_prefill", aliases={"head_dim_v": "input_tensor_v"})
def _latent_prefill(
    input_tensor_q: Any,
    input_tensor_k: Any,
    input_tensor_v: Any,
    *,
    attn_mask: Any = None,
    is_causal: bool = True,
    scale: float | None = None,
) -> Partly:
    """The values may be given as a width, and are then the keys' first columns."""
    values = input_tensor_k[..., :input_tensor_v] if isinstance(input_tensor_v, int) else input_tensor_v
    return _prefill(input_tensor_q, input_tensor_k, values, attn_mask=attn_mask, is_causal=is_causal, scale=scale)


@reference("transformer.joint_scaled_dot_product_attention")
def _joint(
    input_tensor_q: Any,
    input_tensor_k: Any,
    input_tensor_v: Any,
    joint_tensor_q: Any,
    joint_tensor_k: Any,
    joint_tensor_v: Any,
    *,
    joint_strategy: str,
    scale: float | None = None,
) -> list[Partly]:
    """Every query sees every key, so it does not matter at which end the joint tokens lie."""
    keys, values = torch.cat([input_tensor_k, joint_tensor_k], 2), torch.cat([input_tensor_v, joint_tensor_v], 2)
    return [_prefill(one, keys, values, is_causal=False, scale=scale) for one in (input_tensor_q, joint_tensor_q)]


@reference("transformer.chunked_scaled_dot_product_attention")
def _chunked(
    input_tensor_q: Any,
    input_tensor_k: Any,
    input_tensor_v: Any,
    page_table_tensor: Any,
    chunk_start_idx: int = 0,
    *,
    chunk_start_idx_tensor: Any = None,
    scale: float | None = None,
    sliding_window_size: int | None = None,
    attention_sink: Any = None,
) -> Partly:
    start, count = integers_in(chunk_start_idx_tensor, [chunk_start_idx])[0], input_tensor_q.shape[2]
    within(start, page_table_tensor.shape[-1] * input_tensor_k.shape[2] - count + 1, "places where the chunk can start")
    first = max(start + 1 - sliding_window_size, 0) if sliding_window_size else 0
    spans = _spans(start - first, 0, True, sliding_window_size)
    sinks = None if attention_sink is None else attention_sink.reshape(-1)
    users = []
    for queries, blocks in zip(input_tensor_q, page_table_tensor, strict=False):
        keys, values = (paged_rows(cache, blocks, first, start + count) for cache in (input_tensor_k, input_tensor_v))
        users.append(_attend(queries, keys, values, spans, scale, None, sinks))
    return _stacked(users)


@reference("transformer.chunked_flash_mla_prefill")
def _chunked_latent(
    input_tensor_q: Any,
    input_tensor_k: Any,
    head_dim_v: int,
    page_table_tensor: Any,
    chunk_start_idx: int,
    *,
    scale: float | None = None,
) -> Partly:
    values = input_tensor_k[..., :head_dim_v]
    return _chunked(input_tensor_q, input_tensor_k, values, page_table_tensor, chunk_start_idx, scale=scale)


@reference("transformer.scaled_dot_product_attention_decode", "transformer.paged_scaled_dot_product_attention_decode")
def _decode(
    input_tensor_q: Any,
    input_tensor_k: Any,
    input_tensor_v: Any,
    page_table_tensor: Any = None,
    *,
    is_causal: bool = True,
    attn_mask: Any = None,
    cur_pos: Sequence[int] = (),
    cur_pos_tensor: Any = None,
    attention_sink: Any = None,
    scale: float | None = None,
    sliding_window_size: int | None = None,
    share_cache: bool | None = None,
) -> Partly:
    """The queries are [1, users, heads, width]. Users share a cache just when there is only one."""
    _, count, heads, _ = input_tensor_q.shape
    length = input_tensor_k.shape[2] * (1 if page_table_tensor is None else page_table_tensor.shape[-1])
    masks = None if attn_mask is None else attn_mask.flatten(0, -3)
    last = (length if masks is None else min(length, masks.shape[-1])) - 1
    positions = integers_in(cur_pos_tensor, cur_pos) if is_causal else [last] * count
    if len(positions) < count:
        raise NoAnswer("not every user has a position")
    sinks = None if attention_sink is None else attention_sink[..., 0].reshape(-1)
    users = []
    for user, (queries, position) in enumerate(zip(input_tensor_q[0, :, :, None], positions, strict=False)):
        if position in IDLE:
            nothing = queries.new_zeros(heads, 1, input_tensor_v.shape[-1])
            users.append(Partly(nothing, torch.zeros(heads, 1, 1, dtype=torch.bool)))
            continue
        end = within(position, length, "positions in the cache") + 1
        first = max(end - sliding_window_size, 0) if sliding_window_size else 0
        keys, values = (
            _of_user(cache, user)[:, first:end]
            if page_table_tensor is None
            else paged_rows(cache, page_table_tensor[user], first, end)
            for cache in (input_tensor_k, input_tensor_v)
        )
        mask = None if masks is None else _of_user(masks, user)[:, None, first:end]
        users.append(_attend(queries, keys, values, _spans(0, end - first, False, None), scale, mask, sinks))
    return Partly(*(part[None, :, :, 0] for part in _stacked(users)))


@reference("transformer.flash_multi_latent_attention_decode", "transformer.paged_flash_multi_latent_attention_decode")
def _latent_decode(
    input_tensor_q: Any,
    input_tensor_k: Any,
    input_tensor_v: Any = None,
    head_dim_v: int | None = None,
    page_table_tensor: Any = None,
    **options: Any,
) -> Partly:
    values = (input_tensor_k if input_tensor_v is None else input_tensor_v)[..., :head_dim_v]
    return _decode(input_tensor_q, input_tensor_k, values, page_table_tensor, **options)
