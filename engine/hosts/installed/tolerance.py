"""How far a right result may lie from torch's, for an op of which we know only its golden and its launches.

A slack has one entry for each output element, which is infinite where the chip is free to give anything.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from engine.hardware.fpu import MathFidelity
from engine.hosts.installed import glance
from engine.hosts.installed.goldens import GoldenCall, widened
from engine.hosts.installed.runner import Started
from engine.placement.spec import TensorSpec
from engine.program import COMPUTE
from engine.torch_bridge import as_numpy, as_torch, load_torch

# The bits of each operand that a multiplication keeps.
_BITS = {MathFidelity.LoFi: 5, MathFidelity.HiFi2: 7, MathFidelity.HiFi3: 8, MathFidelity.HiFi4: 8}
# An op may round to bfloat16 at many stages, whatever its tensors are, and to its coarsest format at a few.
_BFLOAT16_ERRORS, _COARSEST_ROUNDINGS = 16 * 2.0**-8, 4
# The vendor's functions may be off by this share of the value and of the output's usual size. An activation is also
# off by a fixed amount where it is near zero.
_APPROXIMATION, _ACTIVATION_ERROR = 0.05, 0.03
_ACTIVATES = re.compile("Unary|Binary|Ternary|Gelu|Tanh|eltwise")
_SMALLEST_NORMAL = 2.0**-126
_RANDOM_NUDGES = 3


@dataclass(frozen=True)
class Arithmetic:
    """What an op's launches say of its precision."""

    computes: bool
    calculates: bool  # A compute kernel may only move values.
    activates: bool
    step: float  # Of its coarsest rounding, in relation to the value.

    @classmethod
    def of(cls, launches: list[Started], names: list[str]) -> "Arithmetic":
        configs = [
            kernel.config for started in launches for kernel in started.program.kernels if kernel.role == COMPUTE
        ]
        formats = [cb.dtype for started in launches for cb, _ in started.program.layout if not cb.dtype.is_integer]
        bits = [*(_BITS[config.fidelity] for config in configs), *(dtype.precision for dtype in formats), 8]
        calculates = bool(configs)
        return cls(bool(configs), calculates, any(map(_ACTIVATES.search, names)), 2.0 ** -min(bits))

    @property
    def share(self) -> float:
        """Of a value and of the output's usual size, which roundings may cost."""
        return _BFLOAT16_ERRORS + _COARSEST_ROUNDINGS * self.step if self.computes else 0.0


class Tolerance:
    def __init__(self, golden: GoldenCall, position: int, spec: TensorSpec, arithmetic: Arithmetic) -> None:
        self._golden, self._position, self._spec = golden, position, spec
        self.wanted = golden.wanted[position].reshape(spec.shape).contiguous()
        self.computes, self._activates, self._step = arithmetic.computes, arithmetic.activates, arithmetic.step
        self._rounds = self.computes and not spec.dtype.is_integer
        self._share = arithmetic.share if self._rounds else 0.0

    def is_plainly_met(self, got: np.ndarray) -> bool:
        if self._spec.dtype.is_integer:
            return False
        return glance.is_close(as_torch(got), self.wanted, self._share, self._usual_size)

    @np.errstate(all="ignore")
    def is_well_met(self, got: np.ndarray) -> bool:
        slack = self.of_rounding(got)
        return bool((np.isinf(slack) | (np.abs(got.astype(np.float32) - self._values) <= slack / 2)).all())

    @np.errstate(all="ignore")
    def of_size(self) -> np.ndarray:
        return self._share * (np.abs(self._values) + self._usual_size)

    @np.errstate(all="ignore")
    def of_rounding(self, got: np.ndarray) -> np.ndarray:
        """The error that the op's formats and its fidelity account for."""
        if not self.computes:
            return np.zeros(self._spec.shape, np.float32)
        slack = self._sensitivity + np.nan_to_num(self.of_size())
        # Some golden functions follow the chip only when they are given its own formats.
        if (native := self._native) is not None:
            got = got.astype(np.float32)
            slack = np.where((got == native) & (native != self._values) | (np.abs(got - native) < slack), np.inf, slack)
        # Outside a function's domain the chip is free, and so it is where torch overflows.
        return np.where(np.isfinite(self._values), slack, np.inf)

    @np.errstate(all="ignore")
    def of_approximation(self, got: np.ndarray) -> np.ndarray:
        """More than this is a wrong result."""
        if not self._rounds:
            return self.of_rounding(got)
        approximation = _APPROXIMATION * (np.abs(np.nan_to_num(self._values)) + self._usual_size)
        return self.of_rounding(got) + approximation + (_ACTIVATION_ERROR if self._activates else self._of_large_rows())

    def _of_large_rows(self) -> np.ndarray:
        """An op that mixes values errs by the size of their row, which may be far above that of the whole output."""
        sizes = np.nan_to_num(np.abs(self._values), posinf=0)
        rows = np.quantile(sizes, 0.75, axis=-1, method="lower", keepdims=True) if sizes.ndim else sizes
        excess = rows - self._usual_size
        return ((self._share + _APPROXIMATION) * np.maximum(excess, 0)).astype(np.float32)

    @cached_property
    def _values(self) -> np.ndarray:
        return as_numpy(self.wanted.float())

    @cached_property
    def _usual_size(self) -> float:
        return glance.usual_size(self._values)

    @cached_property
    def _native(self) -> np.ndarray | None:
        return self._evaluated(lambda tensor: tensor.clone())

    @cached_property
    @np.errstate(all="ignore")
    def _sensitivity(self) -> np.ndarray:
        """How far each output moves when the inputs are nudged by a rounding: at a cancellation, a pole or a step."""
        torch, moved = load_torch(), np.zeros(self._spec.shape, np.float32)
        generator = torch.Generator().manual_seed(0)

        def nudged(way: int, tensor: Any) -> Any:
            signs = way or torch.rand(tensor.shape, generator=generator).mul_(2).sub_(1)
            return widened(tensor) * (1 + signs * 2 * self._step)

        def flushed(tensor: Any) -> Any:
            """The chip takes a denormal for zero."""
            return widened(tensor).where(~(tensor.abs() < _SMALLEST_NORMAL), 0)

        changes: list[Callable[[Any], Any]] = [partial(nudged, way) for way in (1, -1, *[0] * _RANDOM_NUDGES)]
        for change in [*changes, flushed]:
            if (other := self._evaluated(change)) is not None:
                moved = np.maximum(moved, np.nan_to_num(np.abs(other - self._values), nan=np.inf, posinf=np.inf))
        return np.where(moved > 0, np.inf, 0) if self._spec.dtype.is_integer else 2 * moved

    def _evaluated(self, change: Callable[[Any], Any]) -> np.ndarray | None:
        outputs = self._golden.evaluate(change) or []
        output = outputs[self._position] if len(outputs) == len(self._golden.wanted) else None
        if output is None or output.numel() != self.wanted.numel():
            return None
        return as_numpy(output.float().reshape(self._spec.shape))
