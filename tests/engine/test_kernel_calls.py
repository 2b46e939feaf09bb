"""What each family of compute and dataflow calls does, from a user's kernels."""

import pytest
import torch
from programs import (
    accessor,
    launch,
    my_pages,
    only_finding,
    pack_one,
    put,
    read_tiles,
    recorded,
    whole_numbers,
    write_tiles,
)

from engine import kernel as k
from engine import ttnn
from engine.runtime.session import Session

BF16, F32 = ttnn.bfloat16, ttnn.float32
A, B = (whole_numbers(32, 32, seed=seed) // 8 for seed in (1, 2))
SUM, MAX, ROW, COLUMN, SCALAR = k.PoolType.SUM, k.PoolType.MAX, *k.ReduceDim


def run_calls(device, calls, a=A, b=B, dtype=BF16, **config):
    """One tile of each input is in CB 0 and CB 1; DST 0 is the result."""

    def compute():
        k.compute_kernel_hw_startup(0, 1, 16)
        k.cb_wait_front(0, 1)
        k.cb_wait_front(1, 1)
        k.tile_regs_acquire()
        for name, *args in calls:
            getattr(k, name)(*args)
        pack_one()

    x, y = put(a, device, dtype), put(b, device, dtype)
    cbs, output = {0: (dtype, 1), 1: (dtype, 1), 16: (F32, 1)}, ttnn.empty_like(x, dtype=F32)
    return ttnn.to_torch(launch([x, y], output, cbs, read_tiles(0, 1), compute, write_tiles(tensor=2), **config))


def computed(*calls, **options):
    with recorded() as (recording, device):
        return run_calls(device, calls, **options), recording


def placed(values, rows, columns):
    tile = torch.zeros(32, 32)
    tile[:rows, :columns] = values.reshape(rows, columns)
    return tile


COPY = [("copy_init", 0), ("copy_tile", 0, 0, 0)]
TWOS = torch.full((32, 32), 2.0)
CASES = {
    "mul accumulates": ([("mul_init", 0, 1), *[("mul_tiles", 0, 1, 0, 0, 0)] * 2], B, 2 * A * B),
    "add overwrites": ([("add_init", 0, 1), *[("add_tiles", 0, 1, 0, 0, 0)] * 2], B, A + B),
    "acc_to_dest": ([("add_init", 0, 1, True), *[("add_tiles", 0, 1, 0, 0, 0)] * 2], B, 2 * (A + B)),
    "rows": ([("add_bcast_rows_init", 0, 1), ("add_tiles_bcast_rows", 0, 1, 0, 0, 0)], B, A + B[:1]),
    "columns": ([("sub_bcast_cols_init", 0, 1), ("sub_tiles_bcast_cols", 0, 1, 0, 0, 0)], B, A - B[:, :1]),
    "scalar": ([("mul_bcast_scalar_init", 0, 1), ("mul_tiles_bcast_scalar", 0, 1, 0, 0, 0)], B, A * B[0, 0]),
    "matmul": ([("matmul_init", 0, 1), ("matmul_tiles", 0, 1, 0, 0, 0)], B, A @ B),
    "matmul transposed": ([("matmul_init", 0, 1, 1), ("matmul_tiles", 0, 1, 0, 0, 0)], B, A @ B.T),
    "transpose": ([("transpose_wh_init", 0, 16), ("transpose_wh_tile", 0, 0, 0)], B, A.T),
    "row sums": (
        [("reduce_init", 0, 1, 16, SUM, ROW), ("reduce_tile", 0, 1, 0, 0, 0)],
        TWOS,
        placed(2 * A.sum(1), 32, 1),
    ),
    "column maxima": (
        [("reduce_init", 0, 1, 16, MAX, COLUMN), ("reduce_tile", 0, 1, 0, 0, 0)],
        TWOS / 2,
        placed(A.amax(0), 1, 32),
    ),
    "the scaler twice": (
        [("reduce_init", 0, 1, 16, SUM, SCALAR), ("reduce_tile", 0, 1, 0, 0, 0)],
        TWOS,
        placed(4 * A.sum(), 1, 1),
    ),
    "float bits": ([*COPY, ("binop_with_scalar_tile_init",), ("mul_unary_tile", 0, 0x40400000)], B, 3 * A),
    "in DST": ([*COPY, ("copy_tile", 1, 0, 1), ("sub_binary_tile_init",), ("sub_binary_tile", 0, 1, 0)], B, A - B),
    "bits of an exponent": ([*COPY, ("power_tile_init",), ("power_tile", 0, 0x40000000)], B, A * A),
    "a count": ([*COPY, ("power_iterative_tile_init",), ("power_iterative_tile", 0, 3)], B, A**3),
    "mask": ([*COPY, ("copy_tile", 1, 0, 1), ("mask_tile_init",), ("mask_tile", 0, 1)], B, A * (B != 0)),
    "never dropped": ([*COPY, ("dropout_kernel_init",), ("dropout_tile", 0, 0, 0x40000000)], B, 2 * A),
    "always dropped": ([*COPY, ("dropout_kernel_init",), ("dropout_tile", 0, 2**31 - 1, 2.0)], B, 0 * A),
    "selu": ([*COPY, ("selu_tile_init",), ("selu_tile", 0, 2.0, 0.0)], B, 2 * A.relu()),
    "celu": ([*COPY, ("celu_tile_init",), ("celu_tile", 0, 1.0, 0.0)], B, A.relu()),
    "softplus": ([*COPY, ("softplus_tile_init",), ("softplus_tile", 0, 1.0, 0.0, 2.0)], B, A * (A > 2)),
    "header's maximum": (
        [*COPY, ("copy_tile", 1, 0, 1), ("binary_max_tile_init",), ("binary_max_tile", 0, 1, 0)],
        B,
        A.maximum(B),
    ),
    "cleared": ([], B, torch.zeros(32, 32)),
}


@pytest.mark.parametrize("name", CASES)
def test_compute_calls(name):
    calls, b, wanted = CASES[name]
    result, recording = computed(*calls, b=b, fp32_dest_acc_en=True)
    assert recording.findings == [] and torch.equal(result, wanted)


def test_gelu_is_approximate_unless_told_otherwise():
    values = torch.linspace(-5, 5, 1024).reshape(32, 32).bfloat16().float()
    errors = [
        (
            computed(*COPY, ("gelu_tile_init",), call, a=values, fp32_dest_acc_en=True)[0]
            - torch.nn.functional.gelu(values)
        )
        for call in (("gelu_tile", 0), ("gelu_tile", 0, False))
    ]
    assert 0.01 < errors[0].abs().max() < 0.03 and errors[1].abs().max() < 1e-5


@pytest.mark.parametrize(
    "calls, wanted",
    [
        ([("copy_tile", 1, 0, 1), ("mask_tile_init",), ("mask_tile", 0, 2)], A * (B != 0)),
        ([("abs_tile_init",), ("abs_tile", 0), ("power_tile_init",), ("power_tile", 0, 2)], A.abs().sign()),
    ],
)
def test_arguments_that_do_not_mean_what_they_seem_to(calls, wanted):
    result, recording = computed(*COPY, *calls)
    assert [finding.severity for finding in recording.findings] == ["warning"] and torch.equal(result, wanted)


@pytest.mark.parametrize(
    "reconfigure, kinds", [("reconfig_data_format_srcb", []), ("reconfig_data_format_srca", ["stale-config"])]
)
def test_unary_bcast_reads_src_b(reconfigure, kinds):
    rows = k.BroadcastType.ROW
    calls = [("reconfig_data_format", 16, 16), (reconfigure, 0), ("unary_bcast_init", 0, None, rows)]
    result, recording = computed(*calls, ("unary_bcast", 0, 0, 0, rows))
    assert [finding.kind for finding in recording.findings] == kinds
    assert torch.equal(result, A[:1].expand(32, 32)) == (not kinds)


def test_blocks_of_several_tile_rows():
    """Two strips of rows are tilized in reverse order, and then untilized by one call."""

    def reader():
        k.cb_reserve_back(0, 64)
        for row in range(64):
            k.noc_async_read_page(row, accessor(0), k.get_write_ptr(0) + 64 * row)
        k.noc_async_read_barrier()
        k.cb_push_back(0, 64)

    def compute():
        k.compute_kernel_hw_startup(0, 24)
        k.tilize_init(0, 1, 24)
        k.cb_wait_front(0, 64)
        k.cb_reserve_back(24, 2)
        for strip in range(2):
            k.tilize_block(0, 1, 24, strip, 1 - strip)
        k.tilize_uninit(0, 24)
        k.cb_push_back(24, 2)
        k.cb_wait_front(24, 2)
        k.copy_init(24)
        k.pack_untilize_dest_init(16, block_ct_dim=1)
        k.cb_reserve_back(16, 64)
        k.acquire_dst()
        for tile in range(2):
            k.copy_tile(24, tile, tile)
        k.pack_untilize_dest(16, 2)
        k.release_dst()
        k.cb_push_back(16, 64)

    with recorded() as (recording, device):
        x = put(torch.cat([A, B]), device, layout=ttnn.ROW_MAJOR_LAYOUT)
        cbs = {0: (BF16, 64, 64), 24: (BF16, 2), 16: (BF16, 64, 64)}
        result = ttnn.to_torch(launch([x], ttnn.empty_like(x), cbs, reader, compute, write_tiles()))
    assert recording.findings == [] and torch.equal(result.float(), torch.cat([B, A]))


def test_the_unpacker_truncates_float32():
    values = torch.full((32, 32), 1 + 2**-7 + 2**-10 + 2**-20)
    exact = {"unpack_to_dest_mode": [ttnn.UnpackToDestMode.UnpackToDestFp32], "fp32_dest_acc_en": True}
    results = [
        computed(*COPY, a=values, dtype=F32, **config)[0][0, 0].item()
        for config in ({}, {"fp32_dest_acc_en": True}, exact)
    ]
    assert results == [1 + 2**-7, 1 + 2**-7 + 2**-10, values[0, 0].item()]


def test_a_missed_reduce_uninit_keeps_64_values():
    result, recording = computed(("reduce_init", 0, 1, 16, SUM, ROW), *COPY, a=TWOS)
    assert "reduce_init at" in only_finding(recording, "stale-config").message
    assert result.count_nonzero() == 64 and (result[:, 0] == 2).all()


@pytest.mark.parametrize(
    "call, words",
    [
        (("copy_tile", 5, 0, 0), "CB 5 is not defined"),
        (("copy_tile", 0, 0.5, 0), "must be an integer"),
        (("copy_tile", 0, [0], 0), "must be an integer"),
        (("copy_tile", 0), "missing a required argument"),
        (("noc_async_read_barrier",), "cannot be called from a compute kernel"),
        (("copy_tiles", 0), "Did you mean engine.kernel.copy_tile"),
    ],
)
def test_a_wrong_call_is_named(call, words):
    with Session().active() as session, pytest.raises(Exception, match=words):
        run_calls(ttnn.open_device(), [call])
    assert words in only_finding(session.recording, "invalid-program").message


def test_packs_add_to_l1_while_accumulation_is_on():
    def compute():
        k.compute_kernel_hw_startup(0, 1, 16)
        k.reduce_init(0, 1, 16, reduce_type=SUM, reduce_dim=ROW)
        k.cb_wait_front(0, 1)
        k.cb_wait_front(1, 1)
        k.cb_reserve_back(16, 1)
        for lap in range(3):
            k.acquire_dst()
            k.reduce_tile(0, 1, 0, 0, 0)
            k.pack_reconfig_l1_acc(int(lap > 0))
            k.pack_tile(0, 16, 0, out_of_order_output=True)
            k.release_dst()
        k.cb_push_back(16, 1)

    with recorded() as (recording, device):
        x, ones = put(TWOS, device), put(TWOS / 2, device)
        cbs = dict.fromkeys((0, 1, 16), (BF16, 1))
        result = ttnn.to_torch(
            launch([x, ones], ttnn.empty_like(x), cbs, read_tiles(0, 1), compute, write_tiles(tensor=2))
        )
    assert recording.findings == [] and (result[:, 0] == 3 * 64).all()


def test_cbs_over_shards_need_no_reader_or_writer():
    def reader():
        k.cb_push_back(0, 2)

    def compute():
        k.init_sfpu(0, 16)
        k.negative_tile_init()
        for _ in my_pages():
            k.cb_wait_front(0, 1)
            k.tile_regs_acquire()
            k.copy_tile(0, 0, 0)
            k.negative_tile(0)
            k.cb_pop_front(0, 1)
            pack_one()

    values = whole_numbers(96, 64)
    with recorded() as (recording, device):
        memory = ttnn.create_sharded_memory_config((96, 64), ttnn.CoreGrid(y=1, x=3), ttnn.ShardStrategy.HEIGHT)
        x = put(values, device, memory_config=memory)
        output = ttnn.empty_like(x)
        cbs = {cb: ttnn.cb_descriptor_from_sharded_tensor(cb, tensor) for cb, tensor in ((0, x), (16, output))}
        assert torch.equal(ttnn.to_torch(launch([x], output, cbs, reader, compute, cores=3)).float(), -values)
    assert recording.findings == []


@pytest.mark.parametrize("schedule", [None, 1, 2])
def test_a_multicast_with_a_handshake(schedule):
    def reader():
        ready, sent, page = k.get_semaphore(0), k.get_semaphore(1), k.get_write_ptr(0)
        k.cb_reserve_back(0, 1)
        if k.get_arg_val(0) == 0:
            k.noc_async_read_page(0, accessor(0), page)
            k.noc_async_read_barrier()
            k.noc_semaphore_wait(ready, 3)
            k.noc_async_write_multicast(page, k.get_noc_multicast_addr(18, 18, 21, 18, page), 2048, 3)
            k.noc_async_write_barrier()
            k.noc_semaphore_set(sent, 1)
            k.noc_semaphore_set_multicast(sent, k.get_noc_multicast_addr(18, 18, 21, 18, sent), 3)
        else:
            k.noc_semaphore_inc(k.get_noc_addr(18, 18, ready), 1)
            k.noc_semaphore_wait(sent, 1)
        k.cb_push_back(0, 1)

    with recorded(schedule=schedule) as (recording, device):
        output = ttnn.empty((128, 32), BF16, ttnn.TILE_LAYOUT, device)
        launch([put(A, device)], output, {0: (BF16, 1)}, reader, None, write_tiles(0), cores=4, semaphores=[0, 0])
        assert torch.equal(ttnn.to_torch(output).float(), A.repeat(4, 1))
    assert recording.findings == []
