"""What ttnn's config classes share, and the compute kernel config."""

import operator
from dataclasses import dataclass, fields
from enum import Enum
from typing import Any

from engine.errors import require
from engine.hardware.chips import Chip
from engine.hardware.cores import CoreCoord, CoreGrid
from engine.hardware.formats import BFLOAT16, FLOAT32, DataType
from engine.hardware.fpu import MathFidelity
from engine.program import ComputeConfig

ThrottleLevel = Enum("ThrottleLevel", ["NO_THROTTLE", "LEVEL_1", "LEVEL_2", "LEVEL_3", "LEVEL_4", "LEVEL_5"])


@dataclass(slots=True)
class Config:
    """As in ttnn, a misspelt field or a value of the wrong type is refused."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            try:
                setattr(self, field.name, _converted(value, field.type))
            except (TypeError, ValueError):
                raise TypeError(f"{type(self).__name__}: `{field.name}` cannot be {value!r}") from None


def _converted(value: Any, kind: Any) -> Any:
    if kind is CoreCoord:
        return CoreCoord(*map(operator.index, (value.x, value.y) if isinstance(value, CoreGrid) else value))
    if kind in (int, bool):
        if operator.index(value) < 0:
            raise ValueError
        return kind(value)
    if kind is not Any and not isinstance(value, kind):
        raise TypeError
    return value


def require_grid(name: str, grid: CoreCoord, chip: Chip) -> None:
    require(min(grid) > 0, f"{name}: compute_with_storage_grid_size must be non-zero, got ({grid.x}, {grid.y})")
    require(
        grid.x <= chip.grid.x and grid.y <= chip.grid.y,
        f"{name}: compute_with_storage_grid_size ({grid.x}, {grid.y}) must fit within device grid "
        f"({chip.grid.x}, {chip.grid.y})",
    )


@dataclass(kw_only=True, slots=True)
class ComputeKernelConfig(Config):
    math_fidelity: MathFidelity = MathFidelity.LoFi
    math_approx_mode: bool = True
    fp32_dest_acc_en: bool = False
    packer_l1_acc: bool = False
    dst_full_sync_en: bool = False
    throttle_level: ThrottleLevel = ThrottleLevel.NO_THROTTLE

    @property
    def held(self) -> DataType:
        """The format of DST, in which a kernel also keeps its intermediate results."""
        return FLOAT32 if self.fp32_dest_acc_en else BFLOAT16

    @property
    def dst_capacity(self) -> int:
        return ComputeConfig(fp32_dst=self.fp32_dest_acc_en, full_sync=self.dst_full_sync_en).dst_capacity


WIDE_DST = ComputeKernelConfig(math_fidelity=MathFidelity.HiFi4, fp32_dest_acc_en=True)
NARROW_DST = ComputeKernelConfig(math_fidelity=MathFidelity.HiFi4)


def wide_default(chip: Chip) -> ComputeKernelConfig:
    """The default of ttnn's reductions and softmax. On Wormhole it avoids HiFi4 with a 32-bit DST."""
    fidelity = MathFidelity.HiFi3 if chip.name == "wormhole" else MathFidelity.HiFi4
    return ComputeKernelConfig(math_fidelity=fidelity, fp32_dest_acc_en=True)


def init_device_compute_kernel_config(
    arch: Any, device_kernel_config: ComputeKernelConfig | None = None, **settings: Any
) -> ComputeKernelConfig:
    return device_kernel_config or ComputeKernelConfig(**settings)
