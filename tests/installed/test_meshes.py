"""Several chips: collectives, their verdicts, the checks across chips, and the commands."""

import contextlib
import json
import subprocess
import sys
import traceback
from pathlib import Path

import pytest
import torch
from recordings import answers, digests
from tours import cell_at

from engine.explain.why import why_output
from engine.recording import archive
from engine.recording.replay import Replay
from engine.runtime.session import Session
from scenarios.catalog import all_scenarios
from scenarios.exchange import KERNEL, exchange
from scenarios.observations import Run
from views.terminal.navigation.goto import go_to
from views.terminal.navigation.scene import Scene
from views.terminal.navigation.stepping import op_start

VALUES = torch.randint(-8, 8, (2, 1, 32, 64), generator=torch.Generator().manual_seed(0)).bfloat16()
WAIT = "noc_semaphore_wait(reinterpret_cast<volatile uint32_t*>(arrived), 1);"


@contextlib.contextmanager
def on_a_mesh(ttnn, columns=2, **options):
    with Session(checked=True).active() as session:
        session.recording.ttnn, session.recording.has_unlisted_tensors = "installed", True
        ttnn.set_fabric_config(ttnn.FabricConfig.FABRIC_1D)
        mesh = ttnn.open_mesh_device(ttnn.MeshShape(1, columns), **options)
        try:
            yield mesh, session.recording
        finally:
            for one in (*mesh.get_submeshes(), mesh):
                ttnn.close_mesh_device(one)
            ttnn.set_fabric_config(ttnn.FabricConfig.DISABLED)


class Pair:
    """Two chips, of which each has one of VALUES."""

    def __init__(self, ttnn, mesh, recording):
        self.ttnn, self.mesh, self.recording = ttnn, mesh, recording
        self.tensor = ttnn.to_device(self.on_host(VALUES), mesh)

    def on_host(self, values):
        mapper = self.ttnn.ShardTensorToMesh(self.mesh, dim=0)
        return self.ttnn.from_torch(values, layout=self.ttnn.TILE_LAYOUT, mesh_mapper=mapper)

    def read(self, tensor):
        return self.ttnn.to_torch(tensor, mesh_composer=self.ttnn.ConcatMeshToTensor(self.mesh, dim=0))


@pytest.fixture
def pair(ttnn):
    with on_a_mesh(ttnn, trace_region_size=1 << 20) as opened:
        yield Pair(ttnn, *opened)


@pytest.fixture
def edited(pair, tmp_path):
    """Swaps the chips' tiles, with a kernel that has had one change."""

    def swap(old, new):
        assert old in KERNEL.read_text()
        (source := tmp_path / "exchange.cpp").write_text(KERNEL.read_text().replace(old, new))
        with contextlib.suppress(RuntimeError):
            return exchange(pair.mesh, pair.tensor, source=source)

    return swap


@pytest.mark.parametrize(
    "name, expected",
    [
        ("all_gather", torch.cat(list(VALUES), 2).expand(2, 1, 32, 128)),
        ("reduce_scatter", torch.stack(VALUES.sum(0).chunk(2, 2))),
        ("mesh_partition", torch.stack([VALUES[0, ..., :32], VALUES[1, ..., 32:]])),
    ],
)
def test_a_collective_is_exact_and_is_judged_on_each_chip(ttnn, pair, name, expected):
    result = getattr(ttnn, name)(pair.tensor, dim=3)
    op = pair.recording.ops[-1]
    assert torch.equal(pair.read(result), expected) and not pair.recording.findings
    assert [(part.place, part.verdict) for part in op.parts] == [((0, 0), "agrees"), ((0, 1), "agrees")]
    assert torch.equal(torch.tensor(op.on_chip(1).outputs[0].values().astype("f")), expected[1:].float())


def test_a_wrong_result_names_its_chip(ttnn, pair):
    values = torch.stack([torch.zeros(1, 32, 64), torch.full((1, 32, 64), -torch.inf)])
    ttnn.tril(ttnn.to_device(pair.on_host(values), pair.mesh))
    (finding,) = pair.recording.findings
    assert (finding.kind, finding.chip) == ("golden-mismatch", 1) and "wrong on chip 1." in finding.what
    assert [part.verdict for part in pair.recording.ops[-1].parts] == ["agrees", "differs"]


def test_a_chain_crosses_chips_in_a_saved_recording(ttnn, pair, tmp_path):
    ttnn.all_gather(pair.tensor, dim=3)
    archive.save(pair.recording, tmp_path / "run.tsrec")
    recording = archive.load(tmp_path / "run.tsrec")
    for chip, column, owner in ((0, 70, 1), (1, 70, 1), (1, 3, 0)):
        op = recording.ops[-1].on_chip(chip)
        hops = why_output(Replay(recording), op, op.outputs[0], (0, 0, 5, column))
        assert hops[-1].value == VALUES[owner, 0, 5, column % 64]
        assert [hop.core.chip for hop in hops if hop.core][-1] == owner


def test_a_saved_recording_gives_every_answer_of_the_live_one(ttnn, pair, edited, tmp_path):
    ttnn.softmax(ttnn.reduce_scatter(pair.tensor, dim=3), -1)
    ttnn.tril(ttnn.to_device(pair.on_host(torch.full((2, 1, 32, 64), -torch.inf)), pair.mesh))
    edited("ALWAYS_SIGNALS) {", "ALWAYS_SIGNALS) if (first) {")
    live = pair.recording
    assert [finding.kind for finding in live.findings] == ["golden-mismatch", "deadlock"]
    archive.save(live, tmp_path / "run.tsrec", is_private=True)
    opened = archive.load(tmp_path / "run.tsrec")
    assert digests(opened) == digests(live) and answers(opened) == answers(live)


def test_an_error_costs_the_earlier_ops_nothing(run):
    script = """
        ttnn.close_device(device)
        mesh = ttnn.open_mesh_device(ttnn.MeshShape(1, 2))
        values = torch.full((2, 1, 32, 64), -torch.inf)
        on_host = ttnn.from_torch(values, layout=ttnn.TILE_LAYOUT, mesh_mapper=ttnn.ShardTensorToMesh(mesh, dim=0))
        ttnn.tril(ttnn.to_device(on_host, mesh))
    """
    parts = run(script, "--save", "run.tsrec").recording.ops[-1].parts
    assert [(part.inputs[0].values().max(), part.golden.wrong.any()) for part in parts] == [(-torch.inf, True)] * 2


def test_the_tui_goes_to_a_chip_and_shows_its_own_tensor(ttnn, pair):
    ttnn.neg(pair.tensor)
    scene = go_to(op_start(Scene.of(pair.recording), pair.recording.ops[-1].index), "chip 1", True)
    assert scene.core.chip == 1 and (scene.tensor.snapshot.values() == VALUES[1:].float().numpy()).all()


@pytest.mark.parametrize("slots, kinds", [(2, []), (100, ["out-of-bounds"])])
def test_a_mux_must_keep_clear_of_tensors(ttnn, pair, slots, kinds):
    ones = ttnn.from_torch(torch.ones(64 * 32, 560 * 32).bfloat16(), layout=ttnn.TILE_LAYOUT)
    held = ttnn.to_device(ones, pair.mesh, memory_config=ttnn.L1_MEMORY_CONFIG)
    ttnn.reduce_scatter(pair.tensor, dim=3, num_workers_per_link=2, num_buffers_per_channel=slots)
    held.deallocate()
    assert [one.kind for one in pair.recording.findings if "its slots" in one.what] == kinds
    assert bool(pair.recording.findings) == bool(kinds)


def test_ring_attention_resets_its_semaphores_and_does_not_hang(ttnn, pair):
    mesh, core = pair.mesh, ttnn.CoreCoord
    cores = ttnn.CoreRangeSet([ttnn.CoreRange(core(0, 0), core(7, 7))])
    room = ttnn.to_device(pair.on_host(torch.zeros(2, 1, 64, 64).bfloat16()), mesh)
    ttnn.transformer.ring_mla(
        *(pair.tensor, pair.tensor),
        **{"persistent_output_buffer_kv": room, "head_dim_v": 32, "logical_n": 64, "dim": 2, "scale": 1 / 256},
        **{"num_links": 1, "cluster_axis": 1, "mesh_device": mesh, "topology": ttnn.Topology.Linear},
        program_config=ttnn.SDPAProgramConfig(compute_with_storage_grid_size=(2, 1), q_chunk_size=32, k_chunk_size=32),
        multi_device_global_semaphore=[ttnn.create_global_semaphore(mesh, cores, 0) for _ in range(2)],
        ccl_core_grid_offset=core(0, 4),
    )
    assert pair.recording.ops[-1].verdict == "agrees" and not pair.recording.findings


def test_a_trace_holds_a_collective(ttnn, pair):
    ttnn.all_gather(pair.tensor, dim=3)
    trace = ttnn.begin_trace_capture(pair.mesh)
    result = ttnn.all_gather(pair.tensor, dim=3)
    ttnn.end_trace_capture(pair.mesh, trace)
    for values in (-VALUES, 2 * VALUES):
        ttnn.copy_host_to_device_tensor(pair.on_host(values), pair.tensor)
        ttnn.execute_trace(pair.mesh, trace)
        assert torch.equal(pair.read(result)[1], torch.cat(list(values), 2))
    ttnn.release_trace(pair.mesh, trace)
    assert not pair.recording.findings


@pytest.mark.parametrize("is_sent", [True, False])
def test_a_socket_joins_ops_on_two_submeshes(ttnn, is_sent):
    with on_a_mesh(ttnn) as (mesh, recording):
        halves = mesh.create_submeshes(ttnn.MeshShape(1, 1))
        end = ttnn.MeshCoreCoord(ttnn.MeshCoordinate(0, 0), ttnn.CoreCoord(0, 0))
        memory = ttnn.SocketMemoryConfig(ttnn.BufferType.L1, 8192)
        out, into = ttnn.create_socket_pair(*halves, ttnn.SocketConfig([ttnn.SocketConnection(end, end)], memory))
        sent, taken = (ttnn.from_torch(VALUES[n], device=half) for n, half in enumerate(halves))
        ttnn.experimental.recv_async(taken, into)
        if is_sent:
            ttnn.experimental.send_async(sent, out)
        with contextlib.nullcontext() if is_sent else pytest.raises(RuntimeError, match="deadlock"):
            assert torch.equal(ttnn.to_torch(taken), VALUES[0])
    assert [finding.kind for finding in recording.findings] == ["deadlock"] * (not is_sent)


def test_a_right_fabric_kernel_gets_no_finding(ttnn, pair):
    assert torch.equal(pair.read(ttnn.neg(exchange(pair.mesh, pair.tensor))), -VALUES.flip(0))
    assert not pair.recording.findings


def test_a_packet_that_nobody_waits_for_is_a_race(ttnn, pair, edited):
    ttnn.neg(edited(WAIT, ""))
    (finding,) = pair.recording.findings
    assert (finding.kind, finding.severity) == ("race", "error") and "waits for that packet" in finding.what


@pytest.mark.parametrize(
    "old, new, kind, words",
    [
        ("ONE_HOP = 1", "ONE_HOP = 2", "out-of-bounds", "no link leads that way"),
        ("my_y[0], arrived, 0)", "my_y[0], arrived + 16, 0)", "deadlock", "Nobody waits at"),
        ("link.open();", "link.open(); *reinterpret_cast<volatile uint32_t*>(arrived) = 0;", "race", "chip 1"),
    ],
)
def test_a_fault_in_a_fabric_kernel_is_found_in_it(pair, edited, old, new, kind, words):
    edited(old, new)
    assert any(
        one.kind == kind and words in one.message and one.file.endswith("exchange.cpp")
        for one in pair.recording.findings
    ), pair.recording.findings


@pytest.mark.parametrize("id, cells", [("fabric-hang", [3, 3, 3, 7]), ("gather-race", [3, None, -3, -7])])
def test_a_scenario_keeps_to_its_story_and_its_tour(ttnn, id, cells):
    scenario, runs = all_scenarios()[id], {}
    for name, variant in scenario.variants.items():
        with on_a_mesh(ttnn) as (mesh, recording):
            try:
                runs[name] = Run(recording, variant.script(mesh))
            except RuntimeError:
                runs[name], recording.failure = Run(recording), traceback.format_exc()
        text, as_told = variant.judge(runs[name])
        assert as_told and bool(recording.findings) == (name == "bug"), text
    for stop, value in zip(scenario.tour, cells, strict=True):
        recording = runs[stop.variant].recording
        assert value in (None, cell_at(recording, stop.find(recording))[0]), stop.text


def test_eight_chips_each_get_a_shard_and_then_one_is_opened_again(ttnn):
    values = torch.arange(8.0).reshape(8, 1, 1).expand(8, 32, 32).bfloat16()
    with on_a_mesh(ttnn, 8) as (mesh, recording):
        mapper = ttnn.ShardTensorToMesh(mesh, dim=0)
        ttnn.neg(ttnn.to_device(ttnn.from_torch(values, layout=ttnn.TILE_LAYOUT, mesh_mapper=mapper), mesh))
        assert ttnn.cluster.get_cluster_type() == ttnn.cluster.ClusterType.T3K
    parts = recording.ops[-1].parts
    assert [(part.outputs[0].values()[0, 0, 0], part.verdict) for part in parts] == [(-n, "agrees") for n in range(8)]
    with Session().active() as session:
        ttnn.close_device(ttnn.open_device(device_id=0))
    assert session.chip.count == 1


def test_what_is_not_modelled_is_refused_by_name(ttnn, session):
    with pytest.raises(NotImplementedError, match="more than 8 Wormhole chips"):
        ttnn.open_mesh_device(ttnn.MeshShape(4, 8))
    with pytest.raises(NotImplementedError, match="D2HSocket"):
        ttnn.D2HSocket(None, None, 4096)
    with pytest.raises(NotImplementedError, match="FabricTensixConfig.MUX"):
        ttnn.set_fabric_config(ttnn.FabricConfig.FABRIC_1D, fabric_tensix_config=ttnn.FabricTensixConfig.MUX)


SUITE = """
import pytest, torch, ttnn
from engine.compare import expect
x, w = torch.randn(1, 1, 32, 64), torch.randn(1, 1, 64, 64)
PARAMETERS = {"fabric_config": ttnn.FabricConfig.FABRIC_1D, "device_id": 0}

@pytest.mark.parametrize("mesh_device", [(1, 2)], indirect=True)
@pytest.mark.parametrize("device_params", [PARAMETERS], indirect=True)
@pytest.mark.parametrize("fault", ["none", "unreduced", "misordered"])
def test_row_parallel(mesh_device, fault):
    def put(values, dim):
        mapper = ttnn.ShardTensorToMesh(mesh_device, dim)
        on_host = ttnn.from_torch(values, ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, mesh_mapper=mapper)
        return ttnn.to_device(on_host, mesh_device)

    expected = (x @ w).relu()
    product = ttnn.matmul(put(x, 3), put(w.roll(32, 2) if fault == "misordered" else w, 2))
    whole = ttnn.mesh_partition(product, dim=3) if fault == "unreduced" else ttnn.reduce_scatter(product, dim=3)
    result = ttnn.relu(whole)
    ttnn.to_torch(result, mesh_composer=ttnn.ConcatMeshToTensor(mesh_device, dim=3))
    if fault == "none":
        assert expect(result, expected)

@pytest.mark.parametrize("mesh_device", [2], indirect=True)
def test_terms_that_are_far_from_their_sum(mesh_device):
    def put(values, dim):
        mapper = ttnn.ShardTensorToMesh(mesh_device, dim)
        on_host = ttnn.from_torch(values, ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, mesh_mapper=mapper)
        return ttnn.to_device(on_host, mesh_device)

    rows, weight = x[..., :32].repeat(1, 1, 1, 2), torch.cat([w[:, :, :32] + w[:, :, 32:] / 2, -w[:, :, :32]], 2)
    expected = (rows @ weight).relu()
    result = ttnn.relu(ttnn.matmul(put(rows, 3), put(weight, 2)))
    got = ttnn.to_torch(result, mesh_composer=ttnn.ConcatMeshToTensor(mesh_device, dim=0))
    assert torch.allclose(got[0].float(), expected, atol=0.5)

def test_one_chip(device):
    assert device.get_num_devices() == 1

@pytest.mark.parametrize("mesh_device", [(8, 4)], indirect=True)
def test_galaxy(mesh_device):
    assert False
"""


def test_the_fixture_opens_a_mesh_and_compare_names_its_faults(tmp_path):
    (tmp_path / "test_suite.py").write_text(SUITE)
    words = [sys.executable, "-m", "pytest", "--tilescope", "--tilescope-ttnn", "installed", "--tilescope-compare"]
    said = " ".join(subprocess.run(words, cwd=tmp_path, capture_output=True, text=True).stdout.split())
    assert "3 failed, 2 passed, 1 skipped" in said, said
    assert all(f"and {name} uses each chip's" in said for name in ("mesh_partition", "relu")), said
    assert "chips hold the pieces [1, 0]" in said


def test_the_commands_answer_for_a_chip(ttnn, pair, command, tmp_path):
    ttnn.all_gather(pair.tensor, dim=3)
    archive.save(pair.recording, tmp_path / "run.tsrec")
    op = pair.recording.ops[-1].index
    ran = command("why", "run.tsrec", "--op", op, "--at", "0,0,0,0", "--on-chip", 1, "--json", "why.json")
    chips = [hop["chip"] for hop in json.loads(Path(tmp_path, "why.json").read_text())["hops"] if hop["core"]]
    assert ran.status == 0 and chips[-1] == 0
    assert command("export", "run.tsrec", "--op", op, "--view", "mesh", "-o", "mesh.svg").status == 0
    assert "packets: " in (tmp_path / "mesh.svg").read_text()
    ran = command("show", "run.tsrec", "--op", op, "--on-chip", 2)
    assert ran.status == 2 and "chip 2" in ran.err


def test_what_a_script_keeps_from_one_card_does_not_crash_it_on_the_next(run):
    script = """
        import gc
        put = lambda values, device: ttnn.from_torch(values, ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device)
        # This sum stalls, so the op runs again on a second chip.
        kept = {"sum": ttnn.matmul(put(torch.ones(64, 16384), device), put(torch.ones(16384, 64), device))}
        cores = ttnn.num_cores_to_corerangeset(1, ttnn.CoreCoord(8, 7))
        def go_on(device, tensor):
            for columns in (2, 1):
                kept[columns] = ttnn.create_global_semaphore(device, cores, 0)
                ttnn.close_mesh_device(device)
                kept["device", columns], device = device, ttnn.open_mesh_device(ttnn.MeshShape(1, columns))
            del tensor
        go_on(device, put(torch.ones(32, 32), device))
        for key in ("sum", 2, 1):
            del kept[key]
        gc.collect()
        print("alive")
    """
    ran = run(script)
    assert (ran.status, ran.out, ran.kinds) == (0, "alive\n", ["precision-loss"]), ran.err


def test_freeing_a_tensor_of_an_earlier_card_harms_nothing(run):
    script = """
        def put(value):
            on_host = ttnn.from_torch(torch.full((32, 32), value).bfloat16(), layout=ttnn.TILE_LAYOUT)
            return ttnn.to_device(on_host, device)
        for columns in (1, 2, 1, 8):
            old = [put(1.0) for _ in range(4)]
            ttnn.close_mesh_device(device)
            device = ttnn.open_mesh_device(ttnn.MeshShape(1, columns))
            new = put(2.0)
            ttnn.deallocate(old[0]), ttnn.deallocate(old[1], force=False), old[2].deallocate(True)
            later = put(3.0)
            print(ttnn.to_torch(ttnn.get_device_tensors(ttnn.add(new, later))[0]).unique().item())
        ttnn.neg(old[3])
    """
    ran = run(script)
    assert (ran.status, ran.out.split(), ran.kinds) == (1, ["5.0"] * 4, ["invalid-program"]), ran.err
    assert "neg is given a tensor of a device that has been closed" in ran.err
