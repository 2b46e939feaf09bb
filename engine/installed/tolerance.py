"""How far a right result may lie from torch's, for an op of which we know only its reference and its launches."""

from functools import cached_property
from typing import Any

import numpy as np

from engine.hardware.fpu import MathFidelity
from engine.installed.references import Reference, widened
from engine.installed.running import Started
from engine.placement.spec import TensorSpec
from engine.program import COMPUTE
from engine.torch_bridge import as_numpy, load_torch

# The bits of each operand that a multiplication keeps. An op may round to bfloat16 at any stage, whatever its tensors.
_BITS = {MathFidelity.LoFi: 5, MathFidelity.HiFi2: 7, MathFidelity.HiFi3: 8, MathFidelity.HiFi4: 8}
_ROUNDINGS = 8  # So many may add up.
# The approximations of the vendor's functions, in relation to the value, to the output's usual size, and to 1.
_RELATIVE_APPROXIMATION, _USUAL_APPROXIMATION, _ABSOLUTE_APPROXIMATION = 0.1, 0.1, 0.02
_RANDOM_NUDGES = 3


class Tolerance:
    def __init__(self, reference: Reference, position: int, spec: TensorSpec, launches: list[Started]) -> None:
        self._reference, self._position, self._spec = reference, position, spec
        self.wanted = reference.wanted[position].reshape(spec.shape)
        configs = [kernel.config for step in launches for kernel in step.program.kernels if kernel.role == COMPUTE]
        formats = [cb.dtype for step in launches for cb, _ in step.layout if not cb.dtype.is_integer]
        self._computes = bool(configs)
        bits = [*(_BITS[config.fidelity] for config in configs), *(dtype.precision for dtype in formats), 8]
        self._step = 2.0 ** -min(bits)

    def accepts(self, got: np.ndarray) -> bool:
        slack = self.of_rounding(got)
        with np.errstate(all="ignore"):
            return bool((~np.isfinite(slack) | (np.abs(got.astype(np.float32) - self._values) <= slack)).all())

    @np.errstate(all="ignore")
    def of_rounding(self, got: np.ndarray) -> np.ndarray:
        """The error that the op's formats and fidelity account for. It is infinite where nothing can be said."""
        slack = self._sensitivity
        if self._computes and not self._spec.dtype.is_integer:
            slack = slack + _ROUNDINGS * self._step * (np.abs(self._values) + self._usual_size)
        # Some golden functions follow the chip only when they are given its own formats.
        if (native := self._evaluated(lambda tensor: tensor.clone())) is not None:
            got = got.astype(np.float32)
            slack = np.where((got == native) | (np.abs(got - native) <= slack), np.inf, slack)
        # Outside a function's domain, the chip is free. So it is where torch overflows.
        return np.where(np.isfinite(self._values) | (not self._computes), slack, np.inf).astype(np.float32)

    def of_approximation(self, got: np.ndarray) -> np.ndarray:
        """More than this is a wrong result."""
        if not self._computes or self._spec.dtype.is_integer:
            return self.of_rounding(got)
        approximation = _RELATIVE_APPROXIMATION * np.abs(self._values) + _USUAL_APPROXIMATION * self._usual_size
        return self.of_rounding(got) + np.nan_to_num(approximation) + np.float32(_ABSOLUTE_APPROXIMATION)

    @cached_property
    def _values(self) -> np.ndarray:
        return as_numpy(self.wanted.float())

    @cached_property
    def _usual_size(self) -> float:
        """The upper quartile, which a few huge values do not sway."""
        sizes = np.abs(self._values[np.isfinite(self._values)])
        return float(np.quantile(sizes, 0.75)) if sizes.size else 0.0

    @cached_property
    @np.errstate(all="ignore")
    def _sensitivity(self) -> np.ndarray:
        """How far each output moves when the inputs are nudged by one rounding: at a cancellation, a pole or a step."""
        moved = np.zeros(self._spec.shape, np.float32)
        if not self._computes:
            return moved
        torch = load_torch()
        generator = torch.Generator().manual_seed(0)

        def nudged(tensor: Any, way: int) -> Any:
            signs = way or torch.rand(tensor.shape, generator=generator).mul_(2).sub_(1)
            return widened(tensor) * (1 + signs * 2 * self._step)

        for way in (1, -1, *[0] * _RANDOM_NUDGES):
            if (other := self._evaluated(lambda tensor, way=way: nudged(tensor, way))) is not None:
                moved = np.maximum(moved, np.nan_to_num(np.abs(other - self._values), nan=np.inf, posinf=np.inf))
        return np.where(moved > 0, np.inf, 0) if self._spec.dtype.is_integer else 2 * moved

    def _evaluated(self, change: Any) -> np.ndarray | None:
        outputs = self._reference.evaluate(change) or []
        output = outputs[self._position] if len(outputs) == len(self._reference.wanted) else None
        is_alike = output is not None and output.numel() == self.wanted.numel()
        return as_numpy(output.float().reshape(self._spec.shape)) if is_alike else None  # type: ignore[union-attr]
