"""Opens the device under each dispatch that is named, runs an op on every core, and prints what it was given."""

import sys

import torch
import ttnn

CONFIGS = {
    "col": lambda: ttnn.DispatchCoreConfig(axis=ttnn.DispatchCoreAxis.COL),
    "eth": lambda: ttnn.DispatchCoreConfig(ttnn.DispatchCoreType.ETH),
}

for name in sys.argv[1:]:
    device = ttnn.open_device(device_id=0, **({} if name == "default" else {"dispatch_core_config": CONFIGS[name]()}))
    grid = device.compute_with_storage_grid_size()
    values = torch.arange(grid.x * grid.y * 32.0).reshape(-1, 1).expand(-1, 32).bfloat16()
    x = ttnn.from_torch(values, layout=ttnn.TILE_LAYOUT, device=device)
    assert ttnn.to_torch(ttnn.neg(x, memory_config=ttnn.L1_MEMORY_CONFIG)).equal(-values)
    print(f"{grid.x}x{grid.y}/{device.dram_grid_size().x}", end=" ")
    ttnn.close_device(device)
