"""Cards, their dispatch, and what people keep in their shells, on the installed ttnn."""

import textwrap
from pathlib import Path

import pytest
import torch
from cpp_kernels import KERNELS
from programs import launch
from queue_cases import QueueCases, TraceCases, found

from engine.hardware.cards import CARDS, ETHERNET
from engine.hosts.installed.boot import descriptors, installation

SUPPORT = Path(__file__).parents[1] / "support"
PRODUCTS = {"n150": "nebula_x1", "n300": "nebula_x2", "t3000": "nebula_x2"}
TILE = (torch.arange(32.0)[:, None] + torch.arange(32.0) / 2).bfloat16()


class TestOnTheInstalledTtnn(TraceCases, QueueCases):
    @pytest.fixture
    def open_device(self, ttnn, session):
        opened = []
        yield lambda **options: opened.append(ttnn.open_device(device_id=0, **options)) or opened[0]
        ttnn.close_device(opened[0])


@pytest.mark.parametrize("name", CARDS)
def test_each_grid_is_that_of_the_vendors_descriptors(name):
    card, found_ttnn = CARDS[name], installation.find()
    family = found_ttnn.root / "tt_metal/core_descriptors" / found_ttnn.soc_descriptor(card.family).stem
    for dispatch, grid in card.grids.items():
        file = Path(f"{family}{'_eth_dispatch' * (dispatch == ETHERNET)}.yaml")
        axes = descriptors.load(file)[PRODUCTS.get(name, "2xharvested")]
        entry = axes[next(iter(axes)) if dispatch == ETHERNET else dispatch][1]
        assert grid == tuple(last + 1 for last in entry["compute_with_storage_grid_range"]["end"])


@pytest.mark.parametrize(
    "options, dispatches, grids",
    [
        ("", "default col default", "8x8/12 7x9/12 8x8/12"),
        ("--card n300", "col default eth", "7x8/12 8x7/12 8x8/12"),
        ("--card p100", "default", "11x10/7"),
        ("--grid 8x9", "col", "8x9/12"),
    ],
)
def test_the_card_and_the_dispatch_choose_the_grid(run, command, options, dispatches, grids):
    ran = run(SUPPORT / "card_script.py", *options.split(), "--save", "run.tsrec", "--", *dispatches.split())
    assert (ran.status, ran.out.strip(), ran.kinds) == (0, grids, [])
    assert "host value" in command("why", "run.tsrec", "--op", 1, "--at", "1700,0").out


def test_an_op_runs_on_a_sub_device(ttnn, put, device, session):
    parts = [ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(x, 0), ttnn.CoreCoord(x + 1, 1))]) for x in (0, 2)]
    manager = device.create_sub_device_manager([ttnn.SubDevice([part]) for part in parts], 0)
    device.load_sub_device_manager(manager)
    device.set_sub_device_stall_group([ttnn.SubDeviceId(1)])
    result = ttnn.neg(put(TILE), sub_core_grids=parts[1])
    ttnn.synchronize_device(device, sub_device_ids=[ttnn.SubDeviceId(1)])
    assert ttnn.to_torch(result).equal(-TILE) and found(session) == []
    with pytest.raises(RuntimeError, match="Cannot remove active"):
        device.remove_sub_device_manager(manager)
    device.clear_loaded_sub_device_manager()
    device.remove_sub_device_manager(manager)


@pytest.mark.parametrize("sent", [5, 4])
def test_pages_pass_through_a_global_cb(ttnn, put, device, session, sent):
    sender, receiver = ttnn.CoreCoord(0, 0), ttnn.CoreCoord(1, 0)
    ring = ttnn.create_global_circular_buffer(
        device, [(sender, ttnn.CoreRangeSet([ttnn.CoreRange(receiver, receiver)]))], 2 * 2048
    )
    both = ttnn.CoreRangeSet([ttnn.CoreRange(sender, receiver)])
    remote = ttnn.CBDescriptor(total_size=2 * 2048, core_ranges=both, format_descriptors=[])
    remote.remote_format_descriptors = [ttnn.CBFormatDescriptor(31, ttnn.bfloat16, 2048)]
    remote.set_global_circular_buffer(ring)

    def pass_on(values):
        cbs, kernel = {0: (ttnn.bfloat16, 1, 2048), 31: remote}, str(KERNELS / "remote_cb.cpp")
        output = put(torch.zeros_like(values))
        return launch([put(values)], output, cbs, writer=kernel, cores=2, choices=(sent, 5), ttnn=ttnn)

    values = torch.cat([TILE + page for page in range(5)])
    if sent < 5:
        with pytest.raises(RuntimeError):
            pass_on(values)
        assert found(session) == ["deadlock"]
        return
    # The second launch starts in the middle of the ring.
    assert all(ttnn.to_torch(pass_on(one)).equal(one) for one in (values, -values - 1)) and found(session) == []


def print_slices(ttnn, put):
    sources = [str(KERNELS / name) for name in ("printing.cpp", "printing_compute.cpp")]
    cbs = {0: (ttnn.bfloat16, 1, 2048)}
    launch([put(TILE)], put(TILE), cbs, *sources, cores=2, units=2, semaphores=[0], ttnn=ttnn)


def test_tile_slices_print(ttnn, put, session, capsys):
    print_slices(ttnn, put)
    own = [line for line in capsys.readouterr().out.splitlines() if line.startswith("0:1-0")]
    assert own == ["0:1-0:NC: 0 8", "0:1-0:NC: 16 24", "0:1-0:TR0: 1 1.5 2"] and found(session) == []


@pytest.mark.parametrize(
    "cores, processors, shown",
    [
        ("1,0", "", "1-0:NC 1-0:TR0"),
        ("(0,0)-(3,3)", "TR*", "0-0:TR0 1-0:TR0"),
        ("(0,0),(2,0)", "BR,NC", "0-0:NC"),
        ("all", "NC", "0-0:NC 1-0:NC"),
        ("dispatch", "", ""),
    ],
)
def test_whose_prints_are_shown(ttnn, put, capsys, monkeypatch, cores, processors, shown):
    monkeypatch.setenv("TT_METAL_DPRINT_CORES", cores)
    monkeypatch.setenv("TT_METAL_DPRINT_RISCVS", processors)
    print_slices(ttnn, put)
    assert {line.split()[0][2:-1] for line in capsys.readouterr().out.splitlines()} == set(shown.split())


@pytest.mark.parametrize("by_the_shell", [True, False])
def test_the_vendors_debugging_variables_are_harmless(run, tmp_path, by_the_shell):
    tools = ("WATCHER", "DEVICE_PROFILER", "LLK_ASSERTS", "LIGHTWEIGHT_KERNEL_ASSERTS")
    variables = {f"TT_METAL_{name}": "1" for name in tools} | {"TT_METAL_DPRINT_CORES": "1,0"}
    script = f"""
        import os, sys, torch, ttnn
        os.environ.update({ {} if by_the_shell else variables!r})
        device = ttnn.open_device(device_id=ttnn.get_num_devices() - 1)
        sys.path.insert(0, {str(SUPPORT)!r})
        from programs import launch
        x = ttnn.from_torch(torch.ones(32, 32).bfloat16(), layout=ttnn.TILE_LAYOUT, device=device)
        cbs, kernel = {{0: (ttnn.bfloat16, 1, 2048)}}, {str(KERNELS / "printing.cpp")!r}
        for _ in range(30):
            launch([x], ttnn.neg(x), cbs, kernel, cores=2, units=2, semaphores=[0], ttnn=ttnn)
    """
    (tmp_path / "script.py").write_text(textwrap.dedent(script))
    ran = run(tmp_path / "script.py", env=variables if by_the_shell else {})
    assert (ran.status, ran.kinds) == (0, []) and ran.out == "0:1-0:NC: 1 1\n" * 60
