"""How finely an op's launches calculated."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from engine.hardware.formats import BFLOAT16, FLOAT32
from engine.hardware.fpu import TF32_FRACTION, MathFidelity
from engine.machine.interface import Outcome
from engine.program import COMPUTE, Program

MATRIX_UNIT_BITS = TF32_FRACTION + 1
# The most of a product that each fidelity drops. LoFi keeps 5 bits of one factor and 7 of the other, HiFi2 adds the
# rest of the first, and the sum of 16 products keeps little more than the unit's own bits.
_DROPPED = {
    MathFidelity.LoFi: 2.0**-4 + 2.0**-6,
    MathFidelity.HiFi2: 2.0**-6,
    MathFidelity.HiFi3: 2.0**-8,
    MathFidelity.HiFi4: 2.0**-9,
}


def step_of(bits: int) -> float:
    """The most that a value loses, as a share of itself, when it is cut to so many significant bits."""
    return 2.0 ** (1 - bits)


@dataclass(frozen=True)
class Arithmetic:
    """The coarsest of each setting. With no compute kernel, values are only moved."""

    bits: int = FLOAT32.precision  # That a value keeps on its way through the unpacker, DST and the packer.
    block_bits: int = 0  # Of a block float that the packer wrote, if it wrote any.
    has_narrow_dst: bool = False
    uses_matrix_unit: bool = False
    fidelity: MathFidelity = MathFidelity.HiFi4
    approximates: bool = False  # A kernel was built to use the fast forms of functions.
    stages: int = 0  # The launches that had a compute kernel.

    @classmethod
    def of(cls, launches: Sequence[tuple[Program, Outcome]]) -> "Arithmetic":
        bits, blocks, configs, multiplying, stages = [FLOAT32.precision], [], [], [], 0
        for program, outcome in launches:
            own = [kernel.config for kernel in program.kernels if kernel.role == COMPUTE]
            configs += own
            stages += bool(own)
            multiplying += own if outcome.used_matrix_unit else []
            bits += [dtype.precision for dtype in outcome.packed_formats if dtype is BFLOAT16]
            blocks += [dtype.precision for dtype in outcome.packed_formats if dtype.is_block]
            has_floats = any(cb.dtype is FLOAT32 for cb, _ in program.layout)
            if outcome.used_matrix_unit or (has_floats and not all(config.exact_cbs for config in own)):
                bits.append(MATRIX_UNIT_BITS)
        is_narrow = not all(config.fp32_dst for config in configs)
        return cls(
            min(*bits, BFLOAT16.precision if is_narrow else FLOAT32.precision),
            min(blocks, default=0),
            is_narrow,
            bool(multiplying),
            min((config.fidelity for config in multiplying), key=lambda one: one.value, default=MathFidelity.HiFi4),
            any(config.approximate for config in configs),
            stages,
        )

    @property
    def dropped(self) -> float:
        return _DROPPED[self.fidelity] if self.uses_matrix_unit else 0.0

    def roundings_in(self, terms: int) -> int:
        """How often the matrix unit's running sum is rounded to 16 bits. It adds 16 terms at once, in each phase."""
        # Between tiles the sum may wait in a block float, whose rounding counts as several.
        waits = math.ceil(terms / 32 - 1) * 4 ** (BFLOAT16.precision - self.block_bits) if self.block_bits else 0
        return math.ceil(terms / 16) * self.fidelity.value * self.has_narrow_dst + waits

    def roundings_over(self, shape: Sequence[int], dims: Sequence[int]) -> int:
        """For a sum over some dimensions. Along all but the last two, whole tiles are added one at a time."""
        is_within_tiles = (dim % len(shape) >= len(shape) - 2 for dim in dims)
        return sum(
            self.roundings_in(shape[dim]) if is_within else shape[dim] * self.has_narrow_dst
            for dim, is_within in zip(dims, is_within_tiles, strict=True)
        )
