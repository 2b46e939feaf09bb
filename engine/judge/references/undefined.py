"""Ops whose values no reference can give."""

from typing import Any

from engine.judge.reference import GIVES_NO_VALUES, NoAnswer
from engine.judge.references.table import reference


@reference("rand", "rand_like", "randn", "uniform", "bernoulli", "sampling", "dropout", "experimental.dropout")
def _random(*args: Any, **kwargs: Any) -> None:
    raise NoAnswer("its result is random")


@reference("empty", "empty_like", "allocate_tensor_on_device", "manual_seed")
def _no_values(*args: Any, **kwargs: Any) -> None:
    raise NoAnswer(GIVES_NO_VALUES)


@reference("generic_op", updates=("io_tensors",))
def _own_kernels(io_tensors: Any, *args: Any, **kwargs: Any) -> None:
    raise NoAnswer("it has no reference")
