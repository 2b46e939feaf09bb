"""The script that makes the calls of some rows of times.jsonl. Each is followed by a read-back, which marks it."""

import json
import sys

import torch
import ttnn


def config(fidelity, approximate, fp32, l1):
    return ttnn.WormholeComputeKernelConfig(
        math_fidelity=getattr(ttnn.MathFidelity, fidelity),
        math_approx_mode=bool(approximate),
        fp32_dest_acc_en=bool(fp32),
        packer_l1_acc=bool(l1),
    )


def blocks(m, k, n, height, width):
    sizes = {"M_block_size": m, "K_block_size": k, "N_block_size": n, "subblock_h": height, "subblock_w": width}
    return ttnn.MinimalMatmulConfig(**sizes, compute_with_storage_grid_size=ttnn.CoreCoord(8, 8))


device = ttnn.open_device(device_id=0)
for row in map(json.loads, sys.argv[1:]):
    names = {"ttnn": ttnn, "config": config, "blocks": blocks}
    for name, (shape, dtype, memory) in zip("abc", row["inputs"], strict=False):
        names[name] = ttnn.from_torch(
            0.1 + 0.8 * torch.rand(shape),
            dtype=getattr(ttnn, dtype),
            layout=ttnn.TILE_LAYOUT,
            device=device,
            memory_config=getattr(ttnn, f"{memory}_MEMORY_CONFIG"),
        )
    result = eval(row["call"], names)
    ttnn.to_torch(result[0] if isinstance(result, list) else result)
    del result, names
