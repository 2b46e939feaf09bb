"""The fixtures of tt-metal's conftest.py that its tests use most."""

import gc
import importlib
import os
import random
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from engine.torch_bridge import load_torch

_SEED = 213919  # The one that tt-metal's reset_seeds uses.
# The other keys of device_params are for the fabric between chips, or for tt-metal's own CI.
_OPENING_OPTIONS = (
    "device_id",
    "num_command_queues",
    "l1_small_size",
    "trace_region_size",
    "worker_l1_size",
    "dispatch_core_config",
)


@pytest.fixture
def device_params(request: pytest.FixtureRequest) -> dict[str, Any]:
    return getattr(request, "param", {})


@pytest.fixture
def device(device_params: dict[str, Any]) -> Iterator[Any]:
    ttnn = importlib.import_module("ttnn")
    axis = device_params.get("dispatch_core_axis")
    if axis == ttnn.DispatchCoreAxis.ROW and ttnn.get_arch_name() == "blackhole":
        axis = None  # tt-metal's fixture also gives up the row, which Blackhole lacks.
    config = ttnn.DispatchCoreConfig(device_params.get("dispatch_core_type"), axis)
    options = {name: value for name, value in device_params.items() if name in _OPENING_OPTIONS}
    opened = ttnn.CreateDevice(**{"device_id": 0, "dispatch_core_config": config} | options)
    ttnn.SetDefaultDevice(opened)
    yield opened
    ttnn.SetDefaultDevice(None)
    ttnn.close_device(opened)


@pytest.fixture
def mesh_device(request: pytest.FixtureRequest, device: Any) -> Any:
    return _as_mesh(request, device)


def _as_mesh(request: pytest.FixtureRequest, device: Any) -> Any:
    shape = getattr(request, "param", 1)
    if np.prod(shape) != 1:
        pytest.skip(f"tilescope models one chip, not a mesh of {shape}")
    return device


@pytest.fixture
def pcie_mesh_device(request: pytest.FixtureRequest, device: Any) -> Any:
    return _as_mesh(request, device)


@pytest.fixture
def bh_1d_mesh_device(request: pytest.FixtureRequest, silicon_arch_blackhole: str, device: Any) -> Any:
    return _as_mesh(request, device)


@pytest.fixture
def t3k_mesh_device() -> None:
    pytest.skip("tilescope models one chip, not the eight of a T3000")


@pytest.fixture
def n300_mesh_device() -> None:
    pytest.skip("tilescope models one chip, not the two of an n300")


@pytest.fixture
def all_devices(device: Any) -> list[Any]:
    return [device]


@pytest.fixture
def silicon_arch_name() -> str:
    return str(importlib.import_module("ttnn").get_arch_name())


@pytest.fixture
def silicon_arch_wormhole_b0(silicon_arch_name: str) -> str:
    return _only_on("wormhole_b0", silicon_arch_name)


@pytest.fixture
def silicon_arch_blackhole(silicon_arch_name: str) -> str:
    return _only_on("blackhole", silicon_arch_name)


def _only_on(wanted: str, arch: str) -> str:
    if arch != wanted:
        pytest.skip(f"it runs only on {wanted}")
    return arch


@pytest.fixture(scope="session")
def is_ci_env() -> bool:
    return os.environ.get("CI") == "true"


@pytest.fixture(scope="session")
def is_ci_v2_env() -> bool:
    return "TT_GH_CI_INFRA" in os.environ


@pytest.fixture(scope="session")
def model_location_generator() -> Callable[..., Any]:
    """Away from the vendor's own machines, a model goes by its name."""
    return lambda model_version, *folders, **options: model_version


@pytest.fixture(scope="session")
def get_tt_cache_path(tmp_path_factory: pytest.TempPathFactory) -> Callable[..., Path]:
    def folder_of(model_version: str, model_subdir: str = "", default_dir: str = "") -> Path:
        folder = Path(default_dir or tmp_path_factory.getbasetemp(), model_subdir, model_version)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    return folder_of


@pytest.fixture
def ensure_gc() -> None:
    gc.collect()


@pytest.fixture
def expect_error() -> Callable[..., Any]:
    return lambda error, message: pytest.raises(error, match=message)


@pytest.fixture
def function_level_defaults(reset_seeds: None) -> None:
    """It only asks for the seeds."""


@pytest.fixture
def use_program_cache(device: Any) -> None:
    device.enable_program_cache()


@pytest.fixture
def reset_seeds() -> None:
    load_torch().manual_seed(_SEED)
    np.random.seed(_SEED)
    random.seed(_SEED)
