"""The kernels of examples/add_kernels.py at 1024×1024 on 8×8 cores. Prints the first call's CPU milliseconds."""

import runpy
import time
from pathlib import Path

import torch
import ttnn

torch.set_num_threads(1)
add = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "add_kernels.py"))["add"]
device = ttnn.open_device(device_id=0)
x, y = (torch.randint(-64, 64, (1024, 1024)).bfloat16() for _ in range(2))
a, b = (ttnn.from_torch(t, layout=ttnn.TILE_LAYOUT, device=device) for t in (x, y))
start = time.process_time()
result = ttnn.to_torch(add(a, b, device, grid=(8, 8)))
print(1000 * (time.process_time() - start))
assert torch.equal(result, x + y)
