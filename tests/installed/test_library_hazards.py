"""What ttnn's own kernels do at the edge of the rules: reading too much, and giving integers to the matrix unit."""

import numpy as np
import pytest
import torch
from programs import whole_numbers

from engine.checks import races
from engine.checks.evidence import Evidence
from engine.checks.launch import check_launch
from engine.checks.unused_reads import are_unused
from engine.events.tables import Act
from engine.explain.why import why_output
from engine.recording.replay import Replay


def checked_again(recording, launch):
    return [(f.kind, f.severity) for f in check_launch(recording, launch, recording.buffers, recording.buffers)]


def test_a_reader_that_runs_on_into_the_output_does_not_race_with_its_writer(ttnn, put, session, monkeypatch):
    """The second core has one row of tiles, and its reader fetches those of two blocks."""
    weights, x = put(whole_numbers(64, 32)), put(whole_numbers(5 * 32, 64))
    blocks = {"in0_block_w": 1, "out_subblock_h": 1, "out_subblock_w": 1, "out_block_h": 2, "out_block_w": 1}
    config = ttnn.MatmulMultiCoreReuseMultiCast1DProgramConfig(
        compute_with_storage_grid_size=(2, 1), per_core_M=4, per_core_N=1, fuse_batch=True, mcast_in0=False, **blocks
    )
    ttnn.matmul(x, weights, program_config=config)
    recording, (launch,) = session.recording, session.recording.ops[-1].launches
    assert recording.findings == []
    evidence, actions = Evidence(recording, launch, recording.buffers), launch.events.actions
    reads = np.flatnonzero(actions["act"] == Act.READ)
    for buffer in (snapshot.buffer for snapshot in recording.ops[-1].inputs):
        inside = [row for row in reads if buffer.page_at(int(actions["source"][row]))]
        assert not are_unused(evidence, np.array(inside[:1]))
    monkeypatch.setattr(races, "are_unused", lambda *_: False)
    assert checked_again(recording, launch) == [("race", "warning")]


def test_a_read_that_is_used_races_in_a_library_too(run_kernels, session):
    x, shift_in_place = whole_numbers(128, 32), (1, 0)
    run_kernels([x], x, {0: 65, 1: 1}, ("faults.cpp", None, "fill.cpp"), shift_in_place, cores=4, semaphores=[0, 0])
    (launch,) = next(op for op in session.recording.ops if op.name == "generic_op").launches
    for thread in launch.events.threads:
        thread.held_to_harm = True
    assert checked_again(session.recording, launch) == [("race", "warning")]


@pytest.mark.parametrize("chip", ["wormhole", "blackhole"])
def test_extremes_of_integers(run, chip):
    """uint32 goes through the matrix unit, which takes it for floats. A card gives 0 and a huge number (#19224)."""
    script = """
    x = torch.arange(7, 107, dtype=torch.int32).reshape(10, 10)
    for dtype in (ttnn.int32, ttnn.uint32):
        y = ttnn.from_torch(x, dtype=dtype, layout=ttnn.TILE_LAYOUT, device=device)
        print(ttnn.to_torch(ttnn.max(y)).item(), ttnn.to_torch(ttnn.min(y)).item())
    """
    ran = run(script, "--chip", chip)
    assert ran.out.split() == ["106", "7", "0", str(1 << 31)] and "invalid-program" not in ran.kinds
    assert all(finding["op"] > 4 for finding in ran.report["findings"])


def test_a_chain_follows_the_matrix_units_broadcast_of_a_row(ttnn, put, session):
    bias = 100 + torch.arange(32.0)[None]
    ttnn.bcast(put(torch.ones(1, 1, 32, 32)), put(bias[None, None]), ttnn.BcastOpMath.ADD, ttnn.BcastOpDim.H)
    op = session.recording.ops[-1]
    origin = why_output(Replay(session.recording), op, op.outputs[0], (0, 0, 19, 21))[-1]
    assert (origin.op, origin.place.index, origin.value) == (1, (0, 0, 0, 21), 121)


def test_a_receiver_that_clears_its_semaphore_first_is_not_too_late(ttnn, put, session):
    values, grid = torch.randn(1, 1, 32, 64), ttnn.CoreGrid(y=1, x=2)
    x = put(values, memory_config=ttnn.create_sharded_memory_config((32, 64), grid, ttnn.ShardStrategy.WIDTH))
    config = ttnn.LayerNormShardedMultiCoreProgramConfig(
        compute_with_storage_grid_size=(2, 1), subblock_w=1, block_h=1, block_w=1, inplace=False
    )
    stats = ttnn.rms_norm_pre_all_gather(x, program_config=config)
    normed = ttnn.rms_norm_post_all_gather(x, stats, weight=put(torch.ones(1, 1, 1, 64)), program_config=config)
    assert torch.allclose(ttnn.to_torch(normed).float(), torch.nn.functional.rms_norm(values, (64,)), atol=0.1)
    assert session.recording.errors == []


def test_the_race_in_group_norm_can_hang_it(run):
    script = """
        from engine.runtime.session import current
        mask = ttnn.to_device(ttnn.create_group_norm_input_mask(32, 1, 1, ttnn.bfloat16), device)
        x = ttnn.from_torch(torch.randn(1, 1, 64, 32).bfloat16(), device=device, layout=ttnn.TILE_LAYOUT)
        grid = ttnn.CoreGrid(y=2, x=1)
        for current().schedule in (None, *range(1000)):
            ttnn.group_norm(x, num_groups=1, core_grid=grid, inplace=False, num_out_blocks=1, input_mask=mask)
    """
    ran = run(script)
    race, hang = ran.report["findings"]
    assert (race["kind"], hang["kind"], ran.report["ops"][race["op"]]["verdict"]) == ("race", "deadlock", "agrees")
    assert "4 B of semaphore 0 (core (0,1)" in race["message"] and hang["core"] == [0, 1]
    assert "for semaphore 0 to equal 1; it holds 0" in hang["message"]
