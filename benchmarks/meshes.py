"""The cost of a mesh, recorded and checked: tilescope run benchmarks/meshes.py -- CHIPS

Times are CPU seconds of this process. A collective's is the median of five calls, after one that builds its kernels.
"""

import resource
import statistics
import sys
import time
from functools import partial

import torch
import ttnn

chips = int(sys.argv[1]) if len(sys.argv) > 1 else 2


def timed(action):
    began = time.process_time()
    return action(), time.process_time() - began


ttnn.set_fabric_config(ttnn.FabricConfig.FABRIC_1D)
mesh, seconds = timed(lambda: ttnn.open_mesh_device(ttnn.MeshShape(1, chips)))
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
print(f"open {chips} chips: {seconds:.2f} s, with {peak:.0f} MiB in the whole process")

values = torch.randn(chips, 1, 1024, 1024).bfloat16()
on_host = ttnn.from_torch(values, layout=ttnn.TILE_LAYOUT, mesh_mapper=ttnn.ShardTensorToMesh(mesh, dim=0))
tensor = ttnn.to_device(on_host, mesh)
for name in ("all_gather", "reduce_scatter"):
    _, *times = (timed(partial(getattr(ttnn, name), tensor, dim=3))[1] for _ in range(6))
    print(f"{name} of 1024×1024 on each chip: {statistics.median(times):.2f} s")
ttnn.close_mesh_device(mesh)
