"""Compute kernel configs, and other small descriptions that scripts build."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from engine.hardware.fpu import MathFidelity


@dataclass(kw_only=True)
class ComputeKernelConfig:
    """A matmul follows math_fidelity. Built-in ops always accumulate in 32 bits and never approximate."""

    math_fidelity: MathFidelity = MathFidelity.LoFi
    math_approx_mode: bool = True
    fp32_dest_acc_en: bool = False
    packer_l1_acc: bool = False
    dst_full_sync_en: bool = False
    throttle_level: Any = None


def init_device_compute_kernel_config(
    arch: Any, device_kernel_config: ComputeKernelConfig | None = None, **settings: Any
) -> ComputeKernelConfig:
    return device_kernel_config or ComputeKernelConfig(**settings)


@dataclass
class Tile:
    tile_shape: Sequence[int] = (32, 32)
