"""One op, five times over: `add` or `matmul`, at so many times its smallest size."""

import sys

import torch
import ttnn

device = ttnn.open_device(device_id=0)
name, scale = sys.argv[1], int(sys.argv[2])
shapes = [(2048 * scale, 1024)] * 2 if name == "add" else [(512, 512 * scale), (512 * scale, 512)]
for _ in range(5):
    a, b = (
        ttnn.from_torch(torch.randn(shape), ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device) for shape in shapes
    )
    getattr(ttnn, name)(a, b)
