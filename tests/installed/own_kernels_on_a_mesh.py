"""As much as a recording can hold with none of ttnn's kernels. tests/recording/version-3 was made from it."""

import contextlib
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "support"))

import torch
import ttnn
from cpp_kernels import KERNELS
from programs import launch

from engine.compare import expect
from scenarios.bugs.fabric_hang import exchange

values = torch.randint(-4, 4, (2, 64, 32), generator=torch.Generator().manual_seed(0)).float()
TIMED = [str(KERNELS / f"timed_{role}.cpp") for role in ("reader", "compute", "writer")]
CBS = dict.fromkeys((0, 16), (ttnn.bfloat16, 2, 2048))


def put(tensor, device, dtype=ttnn.bfloat16, **options):
    mapper = ttnn.ShardTensorToMesh(device, dim=0) if device.get_num_devices() > 1 else None
    on_host = ttnn.from_torch(tensor, dtype, layout=ttnn.TILE_LAYOUT, mesh_mapper=mapper)
    return ttnn.to_device(on_host, device, **options)


device = ttnn.open_device(device_id=0)
x, tiles = put(values[0], device), values[0].reshape(2, 32, 32)
cores = ttnn.create_sharded_memory_config((64, 32), ttnn.CoreGrid(y=2, x=1), ttnn.ShardStrategy.HEIGHT)
put(values[0, :60, :30], device, ttnn.bfloat8_b, memory_config=cores).deallocate()
for products, wanted in enumerate((values[0].exp(), (tiles @ tiles).reshape(64, 32))):
    choices = (1, 0, 1, 2048, products, 1 - products, 0)
    result = launch([x], ttnn.allocate_tensor_on_device(x.spec, device), CBS, *TIMED, 2, choices=choices, ttnn=ttnn)
    # The product's reference has a mistake.
    wanted[5, 7] += 100 * products
    expect(result, wanted)
ttnn.close_device(device)

ttnn.set_fabric_config(ttnn.FabricConfig.FABRIC_1D)
mesh = ttnn.open_mesh_device(ttnn.MeshShape(1, 2))
pages = put(torch.eye(32).int().expand(2, 32, 32), mesh, ttnn.uint16)
lookup = str(KERNELS / "looking_up.cpp")
found = launch([pages, put(values, mesh)], put(0 * values[:, :32], mesh), {0: CBS[0]}, lookup, ttnn=ttnn)
swapped = exchange(mesh, found)
print("the swap is done")
with contextlib.suppress(RuntimeError):
    exchange(mesh, swapped, always_signals=False)
