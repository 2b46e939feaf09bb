"""Launching kernels/exchange.cpp, by which each of two chips gets the other's tiles."""

from pathlib import Path
from typing import Any

from scenarios.lazy import ttnn

__tilescope_internal__ = True
KERNEL = Path(__file__).with_name("kernels") / "exchange.cpp"
_WORKERS = 2  # One for each link between the chips.
_TILE_BYTES = 2048


def exchange(mesh: Any, tensor: Any, always_signals: bool = True, source: Path = KERNEL) -> Any:
    output = ttnn.allocate_tensor_on_device(tensor.spec, mesh)
    cores = ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(_WORKERS - 1, 0))])
    arrived = ttnn.create_global_semaphore(mesh, cores, 0)
    addresses = [tensor.buffer_address(), output.buffer_address(), ttnn.get_global_semaphore_address(arrived)]
    page = ttnn.CBFormatDescriptor(buffer_index=0, data_format=ttnn.bfloat16, page_size=_TILE_BYTES)
    cb = ttnn.CBDescriptor(total_size=_TILE_BYTES, core_ranges=cores, format_descriptors=[page])
    places, programs = [ttnn.MeshCoordinate(0, column) for column in range(2)], ttnn.MeshProgramDescriptor()
    for here, there in (places, places[::-1]):
        program, arguments = ttnn.ProgramDescriptor(kernels=[], semaphores=[], cbs=[cb]), ttnn.RuntimeArgs()
        ends = mesh.get_fabric_node_id(here), mesh.get_fabric_node_id(there)
        for worker in range(_WORKERS):
            first, end = (-(-tensor.buffer_num_pages() * n // _WORKERS) for n in (worker, worker + 1))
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
