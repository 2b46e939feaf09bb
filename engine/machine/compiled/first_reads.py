"""Keeps the bytes that a launch reads and did not itself write, which are all that it needs to be run again."""

from engine.machine.compiled.records.world import World
from engine.machine.compiled.rows import take
from engine.machine.compiled.state import FIRST_READS
from engine.native.compiling import compiled, inlined
from engine.native.pointers import copy, differ, fill, read8, read64, write8, write64

BLOCK_SHIFT = 5  # One byte for each block says whether the launch has read or written it.
_HEADER_BYTES, _MIXED = 24, 256  # An offset, a size, and the mark of all the bytes unless they have several.


@inlined
def note_written(world: World, place: int, size: int) -> None:
    first, end = (
        place - world.memory + (1 << BLOCK_SHIFT) - 1 >> BLOCK_SHIFT,
        place - world.memory + size >> BLOCK_SHIFT,
    )
    if end > first and not world.detailed:
        fill(world.known_blocks + first, world.launch_number, end - first)


@inlined
def note_read(world: World, place: int, size: int) -> None:
    if not world.detailed:
        first = world.known_blocks + (place - world.memory >> BLOCK_SHIFT)
        count = world.known_blocks + (place - world.memory + size - 1 >> BLOCK_SHIFT) - first
        if read8(first) != world.launch_number or (count and differ(first, first + 1, count)):
            _keep_unknown(world, first, first + count + 1)


@compiled
def _keep_unknown(world: World, block: int, end: int) -> None:
    while block < end:
        first = block
        while block < end and read8(block) != world.launch_number:
            write8(block, world.launch_number)
            block += 1
        if block > first:
            offset, size = first - world.known_blocks << BLOCK_SHIFT, block - first << BLOCK_SHIFT
            marks = world.memory + offset + world.marks_shift
            mark = _MIXED if differ(marks, marks + 1, size - 1) else read8(marks)
            kept = take(world, FIRST_READS, _HEADER_BYTES + size * (1 + (mark == _MIXED)))
            for position, word in enumerate((offset, size, mark)):
                write64(kept + 8 * position, word)
            copy(kept + _HEADER_BYTES, world.memory + offset, size)
            if mark == _MIXED:
                copy(kept + _HEADER_BYTES + size, marks, size)
        block += 1


@compiled
def restore(world: World, kept: int, end: int) -> None:
    while kept < end:
        place, size, mark = world.memory + read64(kept), read64(kept + 8), read64(kept + 16)
        copy(place, kept + _HEADER_BYTES, size)
        kept += _HEADER_BYTES + size
        if mark == _MIXED:
            copy(place + world.marks_shift, kept, size)
            kept += size
        else:
            fill(place + world.marks_shift, mark, size)
