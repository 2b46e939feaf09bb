"""Reductions."""

from typing import Any

from engine.judge.references.table import reference


@reference("experimental.fast_reduce_nc")
def _sum_over(input: Any, *, dims: list[int]) -> Any:
    return input.sum(dims, keepdim=True)
