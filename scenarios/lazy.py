"""The heavy modules that scenarios use, each imported when it is first touched, so that listing them is instant."""

import importlib
from collections.abc import Callable
from functools import cache
from operator import attrgetter
from typing import TYPE_CHECKING, Any

_ENGINE_MODULES = {
    "k": "engine.kernel",
    "builder": "engine.ops.builder",
    "tile_padding": "engine.ops.tile_padding",
    "layout": "engine.ops.layout",
    "mover": "engine.ops.mover",
    "outputs": "engine.ops.outputs",
    "pages": "engine.placement.pages",
    "pointwise": "engine.ops.pointwise",
    "sessions": "engine.runtime.session",
    "softmax": "engine.ops.softmax",
    "tensors": "engine.hosts.builtin.tensor",
    "walks": "engine.ops.kernels.walks",
}


@cache
def _engine() -> Any:
    importlib.import_module("engine.ttnn")
    importlib.import_module("engine.kernel")
    return importlib.import_module("engine")


def engine_module(path: str) -> Any:
    """Not looked up by name each time, since a user's script may have a package of its own named `engine`.

    Scenarios call the built-in host's ops `engine.ops`.
    """
    path = path.replace("engine.ops", "engine.hosts.builtin.ops")
    return attrgetter(path.removeprefix("engine."))(_engine())


def _hosts_ttnn(path: str) -> Any:
    is_installed = engine_module("engine.runtime.session").current().recording.ttnn != "builtin"
    return importlib.import_module(path) if is_installed else engine_module(f"engine.{path}")


class _Module:
    def __init__(self, path: str, load: Callable[[str], Any] = importlib.import_module) -> None:
        self._path, self._load = path, load

    def __getattr__(self, name: str) -> Any:
        return getattr(self._load(self._path), name)


if TYPE_CHECKING:
    import numpy as np
    import torch

    from engine import kernel as k  # noqa: F401
    from engine.hosts.builtin import tensor as tensors  # noqa: F401
    from engine.hosts.builtin.ops import builder, layout, mover, outputs, pointwise, softmax, tile_padding  # noqa: F401
    from engine.hosts.builtin.ops.kernels import walks  # noqa: F401
    from engine.placement import pages  # noqa: F401
    from engine.runtime import session as sessions  # noqa: F401

    ttnn: Any
else:
    globals().update({alias: _Module(path, engine_module) for alias, path in _ENGINE_MODULES.items()})
    np, torch, ttnn = _Module("numpy"), _Module("torch"), _Module("ttnn", _hosts_ttnn)
