"""Faults of size, format, DST and memory; each beside a repaired twin and a near miss."""

import json

import numpy as np
import pytest
import torch
from programs import (
    accessor,
    copy_tiles,
    launch,
    line_of,
    my_pages,
    only_finding,
    pack_one,
    put,
    read_tiles,
    recorded,
    sharded,
    whole_numbers,
    write_tiles,
)

from engine import kernel as k
from engine import ttnn
from engine.hardware import tiles

BF16, BFP8, F32 = ttnn.bfloat16, ttnn.bfloat8_b, ttnn.float32
X, Y = whole_numbers(32, 256), whole_numbers(32, 256, seed=1)


def copy_through(tensor_dtype, cb_dtype):
    with recorded() as (recording, device):
        x = put(X, device, tensor_dtype)
        output = ttnn.empty_like(x, dtype=BF16)
        launch([x], output, {0: (cb_dtype, 1), 16: (BF16, 2)}, read_tiles(0), copy_tiles, write_tiles())
    return recording


def test_bfloat16_tiles_read_into_a_bfloat8_cb():
    finding = only_finding(copy_through(BF16, BFP8), "stale-config")
    assert (
        "CB 0 is declared as bfloat8_b" in finding.what and "the format bfloat16, with pages of 2048" in finding.advice
    )
    assert finding.line == line_of(read_tiles, "noc_async_read_page")
    assert copy_through(BFP8, BFP8).findings == copy_through(BF16, BF16).findings == []


def test_a_page_past_the_end_of_a_tensor():
    with recorded() as (recording, device):
        x = put(X, device)
        launch([x], ttnn.empty_like(x), {0: (BF16, 2)}, read_tiles(0), None, write_tiles(0), units=9)
    assert {finding.kind for finding in recording.findings} == {"out-of-bounds"}
    assert "page 8" in recording.findings[0].message and "has 8 pages" in recording.findings[0].message


def test_logical_coordinates_where_the_noc_wants_its_own():
    def reader():
        k.noc_async_read(k.get_noc_addr(1, 0, 0x20000), k.get_write_ptr(0), 32)

    with recorded() as (recording, device):
        x = put(X, device)
        launch([x], ttnn.empty_like(x), {0: (BF16, 2)}, reader)
    assert "NoC coordinates (1,0)" in only_finding(recording, "out-of-bounds").message


def eight_at_a_time(**config):
    def compute():
        k.compute_kernel_hw_startup(0, 16)
        k.copy_init(0)
        k.cb_wait_front(0, 8)
        k.tile_regs_acquire()
        for tile in range(8):
            k.copy_tile(0, tile, tile)
        k.tile_regs_commit()
        k.cb_reserve_back(16, 8)
        k.tile_regs_wait()
        for tile in range(8):
            k.pack_tile(tile, 16)
        k.tile_regs_release()
        k.cb_push_back(16, 8)

    with recorded() as (recording, device):
        x = put(X, device)
        output = launch(
            [x], ttnn.empty_like(x), {0: (BF16, 8), 16: (BF16, 8)}, read_tiles(0), compute, write_tiles(), **config
        )
        assert torch.equal(ttnn.to_torch(output).float(), X) == (not recording.findings)
    return recording


def test_eight_tiles_in_a_32_bit_dst():
    finding = only_finding(eight_at_a_time(fp32_dest_acc_en=True), "dst-misuse")
    assert "slot 4" in finding.message and "holds 4 tiles" in finding.message
    assert eight_at_a_time().findings == eight_at_a_time(fp32_dest_acc_en=True, dst_full_sync_en=True).findings == []


def pack_after_float32(reconfigure):
    def compute():
        k.compute_kernel_hw_startup(0, 17)
        k.copy_init(0)
        reconfigure()
        k.cb_wait_front(0, 1)
        k.tile_regs_acquire()
        k.copy_tile(0, 0, 0)
        pack_one()

    with recorded() as (recording, device):
        x = put(X[:, :32], device)
        cbs = {0: (BF16, 1), 16: (BF16, 2), 17: (F32, 1)}
        result = ttnn.to_torch(launch([x], ttnn.empty_like(x), cbs, read_tiles(0), compute, write_tiles())).float()
    return recording, result, compute


def test_float32_packed_into_a_bfloat16_cb():
    recording, result, compute = pack_after_float32(lambda: None)
    finding = only_finding(recording, "stale-config")
    assert f"compute_kernel_hw_startup at test_formats_and_memory.py:{line_of(compute, 'startup')}" in finding.message
    half_words = tiles.tilize(X[:, :32].numpy()).view(np.uint16)[:, :1024]
    assert np.array_equal(result.numpy(), tiles.untilize((half_words.astype(np.uint32) << 16).view(np.float32), 1, 1))


@pytest.mark.parametrize("cbs", [(16,), (17, 16)])
def test_a_pack_reconfig_repairs_it(cbs):
    recording, result, _ = pack_after_float32(lambda: k.pack_reconfig_data_format(*cbs))
    assert recording.findings == [] and torch.equal(result, X[:, :32])


def test_a_reconfig_that_names_the_wrong_old_cb_does_nothing():
    only_finding(pack_after_float32(lambda: k.pack_reconfig_data_format(0, 16))[0], "stale-config")


def subtract_after(*inits):
    def compute():
        k.compute_kernel_hw_startup(0, 1, 16)
        for init in inits:
            init(0, 1)
        for _ in my_pages():
            k.cb_wait_front(0, 1)
            k.cb_wait_front(1, 1)
            k.tile_regs_acquire()
            k.sub_tiles(0, 1, 0, 0, 0)
            k.cb_pop_front(0, 1)
            k.cb_pop_front(1, 1)
            pack_one()

    with recorded() as (recording, device):
        x, y = put(X, device), put(Y, device)
        cbs = dict.fromkeys((0, 1, 16), (BF16, 2))
        result = ttnn.to_torch(
            launch([x, y], ttnn.empty_like(x), cbs, read_tiles(0, 1), compute, write_tiles(tensor=2), 4)
        )
    return recording, result.float()


def test_sub_tiles_after_add_init_adds():
    recording, result = subtract_after(k.add_init)
    assert "add_init at" in only_finding(recording, "stale-config").message and torch.equal(result, X + Y)
    for inits in ([k.sub_init], [k.add_init, k.sub_tiles_init]):
        recording, result = subtract_after(*inits)
        assert recording.findings == [] and torch.equal(result, X - Y)


def copy_rows(row_bytes, width=32, zero_first=False, offset=0):
    def reader():
        if zero_first:
            k.cb_reserve_back(0, 2)
            k.l1_fill(k.get_write_ptr(0), 256, 0)
        for row in my_pages():
            k.cb_reserve_back(0, 1)
            k.noc_async_read(accessor(0).get_noc_addr(row, offset), k.get_write_ptr(0), row_bytes)
            k.noc_async_read_barrier()
            k.cb_push_back(0, 1)

    with recorded() as (recording, device):
        x = put(X[:, :width], device, F32, ttnn.ROW_MAJOR_LAYOUT)
        ttnn.to_torch(launch([x], ttnn.empty_like(x), {0: (F32, 2, 128)}, reader, None, write_tiles(0), cores=2))
    return recording


def test_a_reader_that_copies_half_of_each_float32_row():
    finding = only_finding(copy_rows(32 * 2), "uninitialized-read")
    assert "512 of 1,024" in finding.message and "columns 16–31" in finding.message and finding.index == (0, 16)
    assert finding.line == line_of(copy_rows, "k.noc_async_read(") and "64 B" in finding.message
    assert copy_rows(128).findings == copy_rows(64, width=16).findings == copy_rows(64, zero_first=True).findings == []


def test_a_read_that_is_not_congruent():
    assert "modulo 32" in json.dumps(only_finding(copy_rows(64, zero_first=True, offset=8), "misaligned").as_json())
    assert copy_rows(64, zero_first=True, offset=32).findings == []


def test_an_output_that_is_only_partly_written():
    with recorded() as (recording, device):
        x = put(X, device)
        output = launch([x], ttnn.empty_like(x), {0: (BF16, 2)}, read_tiles(0), None, write_tiles(0), units=7)
        assert recording.findings == []
        ttnn.to_torch(ttnn.neg(output))
    finding = only_finding(recording, "uninitialized-read")
    assert "last tile column" in finding.message and finding.is_error and recording.ops[finding.op].name == "generic_op"


def row_sum(prepare):
    def reader():
        k.cb_reserve_back(2, 1)
        scaler = k.l1_ptr(k.get_write_ptr(2), 2)
        for face in range(4):
            for column in range(16):
                scaler[face * 256 + column] = 0x3F80
        k.cb_push_back(2, 1)
        read_tiles(0)()

    def compute():
        k.compute_kernel_hw_startup(0, 2, 16)
        k.reduce_init(0, 2, 16, pool=k.PoolType.SUM, dim=k.ReduceDim.REDUCE_ROW)
        k.cb_wait_front(0, 1)
        k.cb_wait_front(2, 1)
        k.tile_regs_acquire()
        k.reduce_tile(0, 2, 0, 0, 0, pool=k.PoolType.SUM, dim=k.ReduceDim.REDUCE_ROW)
        pack_one()
        k.reduce_uninit()

    with recorded() as (recording, device):
        x = prepare(put(torch.zeros(1, 10), device))
        output = ttnn.empty((1, 1), BF16, ttnn.TILE_LAYOUT, device)
        total = launch([x], output, dict.fromkeys((0, 2, 16), (BF16, 1)), reader, compute, write_tiles()).item()
    return recording, total, compute


def test_a_row_sum_over_the_padding_that_exp_leaves():
    recording, total, compute = row_sum(ttnn.exp)
    finding = only_finding(recording, "padding-leak")
    assert total == 32 and "written by exp" in finding.message and "10 data, 22 padding" in finding.message
    assert finding.line == line_of(compute, "k.reduce_tile")


@pytest.mark.parametrize(
    "prepare, wanted", [(lambda x: ttnn.fill_implicit_tile_padding(ttnn.exp(x), 0), 10), (ttnn.neg, 0)]
)
def test_zero_padding_is_no_leak_in_a_sum(prepare, wanted):
    recording, total, _ = row_sum(prepare)
    assert recording.findings == [] and total == wanted


def reciprocal(width=20, dtype=BFP8, **options):
    with recorded() as (recording, device):
        result = ttnn.to_torch(ttnn.reciprocal(put(torch.rand(1, 1, 8, width) + 0.5, device, dtype, **options)))
    return recording, result


def test_zero_padding_becomes_inf_and_crushes_its_group():
    recording, result = reciprocal()
    finding = only_finding(recording, "shared-exponent")
    assert (result[..., 16:] == 0).all() and (result[..., :16] > 0).all()
    assert (
        "padding" in finding.message
        and "inf" in finding.message
        and finding.line == line_of(reciprocal, "ttnn.reciprocal")
    )
    for recording, result in (reciprocal(pad_value=1), reciprocal(width=16), reciprocal(dtype=BF16)):
        assert recording.findings == [] and (result > 0).all()


def test_an_outlier_that_crushes_its_group_is_a_warning():
    values = torch.ones(32, 32)
    values[3, 20] = 1e4
    with recorded() as (recording, device):
        put(values, device, BFP8)
    finding = only_finding(recording, "shared-exponent")
    assert not finding.is_error and "[3,20] is data" in finding.message


def softmax_beside(tiles_wide, free=False):
    with recorded() as (recording, device):
        memory = ttnn.create_sharded_memory_config(
            (32, 32 * tiles_wide), ttnn.CoreGrid(y=1, x=1), ttnn.ShardStrategy.HEIGHT
        )
        large = put(torch.zeros(32, 32 * tiles_wide), device, memory_config=memory)
        if free:
            del large
        ttnn.softmax(put(X, device))
    return recording


def test_a_shard_larger_than_l1_names_its_own_banks_and_those_that_it_needs(device):
    with pytest.raises(RuntimeError, match="2097152 B L1 buffer across 1 banks.*needs at least 2 banks"):
        put(torch.zeros(1024, 1024), device, memory_config=sharded("BLOCK", 1, 1, [1024, 1024]))


def test_cbs_that_no_longer_fit_beside_a_large_tensor():
    recording = softmax_beside(670)
    finding = only_finding(recording, "l1-overflow")
    excess = max(cb.end for cb in recording.ops[-1].refused_cbs) - (1499136 - 670 * 2048)
    assert "clash with L1 buffers" in finding.message and f"Free {excess:,} B" in finding.message
    assert f"allocated at test_formats_and_memory.py:{line_of(softmax_beside, 'large = ')}" in finding.message
    assert finding.line == line_of(softmax_beside, "ttnn.softmax")
    assert softmax_beside(670, free=True).findings == softmax_beside(600).findings == []


def use_after(free):
    with recorded() as (recording, device):
        x = put(X, device)
        free(x)
        ttnn.exp(x)
    return recording


def test_an_op_on_a_deallocated_tensor():
    def free(x):
        ttnn.deallocate(ttnn.reshape(x, (1, 32, 256)))

    finding = only_finding(use_after(free), "invalid-program")
    assert f"freed at test_formats_and_memory.py:{line_of(free, 'deallocate')}" in finding.message
    assert finding.line == line_of(use_after, "ttnn.exp")
    assert use_after(lambda x: ttnn.deallocate(ttnn.clone(x))).findings == []


def test_a_refusal_that_the_script_catches_is_no_finding():
    with recorded() as (recording, device), pytest.raises(RuntimeError, match="Invalid arguments to reshape"):
        ttnn.reshape(put(X, device), (5, 5))
    assert recording.findings == []


def test_a_narrowed_result_is_one_warning_however_often_it_repeats():
    with recorded() as (recording, device):
        narrow, wide = put(X, device), put(Y, device, F32)
        ttnn.add(wide, narrow), ttnn.add(narrow, wide, dtype=F32), ttnn.gt(narrow, wide)
        assert recording.findings == []
        for _ in range(3):
            ttnn.add(narrow, wide)
    finding = only_finding(recording, "precision-loss")
    assert not finding.is_error and finding.repeats == 3


@pytest.mark.parametrize(("outlier", "kinds"), [(90, ["shared-exponent"]), (4, [])])
def test_outlier_channels_that_leave_whole_numbers_are_a_warning(outlier, kinds):
    values = torch.randn(64, 128, generator=torch.Generator().manual_seed(0))
    values[:, 7::32] += outlier
    with recorded() as (recording, device):
        ttnn.add(put(values, device), 0.25, dtype=BFP8)
    assert [finding.kind for finding in recording.findings] == kinds and not recording.errors


def test_a_full_bank_of_dram_is_no_overflow_of_l1(session, device):
    bank, shape = ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(0, 0))]), [1 << 15, 1 << 14]
    shards = ttnn.ShardSpec(bank, shape, ttnn.ShardOrientation.ROW_MAJOR)
    memory = ttnn.MemoryConfig(ttnn.TensorMemoryLayout.WIDTH_SHARDED, ttnn.BufferType.DRAM, shards)
    with pytest.raises(RuntimeError, match="Out of Memory") as refused:
        ttnn.empty(shape, ttnn.bfloat16, ttnn.TILE_LAYOUT, device, memory)
    session.report_uncaught(refused.value)
    assert [finding.kind for finding in session.recording.findings] == ["dram-overflow"]
