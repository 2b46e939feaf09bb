"""One job beside its torch reference: `jobs.py NAME SCALE`, or under pytest with JOB="NAME SCALE" set."""

import os
import sys

import torch
import torch.nn.functional as F
import ttnn

from engine import kernel as k

WORDS_A_PAGE = 250
RUNNING_SUM = """
#include "api/dataflow/dataflow_api.h"
void kernel_main() {
    const auto from = TensorAccessor(TensorAccessorArgs<0>(), get_arg_val<uint32_t>(0));
    const auto to = TensorAccessor(TensorAccessorArgs<0>(), get_arg_val<uint32_t>(1));
    auto* words = reinterpret_cast<volatile uint32_t*>(get_write_ptr(0));
    for (uint32_t page = 0; page < get_arg_val<uint32_t>(2); page++) {
        noc_async_read_page(page, from, uint32_t(words));
        noc_async_read_barrier();
        for (uint32_t n = 0, sum = 0; n < 250; n++) words[n] = sum += words[n];
        noc_async_write_page(page, to, uint32_t(words));
        noc_async_write_barrier();
    }
}
"""


def running_sum():
    source, target = (k.TensorAccessor(k.TensorAccessorArgs(0), k.get_arg_val(n)) for n in range(2))
    words = k.l1_ptr(k.get_write_ptr(0))
    for page in range(k.get_arg_val(2)):
        k.noc_async_read_page(page, source, k.get_write_ptr(0))
        k.noc_async_read_barrier()
        total = 0
        for n in range(WORDS_A_PAGE):
            words[n] = total = total + words[n]
        k.noc_async_write_page(page, target, k.get_write_ptr(0))
        k.noc_async_write_barrier()


def put(values, device, layout=ttnn.TILE_LAYOUT):
    return ttnn.from_torch(values, dtype=ttnn.bfloat16, layout=layout, device=device)


def conv2d(device, scale):
    x, weights = torch.randn(scale, 40, 44, 44), torch.randn(72, 40, 3, 3) / 19
    sizes = {"batch_size": scale, "in_channels": 40, "out_channels": 72, "input_height": 44, "input_width": 44}
    result = ttnn.conv2d(
        input_tensor=put(x.permute(0, 2, 3, 1), device, ttnn.ROW_MAJOR_LAYOUT),
        weight_tensor=ttnn.from_torch(weights, ttnn.bfloat16),
        device=device,
        kernel_size=(3, 3),
        stride=(1, 1),
        padding=(1, 1),
        **sizes,
    )
    return result, F.conv2d(x, weights, padding=1).permute(0, 2, 3, 1)


def attention(device, scale):
    operands = [torch.randn(scale, 3, 352, 96) for _ in range(3)]
    result = ttnn.transformer.scaled_dot_product_attention(*(put(x, device) for x in operands), is_causal=True)
    return result, F.scaled_dot_product_attention(*operands, is_causal=True)


def sort(device, scale):
    x = torch.randn(96 * scale, 448)
    return ttnn.sort(put(x, device), dim=-1)[0], x.sort().values


def topk(device, scale):
    x = torch.randn(96 * scale, 448)
    return ttnn.topk(put(x, device), 64)[0], x.topk(64).values


def scalar(device, scale, source=running_sum, pages=24):
    x = torch.randint(0, 1000, (pages * scale, WORDS_A_PAGE), dtype=torch.int32)
    tensors = [ttnn.from_torch(one, ttnn.uint32, device=device) for one in (x, 0 * x)]
    core, arguments = ttnn.CoreRangeSet([ttnn.CoreRange(*[ttnn.CoreCoord(0, 0)] * 2)]), ttnn.RuntimeArgs()
    arguments[0][0] = [*(tensor.buffer_address() for tensor in tensors), len(x)]
    text = {} if callable(source) else {"source_type": ttnn.KernelDescriptor.SourceType.SOURCE_CODE}
    kernel = ttnn.KernelDescriptor(
        kernel_source=source,
        core_ranges=core,
        compile_time_args=ttnn.TensorAccessorArgs(tensors[0]).get_compile_time_args(),
        runtime_args=arguments,
        config=ttnn.ReaderConfigDescriptor(),
        **text,
    )
    scratch = ttnn.CBDescriptor(1024, core, [ttnn.CBFormatDescriptor(0, ttnn.uint32, 1024)])
    return ttnn.generic_op(tensors, ttnn.ProgramDescriptor(kernels=[kernel], semaphores=[], cbs=[scratch])), x.cumsum(1)


def scalar_cpp(device, scale):
    return scalar(device, scale, RUNNING_SUM, pages=1200)


def feed_forward(x, up, down, gather=lambda y: y):
    return x + gather(ttnn.gelu(ttnn.layer_norm(x) @ up) @ down)


def mlp_values(scale):
    """Its operands, and its result."""
    x, up, down = torch.randn(1, 1, 171 * scale, 416), torch.randn(416, 1280) / 20, torch.randn(1280, 416) / 36
    return x, up, down, x + F.gelu(F.layer_norm(x, (416,)) @ up) @ down


def mlp(device, scale):
    *operands, wanted = mlp_values(scale)
    return feed_forward(*(put(one, device) for one in operands)), wanted


def mesh_mlp(mesh, scale):
    """Each chip has a part of the hidden layer."""
    *operands, wanted = mlp_values(scale)
    mappers = ttnn.ReplicateTensorToMesh(mesh), ttnn.ShardTensorToMesh(mesh, 1), ttnn.ShardTensorToMesh(mesh, 0)
    dealt = (
        ttnn.to_device(ttnn.from_torch(one, ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, mesh_mapper=mapper), mesh)
        for one, mapper in zip(operands, mappers, strict=True)
    )
    return ttnn.get_device_tensors(feed_forward(*dealt, ttnn.all_reduce))[0], wanted


def faulty_power(device, scale):
    """ttnn 0.81.1 gets one element wrong."""
    x = torch.ones(171 * scale, 1270)
    x[150, 1111] = 0.0629
    return ttnn.pow(ttnn.from_torch(x, ttnn.float32, layout=ttnn.TILE_LAYOUT, device=device), 1000.0), None


def run(name, scale):
    torch.manual_seed(0)
    if name.startswith("mesh"):
        ttnn.set_fabric_config(ttnn.FabricConfig.FABRIC_1D)
        device, close = ttnn.open_mesh_device(ttnn.MeshShape(1, 8)), ttnn.close_mesh_device
    else:
        device, close = ttnn.open_device(device_id=0, l1_small_size=32768), ttnn.close_device
    result, wanted = globals()[name](device, int(scale))
    found = ttnn.to_torch(result).float().flatten()
    assert wanted is None or (found - wanted.flatten()).norm() < 0.05 * wanted.float().norm()
    close(device)


def test_job():
    run(*os.environ["JOB"].split())


if __name__ == "__main__":
    run(*sys.argv[1:])
