"""First-call CPU milliseconds of every family of op, on tiny, ragged, sharded and large inputs.

Run: tilescope run benchmarks/workloads/every_op.py
"""

import time

import torch
import ttnn

torch.set_num_threads(1)
device = ttnn.open_device(device_id=0)
TILE, ROWS, DRAM = ttnn.TILE_LAYOUT, ttnn.ROW_MAJOR_LAYOUT, ttnn.DRAM_MEMORY_CONFIG
SHARDS = ttnn.create_sharded_memory_config((3072, 320), ttnn.CoreGrid(y=6, x=8), ttnn.ShardStrategy.HEIGHT)
INPUTS = {
    "tiny [1,2,3,4]": ((1, 2, 3, 4), ttnn.bfloat16, TILE, DRAM),
    "ragged [3,5,197,333]": ((3, 5, 197, 333), ttnn.bfloat16, TILE, DRAM),
    "sharded [2,4,384,320]": ((2, 4, 384, 320), ttnn.bfloat16, TILE, SHARDS),
    "bfloat8_b [2,2,500,500]": ((2, 2, 500, 500), ttnn.bfloat8_b, TILE, DRAM),
    "float32 rows [8,224,224,3]": ((8, 224, 224, 3), ttnn.float32, ROWS, DRAM),
    "large [1,2,2048,2048]": ((1, 2, 2048, 2048), ttnn.bfloat16, TILE, DRAM),
}
OPS = {
    "to_layout": lambda x: ttnn.to_layout(x, ROWS if x.layout is TILE else TILE, memory_config=DRAM),
    "typecast": lambda x: ttnn.typecast(x, ttnn.int32),
    "clone": ttnn.clone,
    "gelu": ttnn.gelu,
    "x * 2": lambda x: x * 2,
    "where": lambda x: ttnn.where(x, x, 0.5),
    "dropout": lambda x: ttnn.experimental.dropout(x, 0.1, 1.1, 7),
    "sum, all": ttnn.sum,
    "mean, dim 1": lambda x: ttnn.mean(x, 1),
    "min, dim -2": lambda x: ttnn.min(x, -2),
    "var": lambda x: ttnn.var(x, -1),
    "argmax": lambda x: ttnn.argmax(x, -1),
    "softmax": ttnn.softmax,
    "softmax, dim 1": lambda x: ttnn.softmax(x, 1),
    "rms_norm": ttnn.rms_norm,
    "x @ xᵀ": lambda x: x.layout is TILE and ttnn.matmul(x, x, transpose_b=True),
    "permute 0,2,1,3": lambda x: ttnn.permute(x, (0, 2, 1, 3), memory_config=DRAM),
    "permute 0,3,1,2": lambda x: ttnn.permute(x, (0, 3, 1, 2), memory_config=DRAM),
    "reshape": lambda x: ttnn.reshape(x, (-1, x.shape[-2]), memory_config=DRAM),
    "x[..., 1:, 1:]": lambda x: x[..., 1:, 1:],
    "x[..., ::2]": lambda x: x[..., ::2],
    "pad": lambda x: ttnn.pad(x, [(0, 0), (0, 1), (0, 5), (0, 7)], 1.0),
    "concat": lambda x: ttnn.concat([x, x], -1),
    "repeat": lambda x: ttnn.repeat(x, (1, 1, 2, 1)),
}


def milliseconds(op, x):
    start = time.process_time()
    result = op(x)
    return "" if result is False else f"{1000 * (time.process_time() - start):.0f}"


tensors = [
    ttnn.from_torch(torch.randn(shape), dtype, layout=layout, device=device, memory_config=memory)
    for shape, dtype, layout, memory in INPUTS.values()
]
print(f"| op | {' | '.join(INPUTS)} |\n|---|{'--:|' * len(INPUTS)}")
for name, op in OPS.items():
    print(f"| `{name}` | {' | '.join(milliseconds(op, x) for x in tensors)} |", flush=True)
