"""Splitting work over cores, and putting a built-in program together."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from engine.errors import facts_of
from engine.hardware.addresses import ceil_div, round_up
from engine.hardware.cores import CoreCoord, range_set_of, shares
from engine.hardware.formats import FLOAT32, DataType
from engine.hardware.fpu import MathFidelity
from engine.hosts.builtin.device import Device
from engine.hosts.builtin.launching import launch
from engine.hosts.builtin.tensor import Tensor
from engine.program import COMPUTE, CBFormat, CBRequest, ComputeConfig, Kernel, Program, Semaphore, lay_out_cbs
from engine.runtime.session import current

# For each core, the runtime arguments that kernels.walks.my_share reads.
Work = dict[CoreCoord, list[int]]
DST_TILES = 8
_OWN_SIZES = "These CB sizes are those of tilescope's built-in kernels, and ttnn's differ."
_chosen_cores: ContextVar[Sequence[CoreCoord]] = ContextVar("chosen_cores", default=())


@contextmanager
def only_on(cores: Sequence[CoreCoord]) -> Iterator[None]:
    """Work is split over these cores alone."""
    token = _chosen_cores.set(cores)
    try:
        yield
    finally:
        _chosen_cores.reset(token)


def split(device: Device, units: int, cores: Sequence[CoreCoord] | None = None) -> Work:
    """Consecutive units for each core, as split_work_to_cores gives them."""
    cores = cores or _chosen_cores.get() or device.chip.cores_by_column
    work, first = {}, 0
    for core, count in zip(cores, shares(units, len(cores)), strict=False):
        work[core] = [first, count, 1, 1]
        first += count
    return work


def split_pages(tensor: Tensor) -> Work:
    """The pages of a tensor; where it is sharded in L1, each core takes its own shard."""
    pages, (rows, columns) = tensor.buffer.pages, tensor.spec.page_grid
    if pages.shard is None or pages.in_dram or not rows * columns or _chosen_cores.get():
        return split(tensor.home, rows * columns)
    work = {}
    for shard, node in enumerate(pages.nodes):
        top, left = (
            position * size for position, size in zip(divmod(shard, pages.shards_across), pages.shard, strict=True)
        )
        height, width = min(pages.shard[0], rows - top), min(pages.shard[1], columns - left)
        work[tensor.home.chip.core_at[node]] = [top * columns + left, height * width, width, columns]
    return work


def busiest(work: Work) -> int:
    return max((arguments[1] for arguments in work.values()), default=1)


def even_block(total: int, most: int) -> int:
    """The smallest block size that needs no more blocks than `most` does."""
    return ceil_div(total, ceil_div(total, most)) if total else 1


def room_for_cbs(device: Device) -> int:
    """The bytes from the base of L1 to its lowest tensor."""
    device.settle()
    return (device.l1.buffers[0].address if device.l1.buffers else device.chip.l1_size) - device.chip.l1_base


class Builder:
    def __init__(self, name: str, work: Work) -> None:
        self.work = work
        self.cores = range_set_of(tuple(work))
        self.precise_pack = False
        self.program = Program(name, [], [])

    def cb(
        self, index: int, name: str, dtype: DataType, pages: int, page_size: int | None = None, row_width: int = 0
    ) -> None:
        page = CBFormat(index, dtype, page_size or dtype.tile_bytes, name, row_width)
        self.program.cbs.append(CBRequest(pages * page.page_size, self.cores, [page]))

    def alias(self, index: int, name: str, tensor: Tensor) -> None:
        """A CB that lies over each core's shard."""
        buffer = tensor.buffer
        page = CBFormat(
            index, tensor.dtype, buffer.pages.pitch, name, 0 if tensor.spec.tiled else tensor.spec.page_elements
        )
        self.program.cbs.append(
            CBRequest(buffer.pages.bank_bytes(buffer.page_count), self.cores, [page], buffer.address)
        )

    def semaphore(self, id: int) -> None:
        self.program.semaphores.append(Semaphore(id, self.cores))

    def dataflow(self, role: str, function: Callable[..., None], /, **constants: Any) -> None:
        self.program.kernels.append(Kernel(function, role, self.work, constants))

    def compute(
        self,
        function: Callable[..., None],
        /,
        fp32: bool = True,
        fidelity: MathFidelity = MathFidelity.HiFi4,
        **constants: Any,
    ) -> None:
        """Call it after the CBs are made. DST holds DST_TILES either way, and float32 reaches it whole."""
        formats = (page for request in self.program.cbs for page in request.formats)
        exact = frozenset(page.index for page in formats if page.dtype is FLOAT32)
        config = ComputeConfig(fidelity, fp32_dst=fp32, full_sync=fp32, precise_pack=self.precise_pack, exact_cbs=exact)
        self.program.kernels.append(Kernel(function, COMPUTE, self.work, constants, config=config))

    def fits(self, device: Device) -> bool:
        sizes = (round_up(cb.size, device.chip.dram_alignment) for cb in self.program.cbs if cb.address is None)
        return sum(sizes) <= room_for_cbs(device)

    def require_room(self, device: Device, caveat: str = "") -> None:
        """Refuse as a launch does, if the CBs do not fit in L1. A program with no kernels can stand for ttnn's own."""
        if self.fits(device):
            return
        try:
            lay_out_cbs(self.program, current().programs + 1, device.chip, device.l1)
        except RuntimeError as error:
            if caveat:
                error.args = (f"{error} {caveat}",)
                facts_of(error).advice += f" {caveat}"
            raise

    def launch(self, inputs: Sequence[Tensor], output: Tensor, *other_outputs: Tensor) -> Tensor:
        if self.work:
            self.require_room(output.home, _OWN_SIZES)
            launch(self.program, inputs, [output, *other_outputs])
        else:
            output.storage.contents.unset = False
        return output


def require_room(
    device: Device, cores: Sequence[CoreCoord], cbs: dict[str, tuple[DataType, int]], caveat: str = ""
) -> None:
    """Refuse an op whose CBs in ttnn would not fit in L1. Each is named, with its format and its size in tiles."""
    builder = Builder("ttnn", {core: [] for core in cores})
    for index, (name, (dtype, tiles)) in enumerate(cbs.items()):
        if tiles:
            builder.cb(index, name, dtype, tiles)
    builder.require_room(device, caveat)
