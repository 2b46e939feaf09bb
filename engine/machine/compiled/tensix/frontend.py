"""Expands a thread's macro-ops and replays, and hands each instruction to its unit until one has to wait."""

from engine.events.tables import NONE
from engine.machine.compiled import remarks, tallying
from engine.machine.compiled.records.core import MOST_EXPANDED, Pipe, core_at, pipe_at
from engine.machine.compiled.records.thread import Thread, thread_at
from engine.machine.compiled.records.world import World, world_at
from engine.machine.compiled.state import RUNNING, bits
from engine.machine.compiled.tensix import config as settings
from engine.machine.compiled.tensix import control, status
from engine.machine.compiled.tensix import opcodes as op
from engine.machine.compiled.tensix.config import choose_bank, config
from engine.machine.compiled.tensix.requests import INSTRUCTION, RESUME, TOO_LONG, refuse
from engine.native.compiling import compiled, inlined
from engine.native.pointers import address_of, call, read32

_REPLAY_LENGTH = 32


@inlined
def _queue_at(pipe: Pipe, count: int, word: int) -> int:
    """It gives the new count. A queue that grows too long is refused afterwards."""
    pipe.expanded[count & MOST_EXPANDED - 1] = word
    return count + (word >> 24 != op.NOP)


@inlined
def _queue(pipe: Pipe, word: int) -> None:
    pipe.expanded_count = _queue_at(pipe, pipe.expanded_count, word)


@inlined
def _pass_replayer(pipe: Pipe, word: int) -> None:
    if pipe.replay_left or word >> 24 == op.REPLAY:
        _record_or_replay(pipe, word)
    else:
        _queue(pipe, word)


@compiled
def _record_or_replay(pipe: Pipe, word: int) -> None:
    if pipe.replay_left:
        pipe.replay[pipe.replay_index & _REPLAY_LENGTH - 1] = word
        pipe.replay_index += 1
        pipe.replay_left -= 1
        if pipe.replay_runs:
            _queue(pipe, word)
    elif word & 1:
        pipe.replay_index, pipe.replay_left, pipe.replay_runs = bits(word, 18, 14), bits(word, 9, 4) or 64, word & 2
    else:
        count = pipe.expanded_count
        for position in range(bits(word, 9, 4) or 64):
            count = _queue_at(pipe, count, pipe.replay[bits(word, 18, 14) + position & _REPLAY_LENGTH - 1])
        pipe.expanded_count = count


@compiled
def _expand_masked_loop(pipe: Pipe, word: int) -> None:
    """Each bit of the mask chooses between the loop's body and what stands in for it."""
    mask, slots = pipe.mop_mask << 16 | word & 0xFFFF, pipe.mop
    has_second, has_four = slots[1] & 1, slots[1] & 2
    for turn in range(bits(word, 22, 16) + 1):
        skips = turn < 32 and mask >> turn & 1
        for slot in range(7, 8) if skips else range(3, 7 if has_four else 4):
            _pass_replayer(pipe, slots[slot])
        if has_second:
            _pass_replayer(pipe, slots[8 if skips else 2])


@compiled
def _expand_double_loop(pipe: Pipe) -> None:
    slots = pipe.mop
    outer, alternates = slots[0] & 127, slots[6] >> 24 != op.NOP
    inner = (slots[1] & 127) * (1 + alternates)
    for turn in range(outer):
        if slots[2] >> 24 != op.NOP:
            _pass_replayer(pipe, slots[2])
        for step in range(inner):
            last = 7 if turn == outer - 1 else 8
            _pass_replayer(pipe, slots[last if step == inner - 1 else 6 if alternates and step & 1 else 5])
        for slot in range(3, 5):
            if slots[slot] >> 24 == op.NOP:
                break
            _pass_replayer(pipe, slots[slot])


@compiled
def _remark_on(thread: Thread, word: int) -> None:
    """Which of the settings that an init leaves behind the instruction makes or uses."""
    core, opcode = core_at(thread.core), word >> 24
    if opcode == op.SFPLOADI:
        remarks.note_vector_written(thread, bits(word, 23, 20))
    elif opcode == op.SFPCONFIG and bits(word, 7, 4) >= 12:
        remarks.note_vector_written(thread, bits(word, 7, 4))
    elif opcode in (op.SFPLUT, op.SFPLUTFP32):
        for number in range(3):
            remarks.note_vector_read(thread, number)
    elif op.SFPMAD <= opcode <= op.SFPMUL:
        for lowest in range(8, 20, 4):
            if word >> lowest & 15 >= 12:
                remarks.note_vector_read(thread, word >> lowest & 15)
    elif opcode == op.UNPACR and not word >> 23 & 1 and config(core, settings.TILIZES):
        remarks.add_once(thread, remarks.TILIZES, NONE, 0, 0)
    elif opcode == op.PACR and thread.masked_sections <= thread.sections and status.packer_masks(core):
        thread.masked_sections = thread.sections + 1
        remarks.add(thread, remarks.PACKS_MASKED, NONE, thread.sections, 0)


@inlined
def _execute(world: World, thread: Thread, word: int) -> int:
    opcode = word >> 24
    if thread.by_user and op.PACR <= opcode <= op.SFPLUTFP32:
        _remark_on(thread, word)
    if op.SFPLOAD <= opcode <= op.SFPARECIP:
        return -min(call(world.vector_unit, address_of(thread), INSTRUCTION << 32 | word, 0), 0)
    if op.MOVD2A <= opcode <= op.SHIFTXB:
        return call(world.mover, address_of(thread), word, 0)
    if op.MVMUL <= opcode <= op.GAPOOL:
        return call(world.matrix_unit, address_of(thread), word, 0)
    if op.PACR <= opcode <= op.UNPACR_NOP:
        return call(world.packer if opcode == op.PACR else world.unpacker, address_of(thread), word, 0)
    state = control.execute(thread, word)
    choose_bank(core_at(thread.core), pipe_at(thread.pipe))
    return state


def entry(thread_address: int, word: int, request: int) -> int:
    """An instruction that is BLOCKED stays at the head of the queue."""
    thread = thread_at(thread_address)
    world, pipe = world_at(thread.world), pipe_at(thread.pipe)
    if request != RESUME:
        pipe.next_expanded = pipe.expanded_count = 0
        if word >> 24 == op.MOP_CFG:
            pipe.mop_mask = word & 0xFFFF
        elif word >> 24 != op.MOP:
            _pass_replayer(pipe, word)
        elif word >> 23 & 1:
            _expand_double_loop(pipe)
        else:
            _expand_masked_loop(pipe, word)
        if pipe.expanded_count >= MOST_EXPANDED:
            return refuse(thread, word, TOO_LONG)
    choose_bank(core_at(thread.core), pipe)
    position, end, state = pipe.next_expanded, pipe.expanded_count, RUNNING
    while position < end:
        word = read32(address_of(pipe.expanded) + 4 * position)
        before = tallying.state_before(thread) if world.timed else 0
        state = _execute(world, thread, word)
        if state != RUNNING:
            break
        if world.timed:
            tallying.count_instruction(thread, word, before)
        position += 1
    world.progress += position - pipe.next_expanded
    pipe.next_expanded = position
    return state
