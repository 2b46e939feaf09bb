"""Key and value caches, which are [users or blocks, heads, positions, width]. Each op returns those that it changes."""

from collections.abc import Sequence
from typing import Any

import torch

from engine.hardware.addresses import round_up
from engine.hardware.tiles import TILE
from engine.judge.reference import NoAnswer, Partly
from engine.judge.references.table import IDLE, integers_in, reference, within

_ALIASES = {"cache_tensor": "cache", "input_tensor": "input", "batch_index": "batch_idx", "update_index": "update_idx"}
_BLOCKS, _POSITIONS = "blocks in the cache", "positions in the cache"


def paged_rows(cache: Any, blocks: Any, first: int, end: int) -> Any:
    """One user's positions from `first` up to `end`, as [heads, positions, width]. No other page is looked up."""
    size = cache.shape[2]
    used = within(blocks[first // size : -(-end // size)], len(cache), _BLOCKS)
    return torch.cat([cache[block] for block in used.tolist()], 1)[:, first % size :][:, : end - first]


@reference("update_cache", "kv_cache.update_cache_for_token_", aliases=_ALIASES)
def _update(
    cache: Any, input: Any, update_idx: int, batch_offset: int = 0, compute_kernel_config: Any = None
) -> Partly:
    """The input is [1, heads, users, width]. A user for whom it has no row gets its padding."""
    rows = input[0, :, batch_offset : batch_offset + len(cache)].transpose(0, 1)
    defined = _all_defined(cache)
    cache[: len(rows), :, within(update_idx, cache.shape[2], _POSITIONS)] = rows
    defined[len(rows) :, :, update_idx] = False
    return Partly(cache, defined)


def _fill_rows(cache: Any, defined: Any, place: int, start: int, rows: Any) -> None:
    """Whole tiles are copied, so the input's padding comes along."""
    end = start + rows.shape[1]
    cache[place, :, start:end] = rows
    defined[place, :, start:end], defined[place, :, end : round_up(end, TILE)] = True, False


def _all_defined(cache: Any) -> Any:
    return torch.ones(len(cache), 1, cache.shape[2], 1, dtype=torch.bool)


@reference("fill_cache", "kv_cache.fill_cache_for_user_", aliases=_ALIASES)
def _fill(cache: Any, input: Any, batch_idx: int, *, update_idx: int = 0) -> Partly:
    defined, starts = _all_defined(cache), cache.shape[2] - input.shape[2] + 1
    user, start = within(batch_idx, len(cache), "users in the cache"), within(update_idx, starts, "places to start")
    _fill_rows(cache, defined, user, start, input[0])
    return Partly(cache, defined)


@reference("experimental.paged_fill_cache")
def _paged_fill(
    cache_tensor: Any, input_tensor: Any, page_table: Any, *, batch_idx_tensor: Any = None, batch_idx: int = 0
) -> Partly:
    defined, size = _all_defined(cache_tensor), cache_tensor.shape[2]
    for rows, user in zip(input_tensor, integers_in(batch_idx_tensor, [batch_idx]), strict=True):
        blocks = page_table[within(user, len(page_table), "users in the page table")].tolist()
        for part, block in zip(rows.split(size, 1), blocks, strict=False):
            if block not in IDLE:
                _fill_rows(cache_tensor, defined, within(block, len(cache_tensor), _BLOCKS), 0, part)
    return Partly(cache_tensor, defined)


@reference("experimental.paged_update_cache")
def _paged_update(
    cache_tensor: Any,
    input_tensor: Any,
    *,
    update_idxs: Sequence[int] = (),
    update_idxs_tensor: Any = None,
    share_cache: bool | None = None,
    page_table: Any = None,
    batch_offset: int = 0,
    cache_position_modulo: int | None = None,
) -> Partly:
    """The input is [1, users, heads, width], and may have more heads than the cache."""
    count, heads, size, _ = cache_tensor.shape
    if batch_offset or input_tensor.shape[2] < heads:
        raise NoAnswer("the reference does not know which rows of the input are meant")
    defined, taken = _all_defined(cache_tensor), set()
    positions = integers_in(update_idxs_tensor, update_idxs)
    for user, (rows, position) in enumerate(zip(input_tensor[0], positions, strict=False)):
        if position in IDLE:
            continue
        if page_table is None:
            place, row = 0 if share_cache else user, within(position, size, _POSITIONS)
        else:
            position = position % cache_position_modulo if cache_position_modulo else position
            page, row = divmod(within(position, page_table.shape[-1] * size, "positions in the page table"), size)
            place = within(int(page_table[user, page]), count, _BLOCKS)
        cache_tensor[place, :, row] = rows[:heads]
        # Of two users who write one row, either may be the last.
        defined[place, :, row] = (place, row) not in taken
        taken.add((place, row))
    return Partly(cache_tensor, defined)


@reference("experimental.paged_fused_update_cache")
def _paged_update_both(
    cache_tensor1: Any, input_tensor1: Any, cache_tensor2: Any, input_tensor2: Any, **options: Any
) -> list[Partly]:
    return [
        _paged_update(*pair, **options) for pair in ((cache_tensor1, input_tensor1), (cache_tensor2, input_tensor2))
    ]


@reference("experimental.nlp_kv_cache_load_slice")
def _load_slice(input_tensor: Any, *, seq_len_start: int, seq_len_end: int) -> Any:
    return input_tensor[:, :, seq_len_start:seq_len_end]


def _slot(cache: Any, user: Any, layer: Any, layers: int) -> int:
    if not isinstance(user, int):
        raise NoAnswer("the reference takes its indices only as numbers")
    return within(user, len(cache) // layers, "users in the cache") * layers + within(layer, layers, "layers")


@reference("experimental.deepseek_prefill.update_padded_kv_cache")
def _append(
    cache: Any, input: Any, slot_idx: Any, layer_idx: int, num_layers: int, kv_actual_global: int, cluster_axis: int
) -> Partly:
    return _fill(cache, input, _slot(cache, slot_idx, layer_idx, num_layers), update_idx=kv_actual_global)


@reference("experimental.deepseek_prefill.zero_padded_kv_cache")
def _clear_padding(
    cache: Any,
    slot_idx: Any,
    layer_idx: int,
    num_layers: int,
    valid_global: int,
    chunk_size_global: int,
    cluster_axis: int,
    pad_align: int = 128,
) -> Any:
    cache[_slot(cache, slot_idx, layer_idx, num_layers), :, valid_global : round_up(valid_global, pad_align)] = 0
    return cache
