"""Calls that write CBs from the compute kernel: packs, and the blocks that tilize and untilize."""

import numpy as np

from engine.effects.effect import Region
from engine.effects.operands import Operand
from engine.effects.packing import Pack
from engine.events.states import (
    DST,
    FACE_STRIDE,
    L1_ACCUMULATION,
    OPERATION,
    PACK,
    REDUCE_MASK,
    SRC_A,
    TILIZE,
    UNTILIZE,
)
from engine.hardware.formats import DataType
from engine.hardware.tiles import TILE
from engine.machine.python import accesses
from engine.machine.python.calls.buffers import PACK_CURSOR
from engine.machine.python.calls.configuration import configured_format, current_operation, operation, stale, unpacked
from engine.machine.python.calls.dst import Slots, misuse
from engine.machine.python.processor import Processor
from engine.machine.python.table import CB, ONLY_COMPUTE, OptionalCB, Slot, Word, call

_FACES = 4
# An undefined CB has the format Invalid, whose low bits the packer takes for a 2-bit block float's.
_INVALID_FACE_BYTES = 16


def _face_bytes(dtype: DataType) -> int:
    return (dtype.tile_bytes - dtype.header_bytes) // _FACES


def _pack(
    processor: Processor,
    source: tuple[Operand, Region],
    count: int,
    cb: int,
    offsets: Word,
    size: int,
    arrangement: str | None,
) -> None:
    """Write `count` tiles, in items of `size` bytes at `offsets` after the CB's write pointer."""
    cores, dtype = processor.cores, processor.cores[PACK] or processor.cores.cbs[cb].dtype
    if cores[UNTILIZE] and arrangement != "untilize":
        what = "The packer is still in untilize mode, set by {setter}, so this tile is scrambled."
        stale(processor, UNTILIZE, what, "Call pack_untilize_uninit when the untilizing is done.")
        arrangement = None if arrangement else "untilize"
    if cores[REDUCE_MASK] and current_operation(processor)[0] != "reduce":
        what = "The packer still has the reduce mask of {setter}, so all but 64 values of this tile become zero."
        stale(processor, REDUCE_MASK, what, "Call reduce_uninit() when the reduction is done.")
    if (
        cores[FACE_STRIDE]
        and arrangement != "untilize"
        and not dtype.is_block
        and size == dtype.tile_bytes
        and cores[FACE_STRIDE] != size // _FACES
    ):
        stride, size = cores[FACE_STRIDE], size // _FACES
        what = (
            f"The packers put faces {stride} B apart instead of {size} B, as {{setter}} set them from another CB's "
            f"format. The faces overlap, and only {min(3 * stride + size, 4 * size)} B of each tile are written."
        )
        stale(processor, FACE_STRIDE, what, "Pass the output CB to pack_untilize_uninit.", cb)
        offsets = (np.atleast_2d(offsets)[:, :, None] + np.arange(_FACES) * stride).reshape(-1, count * _FACES)
    target = cores.region(processor.write_pointers[cb] + offsets, size)
    accesses.note_tiles(processor, cores.cbs[cb], target, dtype, writes=True)
    processor.execution.packed_formats.add(dtype)
    adds = bool(cores[L1_ACCUMULATION])
    rule = Pack(source[0], dtype, count, size, arrangement, cores[REDUCE_MASK], processor.config.precise_pack, adds)
    processor.perform(rule, target, source[1], *([target] if adds else []))


@call(ONLY_COMPUTE)
def pack_tile(processor: Processor, dst: Slot, out: CB, index: Word = 0, out_of_order_output: bool = False) -> None:
    """Write DST to the next page after the write pointer, or with out_of_order_output to page `index`."""
    region, held = Slots(processor, dst, packing=True).read()
    count, size = region.addresses.shape[1], configured_format(processor, PACK, out).tile_bytes
    if not out_of_order_output:
        cursor = processor.notes.get((PACK_CURSOR, out), 0)
        processor.notes[PACK_CURSOR, out] = cursor + count
        index = cursor + np.arange(count)
    _pack(processor, (Operand(held), region), count, out, index * processor.cores.cbs[out].page_size, size, None)


@call(ONLY_COMPUTE)
def pack_reconfig_l1_acc(processor: Processor, enabled: int) -> None:
    """While it is on, packs add to what L1 holds."""
    processor.cores[L1_ACCUMULATION] = bool(enabled) or None


def _check_dst_is_free(processor: Processor) -> None:
    if processor.cores[DST].sections:
        advice = "It acquires and releases DST itself: call it outside tile_regs_acquire and tile_regs_release."
        misuse(processor, f"{processor.call_name} is called while DST is held.", advice)


def _require_rows(processor: Processor, dtype: DataType) -> None:
    if dtype.is_block:
        processor.halt("invalid-program", f"{processor.call_name} cannot keep rows in {dtype.label}.", "Use bfloat16.")


@call(ONLY_COMPUTE)
def tilize_init(processor: Processor, a: CB, tiles: int, out: CB) -> None:
    """Put the unpacker in tilize mode."""
    processor.cores[OPERATION] = ("tilize", tiles)
    processor.cores[TILIZE] = True


@call(ONLY_COMPUTE)
def tilize_uninit(processor: Processor, a: CB, out: OptionalCB = None) -> None:
    """Leave tilize mode."""
    processor.cores[TILIZE] = None


@call(ONLY_COMPUTE)
def tilize_block(
    processor: Processor, a: CB, tiles: int, out: CB, input_tile_index: int = 0, output_tile_index: int = 0
) -> None:
    """32 rows of 32·tiles elements → tiles. The indices skip whole blocks of the input, and tiles of the output."""
    operation(processor, ("tilize", tiles), "tilize_init")
    if input_tile_index % tiles:
        raise ValueError(f"input_tile_index {input_tile_index} is not a multiple of the block's {tiles} tiles")
    source = unpacked(processor, SRC_A, a, 0, to_dst=True, count=tiles, skipped=input_tile_index)
    _check_dst_is_free(processor)
    _require_rows(processor, source[0].dtype)
    size, start = (
        configured_format(processor, PACK, out).tile_bytes,
        output_tile_index * processor.cores.cbs[out].page_size,
    )
    _pack(processor, source, tiles, out, start + np.arange(tiles) * size, size, "tilize")


def _pack_rows(processor: Processor, source: tuple[Operand, Region], out: int, full: int, first_tile: int) -> None:
    """Tiles → 32 rows with a pitch of `full` tiles, starting at a tile of that wider block."""
    dtype, tiles = configured_format(processor, PACK, out), source[1].addresses.shape[1]
    _require_rows(processor, dtype)
    row_bytes, (strip, column) = TILE * dtype.itemsize, divmod(first_tile, full)
    offsets = ((strip * TILE + np.arange(1 if tiles == full else TILE)) * full + column) * row_bytes
    _pack(processor, source, tiles, out, offsets, tiles * row_bytes * TILE // len(offsets), "untilize")


def _untilize(processor: Processor, a: int, out: int, tiles: int, full: int, block_index: int, rows: int = 1) -> None:
    _check_dst_is_free(processor)
    for row in range(rows):
        source = unpacked(processor, SRC_A, a, (row * tiles + np.arange(tiles))[None], to_dst=True)
        _pack_rows(processor, source, out, full, row * full + block_index * tiles)


@call(ONLY_COMPUTE)
def pack_untilize_dest_init(processor: Processor, out: CB, block_ct_dim: int = 8, full_ct_dim: int = 0) -> None:
    """Put the packer in untilize mode, for tiles that are already in DST."""
    processor.cores[UNTILIZE] = (block_ct_dim, full_ct_dim or block_ct_dim)
    processor.cores[FACE_STRIDE] = None


@call(ONLY_COMPUTE)
def pack_untilize_dest(
    processor: Processor, out: CB, block_rt_dim: int = 1, block_c_index: int = 0, tile_dst_rt_offset: int = 0
) -> None:
    """DST tiles, from the slot tile_dst_rt_offset → block_rt_dim strips of 32 rows."""
    if block_rt_dim < 1:
        raise ValueError("its second argument is a count of tile rows, and the block's index is the third")
    if not processor.cores[UNTILIZE]:
        stale(processor, UNTILIZE, "The packer is not in untilize mode.", "Call pack_untilize_dest_init first.")
    tiles, full = processor.cores[UNTILIZE] or (1, 1)
    for row in range(block_rt_dim):
        region, held = Slots(processor, tile_dst_rt_offset + row * tiles + np.arange(tiles), packing=True).read()
        _pack_rows(processor, (Operand(held), region), out, full, row * full + block_c_index * tiles)


@call(ONLY_COMPUTE)
def pack_untilize_init(processor: Processor, a: CB, out: CB, block_ct_dim: int = 8, full_ct_dim: int = 0) -> None:
    """Put the packer in untilize mode, for blocks of block_ct_dim tiles in rows of full_ct_dim tiles."""
    processor.cores[OPERATION] = ("pack-untilize",)
    pack_untilize_dest_init(processor, out, block_ct_dim, full_ct_dim)


@call(ONLY_COMPUTE)
def pack_untilize_block(
    processor: Processor, a: CB, rows: int, out: CB, block_index: int = 0, block_ct_dim: int = 0, full_ct_dim: int = 0
) -> None:
    """Tiles → 32 rows. The sizes default to those of the init."""
    operation(processor, ("pack-untilize",), "pack_untilize_init")
    set_tiles, set_full = processor.cores[UNTILIZE] or (8, 8)
    tiles = block_ct_dim or set_tiles
    if tiles > processor.config.dst_capacity:
        what = f"pack_untilize_block holds {tiles} tiles in DST, whose section takes {processor.config.dst_capacity}."
        misuse(processor, what, "Use a smaller block_ct_dim that divides full_ct_dim.")
    _untilize(processor, a, out, tiles, full_ct_dim or (set_full if tiles == set_tiles else tiles), block_index, rows)


@call(ONLY_COMPUTE)
def pack_untilize_uninit(processor: Processor, out: int) -> None:
    """Leave untilize mode. On Wormhole, this sets where the four packers put their faces from the CB's format."""
    cores = processor.cores
    cores[UNTILIZE] = None
    if processor.execution.chip.packer_per_face:
        stride = _face_bytes(cores.cbs[out].dtype) if out in cores.cbs else _INVALID_FACE_BYTES
        cores[FACE_STRIDE] = None if cores[PACK] and stride == _face_bytes(cores[PACK]) else stride


@call(ONLY_COMPUTE)
def untilize_init(processor: Processor, a: CB) -> None:
    """Deprecated: prepare for untilize_block."""
    processor.cores[OPERATION] = ("untilize",)


@call(ONLY_COMPUTE)
def untilize_uninit(processor: Processor, a: CB) -> None:
    """Deprecated: finish untilizing."""
    processor.cores[OPERATION] = None


@call(ONLY_COMPUTE)
def untilize_block(processor: Processor, a: CB, tiles: int, out: CB) -> None:
    """Deprecated: tiles → 32 rows."""
    operation(processor, ("untilize",), "untilize_init")
    _untilize(processor, a, out, tiles, tiles, 0)
