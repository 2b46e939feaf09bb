"""The yardstick: a 1024×1024 add on 8×8 cores, one tile a block, under tt-lang-sim. Prints warm CPU milliseconds."""

import time

import torch
import ttl
import ttnn

torch.set_num_threads(1)
TILES_A_CORE = 4  # along each side


def my_tiles():
    x, y = ttl.node(dims=2)
    steps = range(TILES_A_CORE)
    return [
        (slice(r, r + 1), slice(c, c + 1))
        for r in (y * TILES_A_CORE + n for n in steps)
        for c in (x * TILES_A_CORE + n for n in steps)
    ]


@ttl.operation(grid=(8, 8))
def add(a, b, c):
    a_buffer = ttl.make_dataflow_buffer_like(a, shape=(1, 1), block_count=2)
    b_buffer = ttl.make_dataflow_buffer_like(b, shape=(1, 1), block_count=2)
    c_buffer = ttl.make_dataflow_buffer_like(c, shape=(1, 1), block_count=2)

    @ttl.compute()
    def compute():
        for _ in range(TILES_A_CORE**2):
            with a_buffer.wait() as left, b_buffer.wait() as right, c_buffer.reserve() as total:
                total.store(left + right)

    @ttl.datamovement()
    def read():
        for tile in my_tiles():
            with a_buffer.reserve() as left, b_buffer.reserve() as right:
                first = ttl.copy(a[tile], left)
                second = ttl.copy(b[tile], right)
                first.wait()
                second.wait()

    @ttl.datamovement()
    def write():
        for tile in my_tiles():
            with c_buffer.wait() as total:
                transfer = ttl.copy(total, c[tile])
                transfer.wait()


def milliseconds():
    start = time.process_time()
    add(*tensors)
    result = ttnn.to_torch(tensors[2])
    elapsed = time.process_time() - start
    assert torch.equal(result.float(), 2 * values)
    return 1000 * elapsed


device = ttnn.open_device(device_id=0)
values = torch.randint(-64, 64, (1024, 1024)).float()
tensors = [
    ttnn.from_torch(values.clone(), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device) for _ in range(3)
]
print(min(milliseconds() for _ in range(4)))
