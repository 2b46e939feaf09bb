"""The vectors of SFPI code, which names them by handles; see cpp/sfpi/machine.h. This is the vector unit's entry point.

The vendor's compiler fuses a product into the sum that uses it, which rounds once. So a product waits to be needed.
"""

from engine.events.tables import NONE
from engine.hardware.matrix_unit import SIGN
from engine.machine.compiled import remarks, tallying
from engine.machine.compiled.records.core import VECTOR_BYTES, Core, core_at, pipe_at, vector_at
from engine.machine.compiled.records.thread import LOCAL_BYTES, VECTOR_COUNT, Thread, thread_at
from engine.machine.compiled.records.world import world_at
from engine.machine.compiled.state import FAILED, LINKS, LOCAL_BASE, SP, TOO_MANY_LIVE_VECTORS, WORD, fail
from engine.machine.compiled.tensix import opcodes as op
from engine.machine.compiled.tensix import requests
from engine.machine.compiled.tensix.marking import order
from engine.machine.compiled.tensix.requests import refuse
from engine.machine.compiled.tensix.vector import instructions, lanes, lanewise, pressure, transfers, watch
from engine.machine.compiled.tensix.vector.fma import multiply_add
from engine.machine.compiled.tensix.vector.lanes import register, set_values, values_of
from engine.native.compiling import compiled, inlined
from engine.native.pointers import address_of, copy, fill, read8, read32, write8
from engine.native.vectors import bits_of

_HANDLE = 0x7E5AC300  # Above a vector's number. Any other word stands for vector 0, which holds zeros.
_EQUAL, _INTEGER_LESS, _FLOAT_LESS = range(3)


@inlined
def _number(handle: int) -> int:
    return handle & 255 if handle & WORD & ~255 == _HANDLE else 0


@inlined
def _vector(thread: Thread, handle: int) -> int:
    return thread.vectors + _number(handle) * VECTOR_BYTES


@compiled
def _collect(thread: Thread) -> None:
    """A vector is in use if a register or the stack holds what looks like its handle."""
    used = address_of(world_at(thread.world).scratch)
    fill(used, 0, VECTOR_COUNT)
    for register_number in range(32):
        write8(used + _number(thread.x[register_number]), 1)
    for offset in range(max((thread.x[SP] & WORD) - LOCAL_BASE, 0), LOCAL_BYTES, 4):
        write8(used + _number(read32(thread.local + 2 * offset)), 1)
    for number in range(1, VECTOR_COUNT):
        vector = vector_at(thread.vectors + number * VECTOR_BYTES)
        if read8(used + number) == 1 and vector.left:
            for factor in (vector.left, vector.right):
                place = used + (factor - thread.vectors) // VECTOR_BYTES
                write8(place, read8(place) or 2)
    for number in range(1, VECTOR_COUNT):
        if not read8(used + number):
            thread.free_vectors[thread.free_count] = number
            thread.free_count += 1


@inlined
def _worked_out(core: Core, vector: int) -> int:
    product = vector_at(vector)
    if product.left:
        multiply_add(core, vector, product.left, product.right, register(core, lanes.ZERO_REGISTER), product.negated)
        product.left = 0
    return vector


@inlined
def _add(core: Core, result: int, a: int, b: int, subtracts: int) -> None:
    """Wormhole's multiply-add cannot negate, so there a product that is subtracted is rounded first."""
    first, second = vector_at(a), vector_at(b)
    if first.left and a != b:
        multiply_add(core, result, first.left, first.right, _worked_out(core, b), first.negated | subtracts << 1)
    elif second.left and a != b and (core.blackhole or not subtracts):
        multiply_add(core, result, second.left, second.right, a, second.negated ^ subtracts)
    else:
        multiply_add(core, result, _worked_out(core, b), register(core, lanes.ONE_REGISTER), a, subtracts)


@inlined
def _compare(core: Core, how: int, a: int, b: int) -> int:
    lanes.note_condition(core, a)
    lanes.note_condition(core, b)
    x, y = values_of(a), values_of(b)
    if how == _EQUAL:
        return bits_of(x == y)
    if how == _INTEGER_LESS:
        return bits_of(x - y < 0)
    if core.blackhole:
        return bits_of(order(x) < order(y))
    # Wormhole looks at the sign of the difference, and needs none to compare with a constant zero.
    if not (vector_at(b).origins or bits_of(y != 0)):
        return bits_of(x < 0)
    difference = register(core, lanes.RESULT_REGISTER)
    multiply_add(core, difference, b, register(core, lanes.ONE_REGISTER), a, 1)
    return bits_of(values_of(difference) < 0)


@inlined
def _make(thread: Thread, core: Core, request: int, result: int, a: int, b: int, c: int) -> int:
    """`a`, `b` and `c` are as the instruction gave them."""
    first, second, made = _vector(thread, a), _vector(thread, b), vector_at(result)
    made.left = 0
    if request == requests.CONSTANT:
        lanes.set_constant(result, lanes.lanes_of(a))
    elif requests.ADD <= request <= requests.SUBTRACT:
        _add(core, result, first, second, request - requests.ADD)
    elif request == requests.LOAD:
        return transfers.load(thread, a, result, thread.vectors)
    elif request == requests.READ:
        remarks.note_vector_read(thread, a & 15)
        lanes.copy_vector(result, register(core, a & 15))
    elif request == requests.NEGATE:
        copy(result, first if core.blackhole else _worked_out(core, first), VECTOR_BYTES)
        made.last_used = NONE
        set_values(result, values_of(result) ^ SIGN)
        made.negated ^= 1
    elif request == requests.LANEWISE:
        if not lanewise.compute(core, result, a, _worked_out(core, second), _worked_out(core, _vector(thread, c))):
            return refuse(thread, a, requests.MODE)
    else:
        first, second = _worked_out(core, first), _worked_out(core, second)
        if request == requests.MULTIPLY:
            made.left, made.right, made.negated = first, second, 0
        elif request == requests.ROUNDED_PRODUCT:
            multiply_add(core, result, first, second, register(core, lanes.ZERO_REGISTER), 0)
        elif request == requests.MAD:
            multiply_add(core, result, first, second, _worked_out(core, _vector(thread, c)), 0)
        else:
            lanes.choose(core, result, first, second)
    return 0


@compiled
def _operands_fit(thread: Thread, request: int, a: int, b: int, c: int) -> bool:
    """An operand that is no handle stands for vector 0, which needs no register."""
    if request == requests.CONSTANT:
        return True
    # The vendor's compiler often finds that an assignment needs nothing of the old value.
    old = 0 if request == requests.ASSIGN else b
    fits = pressure.fits_after_use(thread, _vector(thread, a)) and pressure.fits_after_use(thread, _vector(thread, old))
    return fits and pressure.fits_after_use(thread, _vector(thread, c))


def entry(thread_address: int, first_operands: int, last_operands: int) -> int:
    """A handle, or the lanes of a comparison. If the thread must stop, its state, negated."""
    thread = thread_at(thread_address)
    world = world_at(thread.world)
    links_end = world.table_end[LINKS]
    answer = _serve(thread, first_operands, last_operands)
    if world.watched_thread == thread_address:
        watch.log(thread, first_operands, last_operands, answer, _vector(thread, answer), links_end)
    return answer


@inlined
def _serve(thread: Thread, first_operands: int, last_operands: int) -> int:
    request, a = first_operands >> 32, first_operands & WORD
    core, b, c = core_at(thread.core), last_operands >> 32 & WORD, last_operands & WORD
    if request == requests.INSTRUCTION:
        return -instructions.execute(thread, a, address_of(world_at(thread.world).scratch))
    if world_at(thread.world).timed:
        tallying.count_request(thread, request, a, _vector(thread, a), _vector(thread, b), _vector(thread, c))
    if request == requests.ASSIGN and not core.flag_depth:
        return a
    if request == requests.ROUND:
        _worked_out(core, _vector(thread, a))
        return a
    if thread.by_user and not _operands_fit(thread, request, a, b, c):
        return -fail(thread, TOO_MANY_LIVE_VECTORS, pressure.CLEARLY_TOO_MANY, lanes.WRITABLE)
    if request == requests.COMPARE:
        return _compare(core, a, _worked_out(core, _vector(thread, b)), _worked_out(core, _vector(thread, c)))
    if request == requests.NARROW:
        core.lane_flags, core.uses_flags = lanes.enabled(core) & a, 1
        return 0
    if request == requests.STORE:
        if pipe_at(thread.pipe).replay_left:
            return -refuse(thread, a, requests.RECORDING_SFPI)
        world_at(thread.world).progress += 1
        return -transfers.store(thread, a, _worked_out(core, _vector(thread, b)))
    if request == requests.WRITE:
        remarks.note_vector_written(thread, a & 15)
        lanes.copy_vector(register(core, a & 15), _worked_out(core, _vector(thread, b)))
        return 0
    if not thread.free_count:
        _collect(thread)
        if not thread.free_count:
            return -refuse(thread, op.SFPMOV << 24, requests.TOO_MANY_VECTORS)
    thread.free_count -= 1
    number = thread.free_vectors[thread.free_count]
    result = thread.vectors + number * VECTOR_BYTES
    if thread.by_user:
        is_free = request == requests.CONSTANT or request == requests.READ or request == requests.NEGATE
        pressure.note_made(thread, result, not is_free and request != requests.MULTIPLY)
    return -FAILED if _make(thread, core, request, result, a, b, c) else _HANDLE | number
