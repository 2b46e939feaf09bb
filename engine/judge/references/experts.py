"""Steps of a mixture of experts."""

from typing import Any

import torch
from torch.nn import functional

from engine.hardware.addresses import round_up
from engine.hardware.tiles import TILE
from engine.judge.reference import Partly
from engine.judge.references.table import integers_in, padded_to, reference, within

_PREFILL = "experimental.deepseek_prefill"


def _region(buffer: Any, start: Any, counts: Any, table: Any, local: int) -> Any:
    """The whole tiles of rows that one of this chip's experts has in the buffer of all tokens."""
    experts = integers_in(table)
    expert = within(experts[within(local, len(experts), "experts on the chip")], start.numel(), "experts")
    size = round_up(integers_in(counts)[expert], TILE)
    return buffer.narrow(0, within(integers_in(start)[expert], len(buffer) - size + 1, "rows to start at"), size)


@reference(f"{_PREFILL}.extract")
def _extract(
    global_tensor: Any,
    start: Any,
    counts: Any,
    global_expert_idx_table: Any,
    *,
    local_expert_id: int,
    max_dispatched_tokens_per_expert: int,
) -> Partly:
    rows = _region(global_tensor, start, counts, global_expert_idx_table, local_expert_id)
    return padded_to(rows, (max_dispatched_tokens_per_expert, rows.shape[1]))


@reference(f"{_PREFILL}.insert")
def _insert(
    global_tensor: Any,
    local_tensor: Any,
    start: Any,
    counts: Any,
    global_expert_idx_table: Any,
    *,
    local_expert_id: int,
) -> Any:
    rows = _region(global_tensor, start, counts, global_expert_idx_table, local_expert_id)
    rows.copy_(local_tensor[: len(rows)])
    return global_tensor


@reference(f"{_PREFILL}.masked_bincount")
def _count_tokens(input_tensor: Any, expert_mask: Any, n_routed_experts: int, num_experts_per_token: int) -> Any:
    counts = torch.bincount(input_tensor[:, :num_experts_per_token].reshape(-1), minlength=n_routed_experts)
    return counts[:n_routed_experts] * (expert_mask.reshape(-1)[:n_routed_experts] >= 0)


@reference(f"{_PREFILL}.routed_expert_ffn")
def _one_expert(x: Any, gate_proj: Any, up_proj: Any, down_proj: Any) -> Any:
    return (functional.silu(x @ gate_proj) * (x @ up_proj)) @ down_proj


@reference(f"{_PREFILL}.post_combine_reduce")
def _combine(combine_output: Any, weights: Any, *, expert_dim: int = 3) -> Any:
    return (combine_output * weights).sum(expert_dim)


@reference(f"{_PREFILL}.attn_res_weighted_reduce_nc")
def _weighted_sum(input: Any, weight: Any, *, dim: int = 1) -> Any:
    return (input * weight).sum(dim, keepdim=True)
