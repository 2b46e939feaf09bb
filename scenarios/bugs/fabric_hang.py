"""A worker that has no pages never sends its increment, and its twin on the other chip waits for it."""

from functools import partial
from pathlib import Path
from typing import Any

from scenarios.anchors import after_call, at_finding, end_of, start_of
from scenarios.lazy import torch, ttnn
from scenarios.model import TT_METAL, Scenario, Stop, Variant
from scenarios.observations import raises

KERNEL = Path(__file__).parents[1] / "kernels/exchange.cpp"
WORKERS = 2  # One for each link between the chips.


def exchange(mesh: Any, tensor: Any, always_signals: bool = True, source: Path = KERNEL) -> Any:
    """Each of two chips gets the other's tiles."""
    output = ttnn.allocate_tensor_on_device(tensor.spec, mesh)
    cores = ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(WORKERS - 1, 0))])
    arrived = ttnn.create_global_semaphore(mesh, cores, 0)
    addresses = [tensor.buffer_address(), output.buffer_address(), ttnn.get_global_semaphore_address(arrived)]
    page = ttnn.CBFormatDescriptor(buffer_index=0, data_format=ttnn.bfloat16, page_size=2048)
    places, programs = [ttnn.MeshCoordinate(0, column) for column in range(2)], ttnn.MeshProgramDescriptor()
    for here, there in (places, places[::-1]):
        cb = ttnn.CBDescriptor(total_size=2048, core_ranges=cores, format_descriptors=[page])
        program, arguments = ttnn.ProgramDescriptor(kernels=[], semaphores=[], cbs=[cb]), ttnn.RuntimeArgs()
        ends = mesh.get_fabric_node_id(here), mesh.get_fabric_node_id(there)
        for worker in range(WORKERS):
            first, end = (-(-tensor.buffer_num_pages() * n // WORKERS) for n in (worker, worker + 1))
            link = ttnn.setup_fabric_connection(*ends, worker, program, ttnn.CoreCoord(worker, 0))
            arguments[worker][0] = [*addresses, first, end - first, *link]
        program.kernels = [
            ttnn.KernelDescriptor(
                kernel_source=str(source),
                core_ranges=cores,
                compile_time_args=[int(always_signals), *ttnn.TensorAccessorArgs(tensor).get_compile_time_args()],
                runtime_args=arguments,
                config=ttnn.WriterConfigDescriptor(),
            )
        ]
        programs[ttnn.MeshCoordinateRange(here, here)] = program
    return ttnn.generic_op([tensor, output], programs)


def script(mesh: Any, always_signals: bool) -> Any:
    values = torch.tensor([3.0, 7.0]).reshape(2, 1, 1).expand(2, 32, 32).bfloat16()
    on_host = ttnn.from_torch(values, layout=ttnn.TILE_LAYOUT, mesh_mapper=ttnn.ShardTensorToMesh(mesh, dim=0))
    tensor = ttnn.to_device(on_host, mesh)
    swapped = exchange(mesh, tensor, always_signals)
    return ttnn.to_torch(swapped, mesh_composer=ttnn.ConcatMeshToTensor(mesh, dim=0)), values.flip(0)


SCENARIO = Scenario(
    id="fabric-hang",
    title="An idle worker hangs two chips",
    symptom="A swap of tiles between two chips hangs when the tensor is small, and works when it is large.",
    cause="A worker signals only behind its pages, so one that has none never signals. Its twin waits all the same.",
    fix="Send the increment whatever the count of pages.",
    link=f"{TT_METAL}/issues/55091",
    reconstruction=True,
    hosts=("installed",),
    mesh=(1, 2),
    variants={
        "bug": Variant(partial(script, always_signals=False), observe=raises("deadlock"), findings=("deadlock",)),
        "fix": Variant(partial(script, always_signals=True)),
    },
    tour=(
        Stop("Each chip has one tile for its two workers. Chip 0's holds threes.", "tiles", start_of("generic_op")),
        Stop(
            "The first worker sends the tile to the other chip, and an increment behind it.",
            "kernels",
            after_call("generic_op", "fabric_unicast_noc_unicast_atomic_inc", cb=0),
        ),
        Stop(
            "The second worker has no page, and skips the increment. It waits for its twin, which did the same.",
            "findings",
            at_finding("deadlock", tensor=("input", 0)),
        ),
        Stop(
            "With the increment always sent, both chips end, and chip 0 has chip 1's sevens.",
            "why",
            end_of("generic_op"),
            "fix",
        ),
    ),
)
