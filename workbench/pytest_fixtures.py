"""The fixtures of tt-metal's conftest.py that its tests use most."""

import importlib
import random
from collections.abc import Iterator
from typing import Any

import numpy as np
import pytest

from engine.torch_bridge import load_torch

_SEED = 213919  # The one that tt-metal's reset_seeds uses.


@pytest.fixture
def device_params(request: pytest.FixtureRequest) -> dict[str, Any]:
    return getattr(request, "param", {})


@pytest.fixture
def device(device_params: dict[str, Any]) -> Iterator[Any]:
    ttnn = importlib.import_module("ttnn")
    opened = ttnn.CreateDevice(**{"device_id": 0} | device_params)
    ttnn.SetDefaultDevice(opened)
    yield opened
    ttnn.SetDefaultDevice(None)
    ttnn.close_device(opened)


@pytest.fixture
def mesh_device(request: pytest.FixtureRequest, device: Any) -> Any:
    shape = getattr(request, "param", 1)
    if np.prod(shape) != 1:
        pytest.skip(f"tilescope models one chip, not a mesh of {shape}")
    return device


@pytest.fixture
def use_program_cache(device: Any) -> None:
    device.enable_program_cache()


@pytest.fixture
def reset_seeds() -> None:
    load_torch().manual_seed(_SEED)
    np.random.seed(_SEED)
    random.seed(_SEED)
