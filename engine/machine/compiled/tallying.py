"""Counts what a thread does, for the WORK table. It changes nothing that a kernel can see."""

from engine.events import work
from engine.hardware.matrix_unit import MAGNITUDE, ONE
from engine.machine.compiled.records.core import VECTOR_BYTES, Core, core_at, pipe_at, vector_at
from engine.machine.compiled.records.thread import Thread
from engine.machine.compiled.records.world import world_at
from engine.machine.compiled.rows import add_work
from engine.machine.compiled.state import bits
from engine.machine.compiled.tensix import opcodes as op
from engine.machine.compiled.tensix import requests
from engine.native.compiling import compiled, inlined
from engine.native.pointers import read32

_NEXT_VECTOR = 1  # In place of an address: the vector that the last request went on to make.
_WHILE_ZERO = 1
_LARGEST_IMMEDIATE = 2047
_PHASE_SHIFT = 4


@inlined
def forget_polling(thread: Thread) -> None:
    """How long a thread spins here says nothing of how long it would on a chip."""
    for kind in range(work.ISSUES):
        thread.tallies[kind] = 0


@inlined
def _held_banks(core: Core) -> int:
    valid = core.source_valid
    return valid[0, 0] | valid[0, 1] << 1 | valid[1, 0] << 2 | valid[1, 1] << 3


@inlined
def state_before(thread: Thread) -> int:
    """What `count_instruction` needs to know of the moment before the instruction."""
    return _held_banks(core_at(thread.core)) | (pipe_at(thread.pipe).fidelity & 3) << _PHASE_SHIFT


@inlined
def _kind_of(opcode: int, phase: int) -> int:
    if op.SFPLOAD <= opcode <= op.SFPARECIP:
        return work.VECTOR_INSTRUCTIONS
    if opcode in (op.MVMUL, op.ELWMUL, op.DOTPV, op.GAPOOL):
        return work.FIRST_PHASES + phase
    if op.MVMUL <= opcode <= op.GAPOOL:
        return work.SUMS
    if opcode == op.MOVA2D:
        return work.MOVES_FROM_A
    if opcode in (op.MOVB2D, op.MOVB2A, op.TRNSPSRCB):
        return work.MOVES_FROM_B
    if op.MOVD2A <= opcode <= op.SHIFTXB:
        return work.OTHER_MOVES
    if op.PACR <= opcode <= op.UNPACR_NOP:
        return work.PACKS if opcode == op.PACR else work.UNPACKS
    return work.STALLS if opcode == op.STALLWAIT else work.SETTINGS


@inlined
def _count_vector_instruction(thread: Thread, word: int) -> None:
    """`slow_vector` is the register that a multiply-add is still working on, negated and less one."""
    opcode, slow = word >> 24, -1 - thread.slow_vector
    multiplies = op.SFPMAD <= opcode <= op.SFPMUL
    if opcode == op.SFPSWAP:
        thread.tallies[work.VECTOR_WAITS] += 1
    elif opcode == op.SFPSTORE:
        thread.tallies[work.VECTOR_WAITS] += slow == bits(word, 23, 20)
    elif multiplies:
        thread.tallies[work.VECTOR_WAITS] += slow in (bits(word, 19, 16), bits(word, 15, 12), bits(word, 11, 8))
    elif op.SFPMULI <= opcode <= op.SFPSTOCHRND:
        thread.tallies[work.VECTOR_WAITS] += slow == (bits(word, 7, 4) if opcode <= op.SFPADDI else bits(word, 11, 8))
    thread.slow_vector = -1 - bits(word, 7, 4) if multiplies or op.SFPMULI <= opcode <= op.SFPADDI else 0


@inlined
def _note_semaphores(thread: Thread, core: Core, word: int) -> None:
    opcode = word >> 24
    for number in range(8):
        if word >> 2 + number & 1:
            held = core.semaphores[number]
            if opcode != op.SEMWAIT:
                add_work(thread, work.POST if opcode == op.SEMPOST else work.GET, number)
            elif word & _WHILE_ZERO:
                add_work(thread, work.AWAIT_POST, held - 1 << work.SEMAPHORE_BITS | number)
            else:
                room = max(core.semaphore_limits[number] - held, 1)
                add_work(thread, work.AWAIT_GET, room - 1 << work.SEMAPHORE_BITS | number)


@compiled
def count_instruction(thread: Thread, word: int, before: int) -> None:
    """One of the coprocessor's, which has just been carried out."""
    core, opcode = core_at(thread.core), word >> 24
    kind = _kind_of(opcode, before >> _PHASE_SHIFT)
    if opcode in (op.SFPPUSHC, op.SFPPOPC, op.SFPCOMPC):
        kind = work.VECTOR_CONDITIONS
    elif kind == work.VECTOR_INSTRUCTIONS:
        _count_vector_instruction(thread, word)
    thread.tallies[kind] += 1
    if op.SEMPOST <= opcode <= op.SEMWAIT:
        _note_semaphores(thread, core, word)
    now = _held_banks(core)
    for bank in range(4 if (now ^ before) & 15 else 0):
        if (now ^ before) >> bank & 1:
            add_work(thread, work.HAND_OVER if now >> bank & 1 else work.RELEASE, bank >> 1)


@inlined
def _halves_to_load(value: int) -> int:
    """Zero and one have registers, a small integer fits in the instruction, and a 16-bit number takes one load."""
    if value & MAGNITUDE == ONE or value <= _LARGEST_IMMEDIATE or value >= 0xFFFFFFFF - _LARGEST_IMMEDIATE:
        return 0
    return 1 if not value & 0x1FFF or value < 0x10000 else 2


@inlined
def _count_multiply_add(thread: Thread, first: int, second: int, third: int) -> None:
    thread.tallies[work.VECTOR_OPERATIONS] += 1
    thread.tallies[work.VECTOR_WAITS] += thread.slow_vector in (first, second, third) and thread.slow_vector > 0


@compiled
def _count_product(thread: Thread, vector: int) -> None:
    """One that is needed by itself, and so is fused into no sum."""
    product = vector_at(vector)
    if product.left:
        _count_multiply_add(thread, product.left, product.right, 0)
        thread.slow_vector = vector


@compiled
def count_request(thread: Thread, request: int, a: int, first: int, second: int, third: int) -> None:
    """One of SFPI's, as the vendor's compiler would emit it. The operands are given as vectors, and `a` as it came."""
    tallies, is_blackhole = thread.tallies, core_at(thread.core).blackhole
    if thread.slow_vector == _NEXT_VECTOR:
        thread.slow_vector = thread.vectors + thread.free_vectors[thread.free_count] * VECTOR_BYTES
    if request == requests.READ or request == requests.NARROW or (request == requests.NEGATE and is_blackhole):
        return
    if request == requests.CONSTANT:
        tallies[work.VECTOR_CONSTANTS] += _halves_to_load(a)
        thread.slow_vector = 0 if _halves_to_load(a) else thread.slow_vector
        return
    if request == requests.ASSIGN and not core_at(thread.core).flag_depth:
        return
    if request == requests.ADD or request == requests.SUBTRACT:
        product, other = (first, second) if vector_at(first).left else (second, first)
        _count_product(thread, other)
        _count_multiply_add(thread, vector_at(product).left or product, vector_at(product).right, other)
        thread.slow_vector = _NEXT_VECTOR
        return
    for operand in (first, second, third):
        _count_product(thread, operand)
    if request == requests.MAD or request == requests.ROUNDED_PRODUCT:
        _count_multiply_add(thread, first, second, third)
        thread.slow_vector = _NEXT_VECTOR
    elif request == requests.ASSIGN:
        tallies[work.VECTOR_CONDITIONS] += 1
    elif request not in (requests.MULTIPLY, requests.ROUND, requests.WRITE):
        tallies[work.VECTOR_WAITS] += thread.slow_vector in (first, second, third)
        tallies[work.VECTOR_WAITS] += request == requests.LANEWISE and a >> 24 == op.SFPSWAP
        tallies[work.VECTOR_OPERATIONS] += 1
        # To compare with anything but zero takes a subtraction first.
        if request == requests.COMPARE and read32(second) and read32(third):
            tallies[work.VECTOR_CONDITIONS] += 2
        thread.slow_vector = 0


@compiled
def note_zone(thread: Thread, begins: int, name: int, size: int) -> None:
    """`name` is an offset in the processor's own memory, which has eight bytes for a word and its tag."""
    if world_at(thread.world).timed:
        letters = 0
        for position in range(size):
            offset = name + position
            letters |= (read32(thread.local + 2 * (offset & ~3)) >> 8 * (offset & 3) & 255) << 8 * (position & 3)
            if position & 3 == 3 or position == size - 1:
                add_work(thread, work.ZONE_LETTERS, letters)
                letters = 0
        add_work(thread, work.BEGIN_ZONE if begins else work.END_ZONE, 0)
