"""Hosts in other processes. A C++ program makes the same calls of libtt_metal.so as these children do."""

import textwrap

import pytest
from cpp_kernels import KERNELS, marked

COPY = f"""
device = ttnn.open_device(device_id=0)
pages = (torch.arange(12 * 32 * 32).reshape(-1, 32) // 1024 + 0.5).bfloat16()
made = {{
    name: ttnn.from_torch(pages + 20 * number, layout=ttnn.TILE_LAYOUT, device=device)
    for number, name in enumerate(ORDER.split())
}}
scratch = ttnn.empty((32, 32), ttnn.bfloat16, ttnn.TILE_LAYOUT, device, ttnn.L1_MEMORY_CONFIG)
tensors, core = [made["source"], made["target"]], ttnn.CoreCoord(0, 0)
cores, arguments = ttnn.CoreRangeSet([ttnn.CoreRange(core, core)]), ttnn.RuntimeArgs()
arguments[0][0] = [*(tensor.buffer_address() for tensor in tensors), PAGES, scratch.buffer_address() * USES_SCRATCH]
kernel = ttnn.KernelDescriptor(
    kernel_source={str(KERNELS / "copy_pages.cpp")!r},
    core_ranges=cores,
    compile_time_args=[word for one in tensors for word in ttnn.TensorAccessorArgs(one).get_compile_time_args()],
    runtime_args=arguments,
    config=ttnn.ReaderConfigDescriptor(),
)
cb = ttnn.CBDescriptor(2048, cores, [ttnn.CBFormatDescriptor(0, ttnn.bfloat16, 2048)])
ttnn.generic_op(tensors, ttnn.ProgramDescriptor(kernels=[kernel], semaphores=[], cbs=[cb]))
"""
TRACE = """
device = ttnn.open_device(device_id=0, dispatch_core_config=ttnn.DispatchCoreConfig(axis=ttnn.DispatchCoreAxis.COL))
def filled(value, **options):
    return ttnn.from_torch(torch.full((63 * 32, 32), value).bfloat16(), layout=ttnn.TILE_LAYOUT, **options)
x = filled(1.0, device=device, memory_config=ttnn.L1_MEMORY_CONFIG)
WARM_UP(x)
trace = ttnn.begin_trace_capture(device)
y = ttnn.neg(x)
ttnn.end_trace_capture(device, trace)
for value in 2.0, 3.0:
    ttnn.copy_host_to_device_tensor(filled(value), x)
    ttnn.execute_trace(device, trace)
    print(ttnn.to_torch(y).unique().tolist())
ttnn.release_trace(device, trace)
ttnn.close_device(device)
"""


@pytest.fixture
def run_child(run, tmp_path):
    def start(text):
        (tmp_path / "child.py").write_text(f"import torch, ttnn\n{textwrap.dedent(text)}")
        (tmp_path / "parent.py").write_text(
            "import subprocess, sys; sys.exit(subprocess.call([sys.executable, 'child.py']))"
        )
        return run(tmp_path / "parent.py", "--save", "run.tsrec")

    return start


@pytest.mark.parametrize(
    "order, kind",
    [
        ("source target victim", "input-overwritten"),
        ("target source", "input-overwritten"),
        ("source target", "out-of-bounds"),
    ],
)
def test_a_page_too_many_is_found_whatever_follows_the_buffer(run_child, order, kind):
    (finding,) = run_child(f"ORDER, PAGES, USES_SCRATCH = {order!r}, 13, False\n{COPY}").report["findings"]
    assert (finding["kind"], finding["file"], finding["line"]) == (kind, *marked("copy_pages.cpp", "the write"))


def test_buffers_have_their_pages_and_formats(run_child):
    ran = run_child(f"ORDER, PAGES, USES_SCRATCH = 'source target victim', 12, False\n{COPY}")
    (output,) = ran.recording.ops[-1].outputs
    assert (ran.status, ran.kinds) == (0, []) and (output.buffer.page_count, output.buffer.page_bytes) == (12, 2048)
    assert output.spec.dtype.label == "bfloat16" and output.values()[::32, 0].tolist() == [
        n % 11 + 0.5 for n in range(12)
    ]


def test_a_page_of_l1_is_scratch_room_on_any_core(run_child):
    ran = run_child(f"ORDER, PAGES, USES_SCRATCH = 'target source', 12, True\n{COPY}")
    assert (ran.status, ran.kinds) == (0, [])


def test_a_trace_is_replayed_on_the_grid_that_the_child_chose(run_child):
    ran = run_child(f"WARM_UP = ttnn.neg\n{TRACE}")
    assert (ran.status, ran.kinds, ran.out) == (0, [], "[-2.0]\n[-3.0]\n")
    assert sum(op.name != "host write" for op in ran.recording.ops) == 3


def test_a_cold_trace_is_refused(run_child):
    ran = run_child(f"WARM_UP = id\n{TRACE}")
    (finding,) = ran.report["findings"]
    assert "Cannot load new binaries" in finding["message"] and ran.out == ""
