"""ttnn.model_preprocessing: from a torch module's parameters to ttnn tensors."""

import inspect
from collections.abc import Callable
from typing import Any

from engine.errors import require
from engine.hardware.formats import BFLOAT16, DataType
from engine.hosts.builtin.device import Device
from engine.hosts.builtin.ops.host import from_torch, to_device
from engine.hosts.builtin.tensor import Tensor
from engine.placement.config import Layout
from engine.torch_bridge import load_torch


class ParameterList(list[Any]):
    pass


class ParameterDict(dict[Any, Any]):
    """Its entries are attributes too."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"There is no parameter named {name!r}; there are: {', '.join(map(str, self))}")
        return self[name]


def make_parameter_dict(dictionary: dict[Any, Any]) -> ParameterDict:
    return ParameterDict({key: make_parameter_dict(v) if isinstance(v, dict) else v for key, v in dictionary.items()})


def preprocess_linear_weight(
    weight: Any, *, dtype: DataType, layout: Layout = Layout.TILE, weights_mesh_mapper: Any = None
) -> Tensor:
    return from_torch(weight.T, dtype, layout=layout, mesh_mapper=weights_mesh_mapper)


def preprocess_linear_bias(
    bias: Any, *, dtype: DataType, layout: Layout = Layout.TILE, weights_mesh_mapper: Any = None
) -> Tensor:
    return from_torch(bias.reshape(1, -1), dtype, layout=layout, mesh_mapper=weights_mesh_mapper)


def preprocess_layernorm_parameter(parameter: Any, *, dtype: DataType, layout: Layout = Layout.TILE) -> Tensor:
    return preprocess_linear_bias(parameter, dtype=dtype, layout=layout)


def preprocess_embedding_weight(weight: Any, *, dtype: DataType) -> Tensor:
    return from_torch(weight, dtype)


def fold_batch_norm2d_into_conv2d(conv: Any, bn: Any) -> tuple[Any, Any]:
    """The weight and bias of one convolution that does the work of both."""
    require(bn.track_running_stats, "BatchNorm2d must have track_running_stats=True to be folded into Conv2d")
    gain = bn.weight / (bn.running_var + bn.eps).sqrt()
    shift = -bn.running_mean if conv.bias is None else conv.bias - bn.running_mean
    return conv.weight * gain.reshape(-1, 1, 1, 1), shift * gain + bn.bias


def _own_parameter(module: Any, name: str, parameter: Any, converts: bool) -> Any:
    nn = load_torch().nn
    if isinstance(module, nn.Linear) and name == "weight":
        return preprocess_linear_weight(parameter, dtype=BFLOAT16) if converts else parameter.T.contiguous()
    if not converts:
        return parameter
    if isinstance(module, nn.Linear | nn.LayerNorm):
        return preprocess_linear_bias(parameter, dtype=BFLOAT16)
    return from_torch(parameter, BFLOAT16 if parameter.is_floating_point() else None)


def _converted(module: Any, name: str, converts: Callable[..., bool], custom: Callable[..., Any] | None) -> Any:
    def child(label: str, inner: Any) -> Any:
        return _converted(inner, f"{name}.{label}" if name else label, converts, custom)

    if isinstance(module, load_torch().nn.ModuleList):
        return ParameterList(child(label, inner) for label, inner in module.named_children())
    if custom is not None:
        offered = {"ttnn_module_args": None, "convert_to_ttnn": converts}
        if own := custom(
            module, name, **{key: offered[key] for key in offered.keys() & inspect.signature(custom).parameters}
        ):
            return make_parameter_dict(own)
    wanted = converts(module, name)
    found = ParameterDict(
        {key: _own_parameter(module, key, value, wanted) for key, value in module.named_parameters(recurse=False)}
    )
    for label, inner in module.named_children():
        if parameters := child(label, inner):
            found[int(label) if label.isdigit() else label] = parameters
    return found


def _on_device(parameters: Any, device: Device) -> Any:
    if isinstance(parameters, dict):
        return ParameterDict({key: _on_device(value, device) for key, value in parameters.items()})
    if isinstance(parameters, list):
        return ParameterList(_on_device(value, device) for value in parameters)
    return to_device(parameters, device) if isinstance(parameters, Tensor) else parameters


def preprocess_model_parameters(
    *,
    initialize_model: Callable[[], Any],
    model_name: str | None = None,
    version: str | None = None,
    convert_to_ttnn: Callable[..., bool] | None = None,
    custom_preprocessor: Callable[..., Any] | None = None,
    device: Device | None = None,
    prefix: str = "",
) -> Any:
    """The name and version pick a cache that only saves converting again, so none is read or written."""
    parameters = _converted(initialize_model(), prefix, convert_to_ttnn or (lambda *_: True), custom_preprocessor)
    return parameters if device is None else _on_device(parameters, device)
