"""Vector instructions as the chip encodes them, on its numbered registers."""

from engine.hardware.matrix_unit import MAGNITUDE, ONE, SIGN
from engine.machine.compiled.records.core import VECTOR_BYTES, Core, core_at, vector_at
from engine.machine.compiled.records.thread import Thread
from engine.machine.compiled.state import RUNNING, bits, signed
from engine.machine.compiled.tensix import opcodes as op
from engine.machine.compiled.tensix.marking import order
from engine.machine.compiled.tensix.requests import AT_ALL, MODE, NESTING, refuse
from engine.machine.compiled.tensix.vector import lanes, lanewise, transfers
from engine.machine.compiled.tensix.vector.fma import multiply_add
from engine.machine.compiled.tensix.vector.lanes import (
    ALL,
    WRITABLE,
    Lanes,
    lanes_of,
    marks_of,
    register,
    set_constant,
    set_flags,
    set_marks,
    set_values,
    values_of,
)
from engine.native.compiling import compiled, inlined
from engine.native.pointers import read32, read64, write64
from engine.native.vectors import bits_of, shuffler, where

FLAG_STACK_DEPTH = 16
DEFAULT_CONSTANTS = (0xBF800000, 0x3B000000, 0xBF2CC4C7, 0xBEB08FF9)  # Of registers 11 to 14.
_SWAPS_INDICES, _REVERSES_SWAPS = 4, 0x100  # The settings of a lane that are modelled.
_INPUT, _INDIRECT = 3, 7  # A table's input, and the register that names another.
_TAKES_SMALLER = (0, ALL, 0xFFFF, 0xFF00FF, 0xFF0000FF, 0xFF, 0xFF00, 0xFF0000, 0xFF000000, 0)  # VD's lanes, by mode.
_first_eight = shuffler([lane % 8 for lane in range(32)])


@compiled
def _assign(core: Core, number: int, vector: int) -> None:
    if number < WRITABLE:
        lanes.choose(core, register(core, number), vector, register(core, number))


@inlined
def _immediate(word: int, held: Lanes) -> Lanes:
    mode, half = bits(word, 19, 16), word & 0xFFFF
    if mode >= 8:
        return held & 0xFFFF | half << 16 if mode == 8 else held & -0x10000 | half
    if mode == 1:
        return lanes_of(half >> 15 << 31 | (half & 0x7FFF) + (112 << 10) << 13)
    return lanes_of(half << 16 if mode == 0 else half if mode == 2 else signed(half, 16))


@inlined
def _change_flags(thread: Thread, core: Core, word: int) -> int:
    opcode, mode, depth = word >> 24, word & 15, core.flag_depth
    if opcode == op.SFPSETCC:
        vc = register(core, bits(word, 11, 8))
        passed = bits_of(values_of(vc) != 0 if mode & 2 else values_of(vc) < 0) ^ (ALL if mode & 4 else 0)
        set_flags(core, 0 if mode & 8 else -(word >> 12 & 1) if mode & 1 else passed, vc)
    elif opcode == op.SFPENCC:
        core.uses_flags = word >> 12 & 1 if mode & 2 else core.uses_flags ^ mode & 1
        core.lane_flags = 0 if mode & 8 and not word >> 13 & 1 else ALL
        lanes.forget_conditions(core)
    elif opcode == op.SFPCOMPC:
        core.lane_flags = (core.flag_stack[depth - 1, 0] if depth else ALL) & ~core.lane_flags
    elif mode or depth == (FLAG_STACK_DEPTH if opcode == op.SFPPUSHC else 0):
        return refuse(thread, word, MODE if mode else NESTING)
    elif opcode == op.SFPPUSHC:
        core.flag_stack[depth, 0], core.flag_stack[depth, 1], core.flag_depth = (
            core.lane_flags,
            core.uses_flags,
            depth + 1,
        )
    else:
        core.lane_flags, core.uses_flags = core.flag_stack[depth - 1, 0], core.flag_stack[depth - 1, 1]
        core.flag_depth = depth - 1
        if depth == 1:
            lanes.forget_conditions(core)
    return RUNNING


@compiled
def _exchange(first: int, second: int, swapped: int, first_is_writable: bool, second_is_writable: bool) -> None:
    a, b, a_marks, b_marks, mask = (
        values_of(first),
        values_of(second),
        marks_of(first),
        marks_of(second),
        lanes.mask_of(swapped),
    )
    origins = vector_at(first).origins | vector_at(second).origins
    if first_is_writable:
        set_values(first, where(mask, b, a))
        set_marks(first, where(mask & (b_marks != 0) | (a_marks == 0), b_marks, a_marks))
        vector_at(first).origins = origins
    if second_is_writable:
        set_values(second, where(mask, a, b))
        set_marks(second, where(mask & (a_marks != 0) | (b_marks == 0), a_marks, b_marks))
        vector_at(second).origins = origins


@inlined
def _swap(core: Core, mode: int, c: int, d: int) -> None:
    swapped = lanes.enabled(core)
    if mode:
        smaller = bits_of(order(values_of(register(core, c))) < order(values_of(register(core, d))))
        swapped &= smaller ^ ~_TAKES_SMALLER[mode] ^ (ALL if core.lane_config & _REVERSES_SWAPS else 0)
    # Registers 4 to 7 may hold the indices of the first four. Then they are exchanged only as indices.
    values = 4 if core.lane_config & _SWAPS_INDICES else WRITABLE
    _exchange(register(core, c), register(core, d), swapped, c < values, d < values)
    if core.lane_config & _SWAPS_INDICES:
        _exchange(register(core, 4 + (c & 3)), register(core, 4 + (d & 3)), swapped, True, True)


@inlined
def _transpose(core: Core) -> None:
    """In each group of four registers, row r of register n changes places with row n of register r."""
    for group in range(0, WRITABLE, 4):
        origins = lanes.CROSSED
        for number in range(4):
            origins |= vector_at(register(core, group + number)).origins
            for row in range(number):
                first, second = register(core, group + number), register(core, group + row)
                for offset in range(0, 40, 8):
                    # Four words of values, and then one of marks.
                    here, there = (
                        (32 * row + offset, 32 * number + offset) if offset < 32 else (128 + 8 * row, 128 + 8 * number)
                    )
                    held = read64(first + here)
                    write64(first + here, read64(second + there))
                    write64(second + there, held)
        for number in range(4):
            vector_at(register(core, group + number)).origins = origins


@inlined
def _table_half(halves: Lanes) -> Lanes:
    exponent = halves >> 10 & 31
    return halves >> 15 << 31 | where(exponent == 31, 0, exponent + 112) << 23 | (halves & 0x3FF) << 13


@inlined
def _table_byte(byte: Lanes) -> Lanes:
    return where(byte == 255, 0, byte >> 7 << 31 | 127 - (byte >> 4 & 7) << 23 | (byte & 15) << 19)


@inlined
def _entry_for(core: Core, size: Lanes, first: int) -> Lanes:
    below_two = where(size < ONE, values_of(register(core, first)), values_of(register(core, first + 1)))
    return where(size < 0x40000000, below_two, values_of(register(core, first + 2)))


@inlined
def _look_up(core: Core, result: int, is_narrow: bool, mode: int, scratch: int) -> None:
    """A slope and an intercept, chosen by the size of the input. `scratch` has room for three vectors."""
    x = values_of(register(core, _INPUT))
    size = x & MAGNITUDE
    slope, intercept = _entry_for(core, size, 0), _entry_for(core, size, 4)
    if is_narrow:
        slope, intercept = _table_byte(slope >> 8 & 255), _table_byte(slope & 255)
    elif mode & 10 == 10:
        slope, intercept = _table_half(slope >> 16), _table_half(slope & 0xFFFF)
    elif mode & 2:
        middle = where(
            size < ONE,
            0x3F000000,
            where(size < 0x40000000, 0x3FC00000, lanes_of(0x40800000 if mode & 1 else 0x40400000)),
        )
        shift = where(size < middle, 0, 16)
        slope, intercept = _table_half(slope >> shift & 0xFFFF), _table_half(intercept >> shift & 0xFFFF)
    set_constant(scratch, slope)
    set_constant(scratch + VECTOR_BYTES, size)
    set_constant(scratch + 2 * VECTOR_BYTES, intercept)
    multiply_add(core, result, scratch, scratch + VECTOR_BYTES, scratch + 2 * VECTOR_BYTES, 0)
    lanes.derive(result, register(core, _INPUT), scratch)
    if mode & 4:
        set_values(result, values_of(result) & MAGNITUDE | x & SIGN)


@inlined
def _configure(thread: Thread, core: Core, word: int) -> int:
    """The settings of SFPLOADMACRO are not kept, since that instruction is refused."""
    target, mode, first = bits(word, 7, 4), word & 15, register(core, 0)
    value = bits(word, 23, 8) if mode & 1 else read32(first)
    if target == 15:
        held = core.lane_config
        core.lane_config = (value, held | value, held & value, held ^ value)[mode >> 1 & 3]
    elif target >= 11:
        values = values_of(first)
        set_constant(
            register(core, target),
            lanes_of(DEFAULT_CONSTANTS[target - 11]) if mode & 1 else _first_eight(values, values),
        )
    return refuse(thread, word, MODE) if mode & 8 or core.lane_config & ~(_SWAPS_INDICES | _REVERSES_SWAPS) else RUNNING


@inlined
def _run_lanewise(thread: Thread, core: Core, word: int, result: int) -> int:
    opcode, mode, c, d = word >> 24, word & 15, bits(word, 11, 8), bits(word, 7, 4)
    second = d
    if opcode == op.SFPMUL24:
        c, second = bits(word, 19, 16), bits(word, 15, 12)
    elif opcode in (op.SFPSHFT2, op.SFPSTOCHRND, op.SFPARECIP) or (opcode in (op.SFPAND, op.SFPOR) and mode):
        second = bits(word, 15, 12)
    if not lanewise.compute(core, result, word, register(core, c), register(core, second)):
        return refuse(thread, word, MODE)
    value, compares = values_of(result), opcode in (op.SFPLE, op.SFPGT)
    if opcode == op.SFPMOV and mode & 2 and d < WRITABLE:
        lanes.copy_vector(register(core, d), result)
    elif mode & 8 or not compares:
        _assign(core, d, result)
    inverts = ALL if mode & 8 else 0
    if compares and mode & 1:
        set_flags(core, bits_of(value < 0), result)
    elif (opcode == op.SFPIADD and not mode & 4) or (opcode == op.SFPEXEXP and mode & 2):
        set_flags(core, bits_of(value < 0) ^ inverts, result)
    elif opcode == op.SFPLZ and mode & 2:
        set_flags(core, bits_of(value != 32) ^ inverts, result)
    return RUNNING


@inlined
def execute(thread: Thread, word: int, scratch: int) -> int:
    core, opcode, mode = core_at(thread.core), word >> 24, word & 15
    target = bits(word, 23, 20) if opcode <= op.SFPLUT else bits(word, 7, 4)
    result, spare, held = (
        register(core, lanes.RESULT_REGISTER),
        register(core, lanes.SPARE_REGISTER),
        register(core, target),
    )
    if opcode == op.SFPSTORE:
        return transfers.store(thread, word, held)
    if opcode == op.SFPCONFIG:
        return _configure(thread, core, word)
    if opcode == op.SFPLOADMACRO:
        return refuse(thread, word, AT_ALL)
    # Registers 12 and up stand for SFPLOADMACRO's templates here.
    if opcode == op.SFPNOP or target >= 12:
        return RUNNING
    if opcode == op.SFPLOAD:
        state = transfers.load(thread, word, result, held)
        if state != RUNNING:
            return state
    elif opcode == op.SFPLOADI:
        set_constant(result, _immediate(word, values_of(held)))
    elif op.SFPMAD <= opcode <= op.SFPMUL:
        indirect = read32(register(core, _INDIRECT)) & 15
        a, target = indirect if mode & 4 else bits(word, 19, 16), indirect if mode & 8 else target
        multiply_add(
            core,
            result,
            register(core, a),
            register(core, bits(word, 15, 12)),
            register(core, bits(word, 11, 8)),
            mode & 3,
        )
    elif op.SFPMULI <= opcode <= op.SFPADDI and not mode:
        set_constant(spare, lanes_of(bits(word, 23, 8) << 16))
        other = register(core, lanes.ZERO_REGISTER if opcode == op.SFPMULI else lanes.ONE_REGISTER)
        multiply_add(
            core, result, spare, held if opcode == op.SFPMULI else other, other if opcode == op.SFPMULI else held, 0
        )
    elif opcode in (op.SFPLUT, op.SFPLUTFP32):
        mode = bits(word, 19, 16) if opcode == op.SFPLUT else mode
        target = read32(register(core, _INDIRECT)) & 15 if mode & 8 else target
        _look_up(core, result, opcode == op.SFPLUT, mode, scratch)
    elif opcode in (op.SFPSETCC, op.SFPPUSHC, op.SFPPOPC, op.SFPENCC, op.SFPCOMPC):
        return _change_flags(thread, core, word)
    elif opcode == op.SFPSWAP and mode < len(_TAKES_SMALLER):
        _swap(core, mode, bits(word, 11, 8), target)
        return RUNNING
    elif opcode == op.SFPTRANSP:
        if lanes.enabled(core) != ALL:
            return refuse(thread, word, MODE)
        _transpose(core)
        return RUNNING
    else:
        return _run_lanewise(thread, core, word, result)
    _assign(core, target, result)
    return RUNNING
