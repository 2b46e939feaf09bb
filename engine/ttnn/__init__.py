"""The ttnn API. Under `tilescope run` and `pytest --tilescope`, `import ttnn` gives this package."""

from typing import Any as _Any

from engine.hardware.cores import (
    CoreCoord,
    CoreGrid,
    CoreRange,
    CoreRangeSet,
    corerange_to_cores,
    num_cores_to_corerangeset,
    split_work_to_cores,
)
from engine.hardware.formats import DataType
from engine.hardware.fpu import MathFidelity
from engine.hosts.builtin.api import devices as _devices
from engine.hosts.builtin.api import methods as _methods
from engine.hosts.builtin.api import preprocessing as _preprocessing
from engine.hosts.builtin.api.devices import (
    CreateDevice,
    GetDefaultDevice,
    MeshShape,
    SetDefaultDevice,
    close_device,
    get_arch_name,
    get_device_ids,
    get_num_devices,
    manage_device,
    open_device,
    open_mesh_device,
    synchronize_device,
)
from engine.hosts.builtin.api.dispatch import (
    DispatchCoreAxis,
    DispatchCoreConfig,
    DispatchCoreType,
    MeshEvent,
    event_synchronize,
    record_event,
    wait_for_event,
)
from engine.hosts.builtin.api.methods import StorageType
from engine.hosts.builtin.api.modules import missing as _missing
from engine.hosts.builtin.api.modules import submodule as _submodule
from engine.hosts.builtin.api.traces import (
    MeshTraceId,
    begin_trace_capture,
    end_trace_capture,
    execute_trace,
    release_trace,
)
from engine.hosts.builtin.device import Arch, Device
from engine.hosts.builtin.ops import attention as _attention
from engine.hosts.builtin.ops import configs as _configs
from engine.hosts.builtin.ops import elementwise as _elementwise
from engine.hosts.builtin.ops import heads as _heads
from engine.hosts.builtin.ops import masked_softmax as _masked_softmax
from engine.hosts.builtin.ops import reductions as _reductions
from engine.hosts.builtin.ops import rotary as _rotary
from engine.hosts.builtin.ops.attention_configs import SDPAProgramConfig
from engine.hosts.builtin.ops.caches import fill_cache, update_cache
from engine.hosts.builtin.ops.configs import ThrottleLevel, init_device_compute_kernel_config
from engine.hosts.builtin.ops.conversions import (
    assign,
    clone,
    copy,
    interleaved_to_sharded,
    reallocate,
    reshard,
    sharded_to_interleaved,
    to_dtype,
    to_layout,
    to_memory_config,
    typecast,
)
from engine.hosts.builtin.ops.convolution import (
    Conv2dConfig,
    PaddingMode,
    conv2d,
    prepare_conv_bias,
    prepare_conv_weights,
)
from engine.hosts.builtin.ops.creation import (
    allocate_tensor_on_device,
    arange,
    deallocate,
    empty,
    empty_like,
    full,
    full_like,
    ones,
    ones_like,
    zeros,
    zeros_like,
)
from engine.hosts.builtin.ops.cumsum import cumsum
from engine.hosts.builtin.ops.elementwise import GeluVariant, SigmoidMode, pow
from engine.hosts.builtin.ops.embedding import EmbeddingsType, embedding
from engine.hosts.builtin.ops.fallbacks import get_fallback_function, get_golden_function
from engine.hosts.builtin.ops.functions import UnaryOpType, UnaryWithParam
from engine.hosts.builtin.ops.generic import (
    NOC,
    NOC_MODE,
    CBDescriptor,
    CBFormatDescriptor,
    ComputeConfigDescriptor,
    CoreType,
    DataMovementConfigDescriptor,
    DataMovementProcessor,
    KernelDescriptor,
    ProgramDescriptor,
    ReaderConfigDescriptor,
    RuntimeArgs,
    SemaphoreDescriptor,
    TensorAccessorArgs,
    UnpackToDestMode,
    WriterConfigDescriptor,
    cb_descriptor_from_sharded_tensor,
    generic_op,
)
from engine.hosts.builtin.ops.host import (
    as_tensor,
    copy_host_to_device_tensor,
    from_device,
    from_torch,
    to_device,
    to_torch,
)
from engine.hosts.builtin.ops.joining import concat, repeat, stack
from engine.hosts.builtin.ops.layout import (
    tilize,
    tilize_with_val_padding,
    tilize_with_zero_padding,
    untilize,
    untilize_with_unpadding,
)
from engine.hosts.builtin.ops.masked_softmax import scale_mask_softmax, scale_mask_softmax_in_place
from engine.hosts.builtin.ops.matmul import linear, matmul
from engine.hosts.builtin.ops.matmul_configs import (
    MatmulMultiCoreReuseMultiCast1DProgramConfig,
    MatmulMultiCoreReuseMultiCastDRAMShardedProgramConfig,
    MatmulMultiCoreReuseMultiCastProgramConfig,
    MatmulMultiCoreReuseProgramConfig,
    MatmulProgramConfig,
)
from engine.hosts.builtin.ops.norm_configs import (
    LayerNormDefaultProgramConfig,
    LayerNormProgramConfig,
    LayerNormShardedMultiCoreProgramConfig,
)
from engine.hosts.builtin.ops.norms import layer_norm, rms_norm
from engine.hosts.builtin.ops.ordering import argmax, topk
from engine.hosts.builtin.ops.padding import pad
from engine.hosts.builtin.ops.permuting import permute, transpose
from engine.hosts.builtin.ops.pooling import avg_pool2d, max_pool2d
from engine.hosts.builtin.ops.reductions import moreh_norm
from engine.hosts.builtin.ops.reshaping import TileReshapeMapMode, reshape, squeeze, unsqueeze, unsqueeze_to_4D, view
from engine.hosts.builtin.ops.sampling import dropout, rand, randn
from engine.hosts.builtin.ops.selecting import clamp, where
from engine.hosts.builtin.ops.slicing import chunk, slice, split
from engine.hosts.builtin.ops.softmax import (
    SoftmaxDefaultProgramConfig,
    SoftmaxProgramConfig,
    SoftmaxShardedMultiCoreProgramConfig,
    softmax,
    softmax_in_place,
)
from engine.hosts.builtin.ops.ternary import addcdiv, addcmul, lerp
from engine.hosts.builtin.ops.tile_padding import fill_implicit_tile_padding
from engine.hosts.builtin.ops.triangles import tril, triu
from engine.hosts.builtin.tensor import Shape, Tensor
from engine.placement.config import (
    DRAM_MEMORY_CONFIG,
    L1_MEMORY_CONFIG,
    BufferType,
    Layout,
    MemoryConfig,
    ShardOrientation,
    ShardSpec,
    ShardStrategy,
    TensorMemoryLayout,
    Tile,
    create_sharded_memory_config,
)

_methods.install()
_names = globals()
_names.update(_elementwise.OPS)
_names.update(_reductions.OPS)
_names.update({dtype.label: dtype for dtype in DataType})
_ALIASES = {
    "mul": "multiply",
    "sub": "subtract",
    "div": "divide",
    "mul_": "multiply_",
    "sub_": "subtract_",
    "div_": "divide_",
}
_ALIASES |= {"clip": "clamp", "swish": "silu", "move": "reallocate", "CloseDevice": "close_device"}
_ALIASES |= {"close_mesh_device": "close_device", "MeshDevice": "Device", "GetNumAvailableDevices": "get_num_devices"}
_names.update({alias: _names[name] for alias, name in _ALIASES.items()})

TILE_SIZE = 32
TILE_LAYOUT, ROW_MAJOR_LAYOUT = Layout.TILE, Layout.ROW_MAJOR
L1_HEIGHT_SHARDED_MEMORY_CONFIG = MemoryConfig(TensorMemoryLayout.HEIGHT_SHARDED, BufferType.L1)
L1_WIDTH_SHARDED_MEMORY_CONFIG = MemoryConfig(TensorMemoryLayout.WIDTH_SHARDED, BufferType.L1)
L1_BLOCK_SHARDED_MEMORY_CONFIG = MemoryConfig(TensorMemoryLayout.BLOCK_SHARDED, BufferType.L1)
WormholeComputeKernelConfig = BlackholeComputeKernelConfig = DeviceComputeKernelConfig = _configs.ComputeKernelConfig
ReplicateTensorToMesh = ShardTensorToMesh = ConcatMeshToTensor = _devices.OnOneDevice
get_memory_config, is_sharded = Tensor.memory_config, Tensor.is_sharded
enable_program_cache = Device.enable_program_cache
disable_and_clear_program_cache = Device.disable_and_clear_program_cache


def is_tensor_storage_on_device(tensor: Tensor) -> bool:
    return tensor.device() is not None


def get_device_tensors(tensor: Tensor) -> list[Tensor]:
    return [tensor]


def _members(module: _Any, names: str) -> dict[str, _Any]:
    return {name: getattr(module, name) for name in names.split()}


cluster = _submodule("cluster", read_from_core=_devices.read_from_core)
experimental = _submodule(
    "experimental",
    dropout=dropout,
    view=view,
    typecast=typecast,
    **_members(_heads, "nlp_create_qkv_heads nlp_concat_heads"),
    **_members(_rotary, "rotary_embedding rotate_half"),
)
transformer = _submodule(
    "transformer",
    **_members(_heads, "split_query_key_value_and_split_heads concatenate_heads"),
    **_members(_masked_softmax, "attention_softmax attention_softmax_"),
    **_members(_attention, "scaled_dot_product_attention scaled_dot_product_attention_decode"),
)
operations = _submodule("operations", moreh=_submodule("operations.moreh", norm=moreh_norm))
model_preprocessing = _submodule(
    "model_preprocessing",
    **_members(_preprocessing, "ParameterDict ParameterList make_parameter_dict fold_batch_norm2d_into_conv2d"),
    **{name: member for name, member in vars(_preprocessing).items() if name.startswith("preprocess_")},
)
device = _submodule(
    "device",
    Arch=Arch,
    open_device=open_device,
    close_device=close_device,
    is_wormhole_b0=_devices.is_wormhole_b0,
    is_blackhole=_devices.is_blackhole,
)
types = _submodule(
    "types",
    CoreGrid=CoreGrid,
    WormholeComputeKernelConfig=WormholeComputeKernelConfig,
    BlackholeComputeKernelConfig=BlackholeComputeKernelConfig,
)
_ttnn = _submodule("_ttnn", reports=_submodule("_ttnn.reports", get_buffer_pages=_devices.get_buffer_pages))


def __getattr__(name: str) -> _Any:
    return _missing("ttnn", name, _names)
