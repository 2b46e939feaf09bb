"""The control state of a core: its circular buffers and its DST register file."""

from dataclasses import dataclass
from typing import NamedTuple

from engine.hardware.addresses import DST_SLOTS
from engine.hardware.formats import DataType


@dataclass(frozen=True)
class CircularBuffer:
    index: int
    name: str
    dtype: DataType
    page_size: int
    size: int
    address: int
    aliased: bool = False  # it lies over a sharded tensor
    row_width: int = 0  # elements a row, where a built-in program keeps rows in it rather than tiles
    tile: tuple[int, int] = (32, 32)  # The height and width of its tiles.
    foreign_format: str = ""  # ttnn's name for a format that DataType lacks. `dtype` then only has its width.

    @property
    def capacity(self) -> int:
        return self.size // self.page_size

    @property
    def end(self) -> int:
        return self.address + self.size

    def slot_at(self, pointer: int) -> int:
        return (pointer - self.address) // self.page_size

    def advance(self, pointer: int, pages: int, compute: bool) -> int:
        """Dataflow kernels wrap only on landing exactly on the end; compute kernels wrap at or past it."""
        pointer += pages * self.page_size
        past_end = pointer - self.address - self.size
        return pointer - self.size if past_end == 0 or (compute and past_end > 0) else pointer

    def __str__(self) -> str:
        return f"CB {self.index}"


class CBState(NamedTuple):
    write_pointer: int
    read_pointer: int
    received: int = 0
    acked: int = 0
    reserved: int = 0  # pages that the producer may write
    waited: int = 0  # pages that the consumer may read

    @property
    def filled(self) -> int:
        """As the hardware counts: popping too much underflows."""
        return (self.received - self.acked) % 65536

    def has_room(self, cb: CircularBuffer, pages: int) -> bool:
        return (cb.capacity - self.filled) % 65536 >= pages


class DstState(NamedTuple):
    sections: tuple[int, ...] = ()  # the first slot of each acquired section, oldest first
    computing: bool = False  # between acquire and commit
    packing: bool = False  # between wait and release
    formats: tuple[DataType | None, ...] = (None,) * DST_SLOTS  # None for a slot that reads as zero


DST_ORDER = "The order is tile_regs_acquire, math, tile_regs_commit, tile_regs_wait, packs, tile_regs_release."

# The keys of a core's state, beside the CB indices.
DST, SRC_A, SRC_B, PACK = "DST", "SrcA format", "SrcB format", "pack format"
OPERATION, SFPU = "operation", "SFPU operation"
TILIZE, UNTILIZE, REDUCE_MASK = "tilize mode", "untilize mode", "reduce mask"
L1_ACCUMULATION, FACE_STRIDE = "L1 accumulation", "face stride"


def past_capacity(call: str, slot: int, capacity: int, bits: int) -> tuple[str, str]:
    """What is wrong with a call's use of DST, and what to do."""
    width = "32-bit (fp32_dest_acc_en)" if bits == 32 else "16-bit"
    is_whole = capacity * bits == 16 * DST_SLOTS
    return (
        f"{call} uses DST slot {slot}, but a {width} section holds {capacity} tiles, so it lands on another tile.",
        f"Work in blocks of at most {capacity} tiles{'' if is_whole else ', or set dst_full_sync_en'}.",
    )
