"""What an op should give: a function of torch tensors, with the op's arguments."""

import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from engine.hardware.formats import DataType
from engine.judge.cases import Operand
from engine.nesting import each, mapped
from engine.torch_bridge import load_torch

TORCH, TTNN_GOLDEN = "torch", "ttnn's golden function"
OUTPUT_KEYWORD = re.compile(r"(optional_|preallocated_|opt_)?out(put)?(_tensors?)?")
GIVES_NO_VALUES = "it gives no values"  # As a reason for no verdict.


class Partly(NamedTuple):
    """A result of which only some elements are defined. `defined` broadcasts to the values' shape."""

    values: Any
    defined: Any


class NoAnswer(Exception):
    """The reference cannot say what this call should give. The message says why, as a reason for no verdict."""


class OutOfRange(Exception):
    """An index among the op's inputs lies outside what it indexes."""

    def __init__(self, index: int, size: int, what: str) -> None:
        self.index, self.size, self.what = index, size, what


class Answer(NamedTuple):
    returned: list[Partly | None]  # None for a result of which nothing is said.
    updated: dict[int, Partly]  # By the operand's number.


@dataclass(frozen=True)
class Reference:
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any] = field(default_factory=dict)
    source: str = TORCH  # Who is quoted as giving the values.
    updates: tuple[int, ...] = ()  # The operands that the op changes in place, as the function does.
    dtypes: tuple[DataType, ...] = ()  # Those that the first result may have, the likeliest first; or else any.
    needs_gradients: bool = False
    unnamed: tuple[str, ...] = ()  # Keywords that may bear on the values, and that the function may be ignoring.
    keeps_values: bool = False  # The result is the first operand, in whatever format and place.
    variant: object = None  # Tells it from that of another chip with the same operands.

    @property
    def is_ours(self) -> bool:
        return self.source == TORCH

    @property
    def operand_numbers(self) -> list[int]:
        parts = ((one.number, one.imaginary) for one in each((self.args, self.kwargs), Operand))
        return list(dict.fromkeys(number for pair in parts for number in pair if number is not None))

    def evaluate(self, operands: Mapping[int, Any], watching: AbstractContextManager[Any]) -> Answer:
        """The function may change the operands. `watching` is entered around it."""

        def tensor(one: Operand) -> Any:
            if one.imaginary is None:
                return operands[one.number]
            parts = (operands[number].detach().float() for number in (one.number, one.imaginary))
            return load_torch().complex(*parts).requires_grad_(self.needs_gradients)

        args, kwargs = mapped((self.args, self.kwargs), Operand, tensor)
        with _undisturbed(self.needs_gradients) as has_drawn:
            try:
                with watching:
                    result = self.function(*args, **kwargs)
            except (NoAnswer, OutOfRange):
                raise
            except Exception as error:
                # A golden function takes only some of its op's calls, and fails on the others in any way.
                raise NoAnswer(f"{'the reference' if self.is_ours else self.source} fails on this call") from error
            if has_drawn():
                raise NoAnswer("its result is random")
        returned = [] if result is None else list(_leaves(result))
        return Answer(returned, {number: Partly(operands[number], None) for number in self.updates})


@dataclass(frozen=True)
class Collective:
    """The reference of an op across chips. It is made for a place in the mesh, from each place's first operand."""

    on: Callable[[tuple[int, int], Mapping[tuple[int, int], int]], Reference]


@contextmanager
def _undisturbed(needs_gradients: bool) -> Iterator[Callable[[], bool]]:
    """The script's settings do not reach the reference, and it sees no warning and loses no random number."""
    torch = load_torch()
    state, was_fused, dtype = torch.get_rng_state(), torch.backends.cuda.flash_sdp_enabled(), torch.get_default_dtype()
    # Attention is then made of matmuls and a softmax, on the CPU too.
    torch.backends.cuda.enable_flash_sdp(False)
    torch.set_default_dtype(torch.float32)
    try:
        with warnings.catch_warnings(), torch.set_grad_enabled(needs_gradients), torch.autocast("cpu", enabled=False):
            warnings.simplefilter("ignore")
            yield lambda: not torch.equal(state, torch.get_rng_state())
    finally:
        torch.set_rng_state(state)
        torch.backends.cuda.enable_flash_sdp(was_fused)
        torch.set_default_dtype(dtype)


def _leaves(value: Any) -> Iterator[Partly | None]:
    if isinstance(value, Partly):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _leaves(item)
    elif not isinstance(value, load_torch().Tensor):
        yield None
    elif value.is_complex():
        yield from (Partly(part, None) for part in (value.detach().real, value.detach().imag))
    else:
        # ttnn marks the results, and the elements, that it does not expect to be matched.
        policy = getattr(value, "_ttnn_comparison_config", None)
        is_exempt = policy is not None and (policy.method, policy.scope) == ("skip", "all")
        yield None if is_exempt else Partly(value.detach(), policy and policy.mask)
