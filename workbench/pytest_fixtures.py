"""The fixtures of tt-metal's conftest.py that its tests use most."""

import gc
import importlib
import math
import os
import random
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from engine.errors import HOW_TO_INSTALL
from engine.hardware.cards import CARDS, smallest_holding
from engine.runtime.session import current
from engine.torch_bridge import load_torch

_SEED = 213919  # The one that tt-metal's reset_seeds uses.
_FABRIC_OPTIONS = ("reliability_mode", "fabric_tensix_config", "fabric_udm_mode", "fabric_router_config")
# The other keys of device_params are for tt-metal's own CI.
_OPENING_OPTIONS = (
    "num_command_queues",
    "l1_small_size",
    "trace_region_size",
    "worker_l1_size",
    "dispatch_core_config",
)


@pytest.fixture
def device_params(request: pytest.FixtureRequest) -> dict[str, Any]:
    return getattr(request, "param", {})


def _opening_options(ttnn: Any, device_params: dict[str, Any]) -> dict[str, Any]:
    axis = device_params.get("dispatch_core_axis")
    if axis == ttnn.DispatchCoreAxis.ROW and ttnn.get_arch_name() == "blackhole":
        axis = None  # tt-metal's fixture also gives up the row, which Blackhole lacks.
    options = {name: value for name, value in device_params.items() if name in _OPENING_OPTIONS}
    kind = device_params.get("dispatch_core_type")
    # What ttnn chooses by default depends on the card, which a mesh has yet to choose.
    is_chosen = kind is not None or axis is not None
    return ({"dispatch_core_config": ttnn.DispatchCoreConfig(kind, axis)} if is_chosen else {}) | options


@pytest.fixture
def device(device_params: dict[str, Any]) -> Iterator[Any]:
    ttnn = importlib.import_module("ttnn")
    usual = {
        "device_id": device_params.get("device_id", 0),
        "dispatch_core_config": ttnn.DispatchCoreConfig(None, None),
    }
    opened = ttnn.CreateDevice(**usual | _opening_options(ttnn, device_params))
    ttnn.SetDefaultDevice(opened)
    yield opened
    ttnn.SetDefaultDevice(None)
    ttnn.close_device(opened)


@pytest.fixture
def mesh_device(request: pytest.FixtureRequest, device_params: dict[str, Any]) -> Iterator[Any]:
    """Its parameter is a shape, or a count of chips in a line. Without one, it is the whole card."""
    yield from _mesh(request, device_params, getattr(request, "param", None))


def _mesh(request: pytest.FixtureRequest, device_params: dict[str, Any], wanted: Any) -> Iterator[Any]:
    ttnn, chip = importlib.import_module("ttnn"), current().chip
    is_builtin = current().recording.ttnn == "builtin"
    own = CARDS[chip.card].mesh if chip.card and not is_builtin else (1, 1)
    shape = own if wanted is None else (1, wanted) if isinstance(wanted, int) else tuple(wanted)
    if (count := math.prod(shape)) == 1:
        yield request.getfixturevalue("device")
        return
    if is_builtin:
        pytest.skip(f"the built-in ttnn has one chip, not a mesh of {shape}. {HOW_TO_INSTALL}")
    if count > math.prod(own) and not (chip.may_grow and smallest_holding(chip.name, count)):
        pytest.skip(f"{'no card that tilescope models has' if chip.may_grow else 'the card lacks'} {count} chips")
    if first := device_params.get("device_id"):
        pytest.fail(f"device_params has device_id={first}, and a mesh starts at chip 0.", pytrace=False)
    if fabric := device_params.get("fabric_config"):
        settings = {name: value for name, value in device_params.items() if name in _FABRIC_OPTIONS and value}
        names = {"fabric_router_config": "router_config"}
        config = ttnn.FabricConfig.FABRIC_1D if fabric is True else fabric
        ttnn.set_fabric_config(config, **{names.get(name, name): value for name, value in settings.items()})
    try:
        opened = ttnn.open_mesh_device(ttnn.MeshShape(*shape), **_opening_options(ttnn, device_params))
        yield opened
        for one in (*opened.get_submeshes(), opened):
            ttnn.close_mesh_device(one)
    finally:
        if fabric:
            ttnn.set_fabric_config(ttnn.FabricConfig.DISABLED)


@pytest.fixture
def pcie_mesh_device(request: pytest.FixtureRequest, device_params: dict[str, Any]) -> Iterator[Any]:
    yield from _mesh(request, device_params, getattr(request, "param", None))


@pytest.fixture
def bh_1d_mesh_device(
    request: pytest.FixtureRequest, silicon_arch_blackhole: str, device_params: dict[str, Any]
) -> Iterator[Any]:
    yield from _mesh(request, device_params, getattr(request, "param", None))


@pytest.fixture
def t3k_mesh_device(
    request: pytest.FixtureRequest, silicon_arch_wormhole_b0: str, device_params: dict[str, Any]
) -> Iterator[Any]:
    yield from _mesh(request, device_params, 8)


@pytest.fixture
def n300_mesh_device(
    request: pytest.FixtureRequest, silicon_arch_wormhole_b0: str, device_params: dict[str, Any]
) -> Iterator[Any]:
    yield from _mesh(request, device_params, 2)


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
