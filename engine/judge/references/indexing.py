"""Ops that read or write at indices which a tensor gives, or that give indices."""

from collections.abc import Sequence
from typing import Any

import torch

from engine.judge.reference import Partly
from engine.judge.references.table import fallback, padded_to, reference, within


def _along(index: Any, tensor: Any, dim: int) -> Any:
    return within(index, tensor.shape[dim], f"places along dimension {dim}")


@reference("embedding")
def _embedding(input_tensor: Any, weight: Any, *, padding_idx: int | None = None, embeddings_type: Any = None) -> Any:
    """The last two only say which rows to keep at hand. The result is [batch, tokens, width], or has no batch."""
    table = weight.flatten(0, -2)
    rows = table[within(input_tensor.long(), len(table), "rows of the table")]
    return rows if input_tensor.dim() == 1 else rows.reshape(len(rows), -1, rows.shape[-1])


@reference("embedding_bw")
def _embedding_gradient(input_tensor: Any, weight_tensor: Any, output_gradient_tensor: Any) -> Any:
    count = weight_tensor.shape[-2]
    is_row = torch.arange(count)[:, None] == within(input_tensor.long().reshape(-1), count, "rows of the table")
    return (is_row.to(output_gradient_tensor.dtype) @ output_gradient_tensor.flatten(0, -2))[None, None]


@fallback("gather")
def _gather(input: Any, dim: int, index: Any, *, sparse_grad: bool = False) -> Any:
    return input.gather(dim, _along(index, input, dim))


@reference("scatter")
def _scatter(input: Any, dim: int, index: Any, src: Any, *, reduce: str | None = None) -> Any:
    """Of several values for one place, any may be the last."""
    _along(index, input, dim)
    if reduce is not None:
        return input.scatter_reduce(dim, index, src, {"add": "sum", "multiply": "prod"}.get(reduce, reduce))
    writes = torch.zeros(input.shape, dtype=torch.int64).scatter_add(dim, index, torch.ones_like(index))
    return Partly(input.scatter(dim, index, src), writes <= 1)


@fallback("scatter_add")
def _scatter_add(input: Any, dim: int, index: Any, src: Any) -> Any:
    return input.scatter_add(dim, _along(index, input, dim), src)


@fallback("tosa_gather")
def _gather_rows(input: Any, index: Any) -> Any:
    return _gather(input, 1, index[..., None].expand(-1, -1, input.shape[-1]))


@reference("tosa_scatter")
def _scatter_rows(input: Any, index: Any, src: Any) -> Any:
    return _scatter(input, 1, index[..., None].expand(src.shape), src)


@fallback("index_fill", "index_fill_new")
def _index_fill(input: Any, dim: int, index: Any, value: float) -> Any:
    return input.index_fill(dim, _along(index.reshape(-1), input, dim), value)


@fallback("indexed_fill")
def _indexed_fill(batch_id: Any, input_tensor_a: Any, input_tensor_b: Any, *, dim: int = 0) -> Any:
    for source, target in enumerate(_along(batch_id.reshape(-1), input_tensor_a, dim).tolist()):
        input_tensor_a.select(dim, target).copy_(input_tensor_b.select(dim, source))
    return input_tensor_a


@fallback("moreh_getitem")
def _get_item(input: Any, index_tensors: Sequence[Any], index_dims: Sequence[int]) -> Any:
    chosen = {dim: index.reshape(-1) for dim, index in zip(index_dims, index_tensors, strict=True)}
    return input[tuple(chosen.get(dim, slice(None)) for dim in range(input.dim()))]


@reference("plus_one")
def _plus_one(input_tensor: Any, sub_core_grids: Any = None, skip_negative_entries: bool = False) -> Any:
    return input_tensor + ((input_tensor >= 0) & (input_tensor < 2**31 - 1) if skip_negative_entries else 1)


@fallback("nonzero")
def _nonzero_in_a_row(input_tensor: Any) -> list[Partly]:
    """The releases with no golden function for it take one row, and give a count and then one index for each hit."""
    hits = input_tensor.reshape(-1).nonzero()[:, 0]
    return [
        padded_to(one.view(1, 1, 1, -1), shape)
        for one, shape in ((torch.tensor([len(hits)]), (1, 1, 1, 8)), (hits, input_tensor.shape))
    ]


@reference("experimental.isin")
def _is_in(elements: Any, test_elements: Any, *, assume_unique: bool = False, invert: bool = False) -> Any:
    """True has all its bits set."""
    return -torch.isin(elements, test_elements, invert=invert).long()


@reference("moreh_nll_loss", updates=("divisor_tensor",))
def _negative_log_likelihood(
    input_tensor: Any,
    target_tensor: Any,
    reduction: str,
    *,
    weight_tensor: Any = None,
    divisor_tensor: Any = None,
    output_tensor: Any = None,
    ignore_index: int = -100,
) -> Any:
    """For a mean, it leaves the sum of the targets' weights in `divisor_tensor`."""
    targets = target_tensor.reshape(len(input_tensor), 1, *input_tensor.shape[2:])
    counts = targets != ignore_index
    targets = within(targets.where(counts, 0), input_tensor.shape[1], "classes")
    weights = counts * (input_tensor.new_ones(()) if weight_tensor is None else weight_tensor.reshape(-1)[targets])
    losses = (-input_tensor.gather(1, targets) * weights).where(counts, 0)
    if reduction == "none":
        shape = losses[:, 0].shape if losses.dim() > 2 else (1, len(losses))
        return losses.reshape(shape if output_tensor is None else output_tensor.shape)
    total = losses.sum() / divisor_tensor.copy_(weights.sum()) if reduction == "mean" else losses.sum()
    return total.reshape((1, 1) if output_tensor is None else output_tensor.shape)
