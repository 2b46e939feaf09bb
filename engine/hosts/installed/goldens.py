"""What torch gives for an op: by ttnn's own golden function, or by ours where it has none that serves."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from types import ModuleType
from typing import Any

from engine.hosts.installed.own_goldens import CORRECTED, OWN, UNJUDGED
from engine.hosts.installed.tensors.objects import Seen
from engine.nesting import mapped
from engine.torch_bridge import load_torch


@dataclass
class GoldenCall:
    """A golden function with an op's arguments, as torch tensors."""

    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    needs_gradients: bool

    @cached_property
    def wanted(self) -> list[Any]:
        """One tensor or None for each output. There are none if the golden function cannot say."""
        return self.evaluate(widened) or []

    def evaluate(self, change: Callable[[Any], Any]) -> list[Any] | None:
        """`change` makes a fresh tensor from each floating-point input. None if the golden function cannot say."""
        torch = load_torch()

        def prepared(tensor: Any) -> Any:
            if not (tensor.is_floating_point() or tensor.is_complex()):
                return tensor.clone()
            return change(tensor.detach()).requires_grad_(self.needs_gradients)

        with undisturbed() as has_drawn, torch.set_grad_enabled(self.needs_gradients):
            args, kwargs = mapped((self.args, self.kwargs), torch.Tensor, prepared)
            result = _tried(self.function, args, kwargs)
            # The chip draws other random numbers than torch.
            return None if result is None or has_drawn() else list(_leaves(result))

    def paired_with(self, outputs: list[Seen]) -> Iterator[tuple[int, Seen]]:
        """Each output that can be judged, with its position among the golden's."""
        wanted = list(enumerate(self.wanted))
        if len(wanted) != len(outputs):
            wanted = [(position, tensor) for position, tensor in wanted if tensor is not None]
        if len(wanted) != len(outputs) and len(outputs) > 1:
            return
        for (position, tensor), seen in zip(wanted, outputs, strict=False):
            if tensor is None:
                continue
            # Equal values may come in any order, so the indices that follow them are free.
            is_indices = position > 0 and not tensor.is_floating_point()
            if tensor.numel() and _same_elements(tuple(tensor.shape), seen.told.shape) and not is_indices:
                yield position, seen


@contextmanager
def undisturbed() -> Iterator[Callable[[], bool]]:
    """The script sees no warning, and its random numbers stay as they are. It tells if any were drawn."""
    torch = load_torch()
    state = torch.get_rng_state()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield lambda: not torch.equal(state, torch.get_rng_state())
    finally:
        torch.set_rng_state(state)


def _tried(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    try:
        return function(*args, **kwargs)
    except Exception:
        # Golden functions take only some of their ops' arguments, and fail on the others in any way.
        return None


def on_other_tensors(
    ttnn: ModuleType, name: str, operation: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Callable[[list[Any]], Any] | None:
    """ttnn's golden function with these arguments, as a function of a torch tensor for each of their tensors."""
    if operation is None or operation.golden_function is None or UNJUDGED.fullmatch(name):
        return None

    def golden(tensors: list[Any]) -> Any:
        others = iter(tensors)
        return _tried(operation.golden_function, *mapped((args, kwargs), ttnn.Tensor, lambda _: next(others, None)))

    return golden


def widened(tensor: Any) -> Any:
    return tensor.clone() if tensor.element_size() >= 4 else tensor.float()


def of(
    ttnn: ModuleType,
    name: str,
    operation: Any,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    stand_ins: dict[int, Any],
) -> GoldenCall | None:
    """`stand_ins` take the place of some tensors, by their id. With None among them, there is no golden."""
    if operation is None or UNJUDGED.fullmatch(name) or any(copy is None for copy in stand_ins.values()):
        return None
    golden, preprocess = operation.golden_function, operation.preprocess_golden_function_inputs
    if name in OWN or preprocess is None:
        golden, preprocess = OWN.get(name, golden), ttnn.decorators.default_preprocess_golden_function_inputs
    if golden is None:
        return None
    if name in CORRECTED:
        golden = partial(CORRECTED[name], golden)
    given = mapped((args, kwargs), ttnn.Tensor, lambda one: stand_ins.get(id(one), one))
    if (prepared := _tried(preprocess, given, {})) is None:
        return None
    args, kwargs = prepared
    return GoldenCall(golden, tuple(args), kwargs, name.endswith(("_bw", "_backward")))


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from _leaves(item)
    elif not isinstance(value, load_torch().Tensor):
        yield None
    elif value.is_complex():
        yield from (value.detach().real, value.detach().imag)
    else:
        # ttnn marks an output that it does not expect to be matched.
        policy = getattr(value, "_ttnn_comparison_config", None)
        is_exempt = policy is not None and (policy.mask is not None or (policy.method, policy.scope) == ("skip", "all"))
        yield None if is_exempt else value.detach().int() if value.dtype is load_torch().bool else value.detach()


def _same_elements(wanted: tuple[int, ...], got: tuple[int, ...]) -> bool:
    """Where the shapes differ by more than dimensions of one, the golden function has some other layout in mind."""
    return [size for size in wanted if size != 1] == [size for size in got if size != 1]
