"""Snapshots are decoded from our own memory, so they must hold what ttnn itself reads back."""

import numpy as np
import pytest
import torch

from engine.effects.effect import Region
from engine.effects.marks import DATA
from engine.explain.why import why_output
from engine.placement.pages import page_map_from_words
from engine.recording.replay import Replay
from engine.torch_bridge import as_numpy


def grid(ttnn, *corners):
    return ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(*a), ttnn.CoreCoord(*b)) for a, b in corners])


def memory_config(ttnn, name):
    kinds, l1 = ttnn.TensorMemoryLayout, ttnn.BufferType.L1
    by_column, by_row = ttnn.ShardOrientation.COL_MAJOR, ttnn.ShardOrientation.ROW_MAJOR
    square, ragged = grid(ttnn, ((1, 1), (2, 2))), grid(ttnn, ((0, 0), (1, 0)), ((3, 2), (3, 3)))
    return {
        "dram": ttnn.DRAM_MEMORY_CONFIG,
        "l1": ttnn.L1_MEMORY_CONFIG,
        "height": ttnn.MemoryConfig(kinds.HEIGHT_SHARDED, l1, ttnn.ShardSpec(ragged, (32, 96), by_column)),
        "width": ttnn.MemoryConfig(kinds.WIDTH_SHARDED, l1, ttnn.ShardSpec(ragged, (128, 32), by_row)),
        "block": ttnn.MemoryConfig(kinds.BLOCK_SHARDED, l1, ttnn.ShardSpec(square, (64, 64), by_column)),
        "dram width": ttnn.MemoryConfig(
            kinds.WIDTH_SHARDED, ttnn.BufferType.DRAM, ttnn.ShardSpec(grid(ttnn, ((0, 0), (2, 0))), (128, 32), by_row)
        ),
    }[name]


@pytest.mark.parametrize("memory", ["dram", "l1", "height", "width", "block", "dram width"])
def test_a_snapshot_holds_the_tensor(ttnn, session, put, memory):
    for dtype, layout in [("bfloat16", "TILE"), ("bfloat16", "ROW_MAJOR"), ("bfloat8_b", "TILE"), ("int32", "TILE")]:
        values = torch.randint(-99, 99, (2, 64, 96)).to(torch.int32 if dtype == "int32" else torch.bfloat16)
        options = {"dtype": getattr(ttnn, dtype), "layout": getattr(ttnn, f"{layout}_LAYOUT")}
        tensor = ttnn.to_device(
            ttnn.from_torch(values, **options), put(values).device(), memory_config=memory_config(ttnn, memory)
        )
        written = session.recording.ops[-1].outputs[0]
        assert written.buffer.address == tensor.buffer_address()
        assert written.values().tobytes() == as_numpy(ttnn.to_torch(tensor)).tobytes()
    assert session.recording.findings == []


def test_rows_that_are_not_aligned_and_padding(ttnn, session, put):
    rows, padded = torch.randn(130, 3).bfloat16(), torch.randn(3, 5, 40).bfloat16()
    put(rows, layout=ttnn.ROW_MAJOR_LAYOUT), put(padded, pad_value=7.0)
    first, second = (op.outputs[0] for op in session.recording.ops)
    assert np.array_equal(first.values(), as_numpy(rows)) and np.array_equal(second.values(), as_numpy(padded))
    assert second.padded_values()[2, 31, 63] == 7


def test_a_tensor_that_no_spec_expresses_is_shown_as_its_banks(ttnn, session, put):
    values = torch.full((4, 64, 128), 3e33).bfloat16()
    shards = ttnn.NdShardSpec(ttnn.Shape([1, 32, 64]), grid(ttnn, ((0, 0), (2, 1))))
    odd = [{"memory_config": ttnn.MemoryConfig(ttnn.BufferType.L1, shards)}, {"tile": ttnn.Tile([16, 32])}]
    for options in odd:
        tensor = put(values, **options)
        banks = session.recording.ops[-1].outputs[0].values().view(np.int16)
        assert (banks == values.view(torch.int16)[0, 0, 0].item()).sum() == values.numel()
        assert torch.equal(ttnn.to_torch(tensor), values)
    for empty_or_deep in (torch.ones(0, 32), torch.ones([2] * 9)):
        assert ttnn.to_torch(put(empty_or_deep.bfloat16(), layout=ttnn.ROW_MAJOR_LAYOUT)).shape == empty_or_deep.shape
    assert session.recording.findings == []


def test_buffers_know_the_lines_that_allocate_and_free_them(ttnn, session, put):
    kept, freed = put(torch.ones(32, 32).bfloat16()), put(torch.ones(64, 32).bfloat16())
    ttnn.deallocate(freed)
    first, second = session.recording.buffers
    assert (first.address, first.freed, first.allocated.op) == (kept.buffer_address(), None, 0)
    assert (second.allocated.op, second.freed.op, second.freed.line.file) == (1, 2, __file__)


def test_reading_what_nothing_wrote(ttnn, session, device):
    ttnn.to_torch(ttnn.empty((32, 32), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device))
    assert [finding.kind for finding in session.recording.findings] == ["uninitialized-read"]


def test_running_out_of_l1_names_the_occupants(ttnn, session, put):
    held = put(torch.ones(72 * 32, 32 * 400).bfloat16(), memory_config=ttnn.L1_MEMORY_CONFIG)
    with pytest.raises(RuntimeError, match="Out of Memory") as refused:
        put(torch.ones(72 * 32, 32 * 300).bfloat16(), memory_config=ttnn.L1_MEMORY_CONFIG)
    assert held.is_allocated() and session.recording.findings == []
    session.report_uncaught(refused.value)
    (finding,) = session.recording.findings
    assert finding.kind == "l1-overflow" and finding.what.startswith("Out of Memory")
    assert "819,200 B a bank for the [2304, 12800] bfloat16 tensor" in finding.what
    assert finding.advice.startswith("Free 73,056 B a bank")


@pytest.mark.parametrize("memory", ["l1", "height", "width", "block", "dram width"])
def test_a_python_kernel_finds_the_pages_that_ttnn_describes(ttnn, session, put, memory):
    tensor = put(torch.ones(2, 64, 96).bfloat16(), memory_config=memory_config(ttnn, memory))
    words, pages = list(ttnn.TensorAccessorArgs(tensor).get_compile_time_args()), np.arange(12)
    found, count = page_map_from_words(session.chip, words.__getitem__)
    assert count == len(words)
    assert np.array_equal(found.locate(pages), session.recording.buffers[-1].pages.locate(pages))


def test_a_tensor_that_is_moved_over_itself_is_still_data(ttnn, attachment, session, put):
    shards = ttnn.create_sharded_memory_config((256, 64), ttnn.CoreGrid(y=1, x=2), ttnn.ShardStrategy.HEIGHT)
    gap, values = put(torch.ones(32, 32), memory_config=ttnn.L1_MEMORY_CONFIG), torch.randn(256, 64).bfloat16()
    tensor = put(values, memory_config=shards)
    address = tensor.buffer_address()
    gap.deallocate()
    moved = ttnn.move(tensor)
    buffer = session.recording.ops[-1].outputs[0].buffer
    assert (attachment.host.driver.mapping.marks[0].read(Region(buffer.page_addresses(), 2048)) == DATA).all()
    assert moved.buffer_address() == address + 2048 and torch.equal(ttnn.to_torch(moved), values)


def test_a_launch_is_run_again_from_its_inputs_snapshots(ttnn, session, put):
    """The launch keeps none of their bytes, which are gone from the chip by the time that its values are wanted."""
    values = torch.randint(-99, 99, (250, 200)).bfloat16()
    tensor = put(values, pad_value=7.0)
    ttnn.neg(tensor)
    op = session.recording.ops[-1]
    tensor.deallocate()
    put(values + 1)
    assert op.launches[0].events._first_reads.nbytes < values.nbytes / 2
    hops = why_output(Replay(session.recording), op, op.outputs[0], (249, 131))
    assert {abs(hop.value) for hop in hops} == {abs(values[249, 131].item())} and len(hops) > 4
    assert not any(hop.mark & ~DATA for hop in hops)


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "bfloat8_b", "bfloat4_b"])
def test_an_upload_is_kept_once_and_a_near_twin_apart(ttnn, device, session, dtype):
    values = torch.randn(3, 70, 100)
    twin = values.clone()
    twin[1, 33, 77] += 8
    tensors = [ttnn.from_torch(one, dtype=getattr(ttnn, dtype), layout=ttnn.TILE_LAYOUT) for one in (values, twin)]
    ttnn.to_device(tensors[1], device)
    other, made, sent = session.recording.ops[-3:]
    assert made.outputs[0].pages is sent.inputs[0].pages is sent.outputs[0].pages
    for op, tensor in zip((other, made), tensors, strict=True):
        assert op.outputs[0].values().astype("f4").tolist() == ttnn.to_torch(tensor).tolist()
