"""The counters that say where an instruction reads and writes, and the instructions that set them."""

from engine.machine.compiled.records.core import Core, Pipe
from engine.machine.compiled.state import bits
from engine.machine.compiled.tensix import config as settings
from engine.machine.compiled.tensix import opcodes as op
from engine.machine.compiled.tensix import sources
from engine.machine.compiled.tensix.config import config, setting
from engine.native.compiling import compiled, inlined

SRC_A, SRC_B, DST = range(3)
PACKER = 2  # After the two unpackers.
INPUT, OUTPUT = range(2)
X, Y, Z, W = range(4)
_ROW_MASKS = (63, 63, 1023)
_POSITION_MASKS = (0x3FFFF, 0x1FFF, 0xFF, 0xFF)


@inlined
def dst_row(core: Core, pipe: Pipe, word: int) -> int:
    offset = setting(core, pipe, settings.DST_OFFSET) + config(core, settings.DST_WRITE_BASE)
    return word + pipe.counters[DST] + offset & 1023


@inlined
def _step_row(pipe: Pipe, counter: int, amount: int, returns: int, clears: int) -> None:
    start = pipe.carriage_returns[counter] if returns else pipe.counters[counter]
    pipe.counters[counter] = 0 if clears else start + amount & _ROW_MASKS[counter]
    if returns or clears:
        pipe.carriage_returns[counter] = pipe.counters[counter]


@compiled
def apply_address_mode(core: Core, pipe: Pipe, mode: int, counts_phases: bool) -> None:
    if not core.blackhole and (pipe.bias or setting(core, pipe, settings.SECOND_ADDRESS_MODES)):
        mode += 4
    steps = setting(core, pipe, settings.SOURCE_STEPS, mode if core.blackhole else 2 * mode)
    _step_row(pipe, SRC_A, steps & 63, steps & 0x40, steps & 0x80)
    _step_row(pipe, SRC_B, steps >> 8 & 63, steps & 0x4000, steps & 0x8000)
    steps = setting(core, pipe, settings.DST_STEPS, mode)
    _step_row(pipe, DST, steps & 1023, steps & 0x400, steps & 0x800)
    if steps & 0x1000:
        pipe.carriage_returns[DST] = pipe.counters[DST]
    if counts_phases:
        pipe.fidelity = 0 if steps & 0x8000 else pipe.fidelity + (steps >> 13) & 3
    steps = setting(core, pipe, settings.BIAS_STEPS, mode)
    pipe.bias = 0 if steps & 16 else pipe.bias ^ steps & 1


@inlined
def end_math(core: Core, pipe: Pipe, word: int) -> None:
    apply_address_mode(core, pipe, bits(word, 16, 14) if core.blackhole else bits(word, 16, 15), True)


@compiled
def set_rows(core: Core, pipe: Pipe, word: int) -> None:
    """SETRWC or INCRWC."""
    for counter in range(3):
        amount, returns = word >> 6 + 4 * counter & 15, word >> 18 + counter & 1
        if word >> 24 == op.INCRWC:
            _step_row(pipe, counter, amount, returns, 0)
        elif counter == DST and word >> 21 & 1:
            pipe.carriage_returns[DST] = pipe.counters[DST] = pipe.counters[DST] + amount & 1023
        elif word >> counter & 1:
            pipe.carriage_returns[counter] *= returns
            _step_row(pipe, counter, amount, 1, 0)
    if word >> 24 == op.SETRWC:
        pipe.fidelity = 0 if word & 8 else pipe.fidelity
        sources.release(core, bits(word, 23, 22), setting(core, pipe, settings.KEEPS_SOURCES))


@compiled
def step_position(pipe: Pipe, unit: int, channel: int, axis: int, amount: int, returns: int, clears: int) -> None:
    """It counts on from where it is, from where it last returned to, or from zero."""
    start = 0 if clears else (pipe.position_returns if returns else pipe.positions)[unit, channel, axis]
    pipe.positions[unit, channel, axis] = start + amount & _POSITION_MASKS[axis]
    if returns or clears:
        pipe.position_returns[unit, channel, axis] = pipe.positions[unit, channel, axis]


@compiled
def set_positions(pipe: Pipe, word: int) -> None:
    opcode = word >> 24
    for unit in range(3):
        if not word >> 21 + unit & 1:
            continue
        if opcode == op.SETADC:
            step_position(pipe, unit, bits(word, 20, 20), bits(word, 19, 18), word & 0xFFFF, 0, 1)
        elif opcode == op.SETADCXX:
            for channel in range(2):
                step_position(pipe, unit, channel, X, word >> 10 * channel & 1023, 0, 1)
        else:
            first_axis, kind = (Z, opcode - op.SETADCZW) if opcode >= op.SETADCZW else (X, opcode - op.SETADCXY)
            for part in range(4):
                if kind == 1 or word >> part & 1:
                    amount = word >> 6 + 3 * part & 7
                    step_position(pipe, unit, part >> 1, first_axis + (part & 1), amount, kind & 2, int(kind == 0))
