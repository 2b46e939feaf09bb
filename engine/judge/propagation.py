"""Carries a bound on each element's error through a reference, as the chip's arithmetic would add to it.

Rounding errors within a sum are taken to be independent, so the bound is on their noise, with a wide margin. It is inf
where an element may be anything.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch.utils.weak import WeakIdKeyDictionary

from engine.hardware.formats import BFLOAT16
from engine.judge.arithmetic import MATRIX_UNIT_BITS, Arithmetic, step_of
from engine.judge.block_floats import group_sizes
from engine.judge.survey import Kind, Survey, is_inexact, tensors_in
from engine.nesting import each, mapped

SMALLEST_NORMAL = 2.0**-126  # The chip takes anything smaller for zero.
LARGEST_BFLOAT16 = 3.38e38  # Anything larger may be rounded to inf.
_HALF_STEP = step_of(BFLOAT16.precision) / 2  # The most that one rounding in a 16-bit DST loses.
_FAST_FORM = 0.04  # The share by which the fast form of a function may be off.
FLOAT32_FUNCTION = 2.0**-14  # A function of float32 that is off by more has far fewer digits than its format.
# More than these spoil a result, so that even rounding is worth a warning.
_MOST_DRIFT, _MOST_LOGIT_ERROR = 1 / 8, 1 / 4
_MOST_STALL = 0.9
_PARTS = 6  # A running sum is looked at between so many stretches of its terms.
_NEGLIGIBLE_WEIGHT = 2.0**-24  # Of a softmax, whose weights add up to 1.
_SAFE_TO_SQUARE = 1e15
_LARGEST_INTEGER_NUDGE = 1 << 20


@dataclass(frozen=True)
class Rounding:
    """What each operation may lose. At its worst, errors add up in one direction and magnify one another."""

    arithmetic: Arithmetic
    bits: int
    at_worst: bool = False

    @property
    def step(self) -> float:
        return step_of(self.bits)

    @property
    def of_dropping(self) -> float:
        return self.arithmetic.dropped if self.bits <= MATRIX_UNIT_BITS else 0.0

    @property
    def of_product(self) -> float:
        return self.step + self.of_dropping

    @property
    def of_fast_form(self) -> float:
        return _FAST_FORM if self.arithmetic.approximates and self.bits <= MATRIX_UNIT_BITS else 0.0

    @property
    def of_function(self) -> float:
        return max(2 * self.step, FLOAT32_FUNCTION) + self.of_fast_form

    def drift(self, roundings: int) -> float:
        """Of a running sum, as a share of its size."""
        drift = _HALF_STEP * math.sqrt(roundings)
        return 2 * drift if self.at_worst else min(drift, _MOST_DRIFT)

    def stall(self, roundings: int) -> float:
        """Terms of one sign may all be rounded the same way, until the sum stops growing."""
        return min(roundings * _HALF_STEP / 2, _MOST_STALL) if self.at_worst else 0.0


class Propagation(Survey):
    def __init__(self, rounding: Rounding, dtype: Any) -> None:
        super().__init__()
        self._rounding, self._dtype = rounding, dtype
        # One bound for each value of a storage, so that views and writes in place need no rule.
        self._bounds = WeakIdKeyDictionary()
        self.roundings = 0  # In the longest sum.
        self.stall = 0.0  # The most that any sum may have lost in one direction, as a share of it.

    def bound_of(self, tensor: Any) -> Any:
        """None where the tensor is exact."""
        size, flat = self._bounds.get(tensor.untyped_storage(), (0, None))
        parts = 2 if tensor.is_complex() else 1
        if flat is None or size * parts != tensor.element_size():
            return None
        return flat.as_strided(tensor.shape, [parts * one for one in tensor.stride()], parts * tensor.storage_offset())

    def set_bound(self, tensor: Any, bound: Any) -> None:
        storage = tensor.untyped_storage()
        if bound is None and storage not in self._bounds:
            return
        if tensor.is_complex():
            tensor, bound = (
                torch.view_as_real(tensor.detach().resolve_conj()),
                bound if bound is None else bound[..., None],
            )
        size, count = tensor.element_size(), storage.nbytes() // tensor.element_size()
        if bound is not None and tensor.is_contiguous() and tensor.numel() == count:
            self._bounds[storage] = size, bound.to(self._dtype).expand(tensor.shape).contiguous().view(-1)
            return
        if self.bound_of(tensor) is None:
            self._bounds[storage] = size, torch.zeros(count, dtype=self._dtype)
        self.bound_of(tensor).zero_() if bound is None else self.bound_of(tensor).copy_(bound)

    def run(self, function: Any, name: str, kind: Kind, args: Any, kwargs: dict[str, Any]) -> Any:
        if kind is Kind.VIEW:
            return function(*args, **kwargs)
        changes = function._schema.is_mutable
        given = (self._copy_of(args[0]), *args[1:]) if changes and kind is not Kind.MAKES else args
        result = function(*args, **kwargs)
        outputs = tensors_in(result)

        def evaluate(arguments: Any) -> list[Any]:
            first = arguments[0].clone() if changes else arguments[0]
            return tensors_in(function(first, *arguments[1:], **kwargs))

        if kind is Kind.MAKES:
            bounds = [None] * len(outputs)
        elif not any(map(is_inexact, outputs)) or kind in (Kind.EXACT, Kind.PLAIN, Kind.FUNCTION):
            bounds = self._of_elementwise(evaluate, name, kind, given, kwargs, outputs)
        elif kind is Kind.SUM and not outputs[0].is_complex():
            bounds = [self._of_sum(function, name, given, kwargs, outputs[0])]
        elif name in ("_softmax", "_safe_softmax"):
            bounds = [self._of_softmax(given[0], given[1], outputs[0])]
        else:
            bounds = self._of_mixing(evaluate, given, outputs)
        for output, bound in zip(outputs, bounds, strict=True):
            if bound is not None and kind is not Kind.EXACT and output.is_floating_point():
                bound = self._with_packing(bound, output)
            self.set_bound(output, bound if bound is None else bound.nan_to_num(math.inf, math.inf))
        return result

    def _copy_of(self, tensor: Any) -> Any:
        copy, bound = tensor.clone(), self.bound_of(tensor)
        self.set_bound(copy, bound if bound is None else bound.clone())
        return copy

    def _with_packing(self, bound: Any, output: Any) -> Any:
        """What passes from one launch to the next may be a block float."""
        arithmetic = self._rounding.arithmetic
        if arithmetic.block_bits and arithmetic.stages > 1:
            return bound + step_of(arithmetic.block_bits) * group_sizes(output)
        return bound

    def _of_elementwise(
        self, evaluate: Callable[[Any], list[Any]], name: str, kind: Kind, args: Any, kwargs: Any, outputs: list[Any]
    ) -> list[Any]:
        rounding, output = self._rounding, outputs[0]
        if name in ("add", "sub", "mul") and output.is_floating_point() and not kwargs and len(args) == 2:
            return [self._of_sum_or_product(name, args[0], args[1], output)]
        # A quotient is rounded before it is made a whole number, which is as if its operands were off.
        has_step = name == "floor_divide" or kwargs.get("rounding_mode") is not None
        is_nudged = kind is Kind.FUNCTION and (rounding.at_worst or has_step)
        effects = self._effects(evaluate, args, outputs, rounding.step * is_nudged)
        if kind is Kind.EXACT:
            return effects
        share = rounding.of_product + rounding.step if kind is Kind.PLAIN else rounding.of_function
        own = [share * sizes(one) + _flushed(one) if is_inexact(one) else None for one in outputs]
        if name in ("remainder", "fmod") and own[0] is not None:
            # The quotient is rounded, which is no excuse for a remainder that has nothing to do with the right one.
            dividend, divisor = (sizes(torch.as_tensor(one)) for one in args[:2])
            own[0] = own[0] + torch.minimum(rounding.step * dividend, divisor / 16)
            if rounding.at_worst:
                quotient = dividend / divisor
                slip = rounding.step * quotient
                own[0] = own[0] + divisor * (((quotient - quotient.round()).abs() <= slip) & (slip < 1 / 16))
        elif name in ("add", "sub", "rsub", "addcmul", "addcdiv", "lerp") and own[0] is not None:
            own[0] = own[0] + 2 * share * sizes(args[0])
        return list(map(_added, effects, own))

    def _of_sum_or_product(self, name: str, first: Any, second: Any, output: Any) -> Any:
        rounding, (one, other) = self._rounding, (self._bound_of_any(value) for value in (first, second))
        first, second = torch.as_tensor(first), torch.as_tensor(second)
        if name == "mul":
            bound = rounding.of_product * sizes(output) + _flushed(output)
            bound = bound if one is None else bound + _times(one, _added(sizes(second), other))
            return bound if other is None else bound + _times(other, sizes(first))
        bound = rounding.step * sizes(output)
        if rounding.arithmetic.uses_matrix_unit and rounding.bits <= MATRIX_UNIT_BITS:
            # The matrix unit first rounds both operands to the last bit of the larger.
            bound = bound + step_of(MATRIX_UNIT_BITS) * torch.maximum(sizes(first), sizes(second))
        return _added(_added(bound, one), other)

    def _bound_of_any(self, value: Any) -> Any:
        """A scalar may reach the chip in the format of the tensors."""
        if isinstance(value, torch.Tensor):
            return self.bound_of(value)
        if not isinstance(value, float | int) or not math.isfinite(value):
            return None
        is_exact = (math.frexp(value)[0] * 2**self._rounding.bits).is_integer()
        return None if is_exact else torch.tensor(self._rounding.step * abs(value), dtype=torch.float64)

    def _effects(self, evaluate: Callable[[Any], list[Any]], args: Any, outputs: list[Any], share: float) -> list[Any]:
        """How far the outputs move when each argument in turn is off by its bound, and by this share of itself."""
        effects: list[Any] = [None] * len(outputs)

        def bound_of(value: Any) -> Any:
            is_float = isinstance(value, torch.Tensor) and is_inexact(value)
            return _added(self._bound_of_any(value), share * sizes(value) if share and is_float else None)

        for position, argument in enumerate(args):
            if all(bound_of(one) is None for one in each(argument, torch.Tensor | float)):
                continue
            moves = []
            for way in (1, -1):
                nudged = mapped(argument, torch.Tensor | float, lambda one, way=way: _nudged(one, bound_of(one), way))  # type: ignore[misc]
                try:
                    others = evaluate((*args[:position], nudged, *args[position + 1 :]))
                    moves.append(list(map(self._distance, others, outputs)))
                except (IndexError, RuntimeError):
                    # An index that is itself in doubt may lead anywhere.
                    moves.append([torch.tensor(math.inf)] * len(outputs))
            effects = list(map(_added, effects, map(torch.maximum, *moves)))
        return effects

    def _distance(self, first: Any, second: Any) -> Any:
        if not is_inexact(first):
            return (first.to(torch.float64) - second.to(torch.float64)).abs_()
        if is_finite(distance := (first - second).abs()):
            return distance
        is_same = (first == second) | (first.isnan() & second.isnan())
        return distance.masked_fill_(is_same, 0).nan_to_num_(math.inf, math.inf)

    def _of_sum(self, function: Any, name: str, args: Any, kwargs: dict[str, Any], output: Any) -> Any:
        rounding, added, scale = self._rounding, None, 1.0
        if name in ("addmm", "baddbmm"):
            function, scale = torch.mm if name == "addmm" else torch.bmm, abs(kwargs.get("alpha", 1))
            added, args, kwargs = self._of_addend(args[0]) * abs(kwargs.get("beta", 1)), args[1:], {}
        elif name == "convolution" and args[2] is not None:
            added = self._of_addend(args[2]).reshape(-1, *[1] * (output.dim() - 2))
            args = (*args[:2], None, *args[3:])
        count = 1 if name in ("sum", "mean", "cumsum") else 2
        factors, rest = args[:count], args[count:]
        arithmetic, shape = rounding.arithmetic, factors[0].shape or (1,)
        if count == 2:
            terms = factors[1].numel() // output.shape[1] if name == "convolution" else shape[-1]
            roundings = arithmetic.roundings_in(terms)
        elif name == "cumsum":
            terms = shape[rest[0]]
            roundings = terms * arithmetic.has_narrow_dst
        else:
            terms = factors[0].numel() // max(output.numel(), 1)
            roundings = arithmetic.roundings_over(shape, rest[0] if rest and rest[0] else range(len(shape)))
        self.roundings = max(self.roundings, roundings)
        share = rounding.step / 2 + rounding.of_dropping + rounding.drift(roundings)

        def summed(*operands: Any) -> Any:
            return function(*operands, *rest, **{key: value for key, value in kwargs.items() if key != "dtype"})

        bounds = [self.bound_of(one) for one in factors]
        # At worst, the errors that the terms bring with them are not independent.
        bounds = [one if one is None or not rounding.at_worst else 2 * one for one in bounds]
        doubt = _added(sizes(factors[0]).mul_(2 * share), bounds[0])
        noise = _root_sum_of_squares(summed, [doubt, *map(sizes, factors[1:])])
        if count == 2 and bounds[1] is not None:
            noise = noise + _root_sum_of_squares(summed, [sizes(factors[0]), bounds[1].clone()])
        total = sizes(output)
        bound = (noise * scale / math.sqrt(max(terms, 1) if name == "mean" else 1)).add_(total, alpha=share)
        if roundings and self._dtype is torch.float64:
            bound = bound + rounding.drift(roundings) * scale * _largest_part(summed, name, factors, rest)
        if rounding.at_worst:
            gross, stall = summed(*(sizes(one).to(total.dtype) for one in factors)) * scale, rounding.stall(roundings)
            # Only terms of one sign can stall, so it goes with the share of the terms' sizes that the sum has.
            coherence = (total / gross).nan_to_num_().clamp_(max=1)
            self.stall = max(self.stall, stall * float(coherence.mean()))
            # A part of the sum may overflow where the whole would not.
            bound = (bound + stall * coherence * total + rounding.drift(roundings) * gross / 8).masked_fill_(
                gross >= LARGEST_BFLOAT16, math.inf
            )
        return _added(bound + terms * SMALLEST_NORMAL, added)

    def _of_addend(self, tensor: Any) -> Any:
        return _added(2 * self._rounding.step * sizes(tensor), self.bound_of(tensor))

    def _of_softmax(self, logits: Any, dim: int, output: Any) -> Any:
        """exp turns the error of a logit, less the largest, into a share of the result."""
        rounding = self._rounding
        roundings = rounding.arithmetic.roundings_in(logits.shape[dim] if logits.dim() else 1)
        self.roundings, self.stall = max(self.roundings, roundings), max(self.stall, rounding.stall(roundings))
        gaps = (logits - logits.amax(dim, keepdim=True)).nan_to_num_(neginf=-1e30)
        doubts = _added(gaps * -rounding.step, self.bound_of(logits))
        if rounding.at_worst:
            doubts = doubts + rounding.step * sizes(logits)
            rise = (gaps + doubts - (gaps - doubts).logsumexp(dim, keepdim=True)).exp_().clamp_(max=1).sub_(output)
            moved = torch.maximum(rise, output * rise.sum(dim, keepdim=True).clamp_(max=1))
        else:
            moved = doubts.clamp(max=_MOST_LOGIT_ERROR).mul_(output)
            moved = moved.addcmul_(output, moved.sum(dim, keepdim=True))
            if not is_finite(doubts):
                moved.masked_fill_(doubts.isinf().any(dim, keepdim=True), math.inf)
        share = rounding.of_function + rounding.of_product + rounding.drift(roundings) + 2 * rounding.stall(roundings)
        moved.add_(output, alpha=share).add_(_NEGLIGIBLE_WEIGHT)
        return moved if is_finite(output) else moved.masked_fill_(output.isnan(), 0)

    def _of_mixing(self, evaluate: Callable[[Any], list[Any]], args: Any, outputs: list[Any]) -> list[Any]:
        """With no rule of its own, an operation is run again on inputs that are off by a rounding, in random ways."""
        rounding, first = self._rounding, tensors_in(args)[0]
        width = max(first.shape[-1:].numel(), 1)
        terms = width + first.numel() // max(outputs[0].numel(), 1) // width
        roundings = rounding.arithmetic.roundings_in(terms)
        self.roundings, self.stall = max(self.roundings, roundings), max(self.stall, rounding.stall(roundings))
        tries = 1 if outputs[0].numel() > 1 << 12 and outputs[0].shape[-1] >= 32 else 8
        moved = [torch.zeros(()) for _ in outputs]
        for attempt in range(tries):
            shaken = self._shaken(args, attempt)
            moved = list(map(torch.maximum, moved, map(self._distance, evaluate(shaken), outputs)))
        share = rounding.of_function + rounding.drift(roundings) + 2 * rounding.stall(roundings)
        return [
            2 * (move + _row_means(move)) + share * torch.maximum(size := sizes(output), _row_means(size))
            if is_inexact(output)
            else move
            for move, output in zip(moved, outputs, strict=True)
        ]

    def _shaken(self, args: Any, attempt: int) -> Any:
        seeds = iter(range(attempt * 64, 1 << 20))

        def shake(tensor: Any) -> Any:
            if not is_inexact(tensor):
                return tensor
            bound = _added(sizes(tensor).mul_(self._rounding.of_product), self.bound_of(tensor))
            return tensor + bound.mul_(_signs(next(seeds), tensor.numel()).view(tensor.shape)).to(tensor.dtype)

        return mapped(args, torch.Tensor, shake)


def sizes(tensor: Any) -> Any:
    """An inf or a NaN is not rounded, so it has no size."""
    return tensor.abs().nan_to_num_(0, 0) if is_inexact(tensor) else tensor.to(torch.float64).abs_()


def is_finite(tensor: Any) -> bool:
    """A quick look, which may also say no of finite values that are huge."""
    return bool(tensor.sum().isfinite())


def _flushed(tensor: Any) -> Any:
    return sizes(tensor).clamp_(max=SMALLEST_NORMAL)


def _added(first: Any, second: Any) -> Any:
    return second if first is None else first if second is None else first + second


def _times(bound: Any, size: Any) -> Any:
    """Zero times anything is zero."""
    return (bound * size).nan_to_num_(0, math.inf)


def _nudged(value: Any, bound: Any, way: int) -> Any:
    if bound is None:
        return value
    if not isinstance(value, torch.Tensor):
        return value + way * float(bound)
    if value.dtype is torch.bool:
        return value | (bound > 0) if way > 0 else value & ~(bound > 0)
    if not is_inexact(value):
        bound = bound.clamp(max=_LARGEST_INTEGER_NUDGE).ceil()
    return value + way * bound.to(value.dtype)


def _root_sum_of_squares(summed: Callable[..., Any], factors: list[Any]) -> Any:
    """It uses up the factors, which are as large as a model's weights."""
    if max(float(one.max()) if one.numel() else 0 for one in factors) < _SAFE_TO_SQUARE ** (1 / len(factors)):
        return summed(*(one.to(factors[0].dtype).square_() for one in factors)).sqrt_()
    root = summed(*(one.double().nan_to_num(0, 0).square_() for one in factors)).sqrt_().clamp_(max=LARGEST_BFLOAT16)
    if all(map(is_finite, factors)):
        return root
    # A term that may be anything frees the sum, unless its other factor is zero.
    counts = [(one != 0).double() for one in factors]
    for position, factor in enumerate(factors):
        root.masked_fill_(summed(*counts[:position], factor.isinf().double(), *counts[position + 1 :]) > 0, math.inf)
    return root


def _largest_part(summed: Callable[..., Any], name: str, factors: Any, rest: Any) -> Any:
    """A running sum is rounded at its own size, which in patterned data may be far above that of the whole."""
    *others, last = (one.nan_to_num(0, 0, 0) for one in factors)
    if name == "convolution":
        orders = [(1, last.dim()), (2, last.dim())]
    elif others:
        orders = [(dim := max(last.dim() - 2, 0), dim + 1)]
    else:
        dims = [rest[0]] if name == "cumsum" else rest[0] if rest and rest[0] else range(last.dim())
        orders = [(dim % last.dim(), dim % last.dim() + 1) for dim in dims if last.dim()]
    largest = torch.zeros(())
    for start, stop in orders:
        sizes_along = last.shape[start:stop]
        places = torch.arange(sizes_along.numel()).view(*sizes_along, *[1] * (last.dim() - stop))
        for end in {sizes_along.numel() * part // _PARTS for part in range(1, _PARTS)} - {0}:
            largest = torch.maximum(largest, summed(*others, last * (places < end)).abs())
    return largest


def _row_means(values: Any) -> Any:
    return values.mean(-1, keepdim=True) if values.dim() else values


def _signs(seed: int, count: int) -> Any:
    pattern = _sign_pattern().roll(seed * 977)
    return pattern.repeat(-(-count // len(pattern)))[:count]


@cache
def _sign_pattern() -> Any:
    """Its length is a prime, so that no two rows of a tensor get the same signs."""
    return torch.randint(0, 2, (16381,), generator=torch.Generator().manual_seed(0)).float() * 2 - 1
