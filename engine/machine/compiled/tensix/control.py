"""The instructions that compute no tiles: waits, semaphores, settings, and the thread's general registers."""

from engine.events.tables import NONE, Act
from engine.machine.compiled import remarks
from engine.machine.compiled.records.core import Core, Pipe, core_at, pipe_at
from engine.machine.compiled.records.thread import Thread
from engine.machine.compiled.records.world import world_at
from engine.machine.compiled.rows import add_action
from engine.machine.compiled.state import BLOCKED, RUNNING, WORD, bits
from engine.machine.compiled.streams import STREAM_BASE, STREAM_BYTES, store_stream
from engine.machine.compiled.tensix import config as settings
from engine.machine.compiled.tensix import counters, dst, sources
from engine.machine.compiled.tensix import opcodes as op
from engine.machine.compiled.tensix.config import config, setting, write_config
from engine.machine.compiled.tensix.requests import AT_ALL, MODE, refuse
from engine.machine.compiled.tensix.status import MATH_TO_PACK
from engine.native.compiling import inlined

_REGISTER_BASE, _FIRST_FLOP = 0xFFB00000, 52
_WHILE_ZERO, _WHILE_FULL = 1, 2
_MATH = 1  # The thread's part.
_OUT_OF_TURN, _PAST_CAPACITY = int(Act.OUT_OF_TURN), int(Act.PAST_CAPACITY)


@inlined
def _must_stall(core: Core, word: int) -> bool:
    """Every unit ends its work at once, so only the banks of the sources can be waited for."""
    wanted = word >> (5 if core.blackhole else 8)
    for source in range(2):
        if wanted >> source & 1 and core.source_valid[source, core.unpack_bank[source]]:
            return True
        if wanted >> 2 + source & 1 and not sources.is_ready(core, source):
            return True
    return False


@inlined
def _releases_too_soon(core: Core, pipe: Pipe, word: int) -> bool:
    """A copy gives back a bank that it never read. On the chip, the unpacker has always handed it over by then."""
    released = bits(word, 23, 22) & ~(setting(core, pipe, settings.KEEPS_SOURCES) if word >> 24 == op.SETRWC else 0)
    return bool(released & ~(sources.is_ready(core, sources.A) | sources.is_ready(core, sources.B) << 1))


@inlined
def _gives_way(thread: Thread, core: Core, pipe: Pipe, word: int) -> bool:
    """On a chip, a thread that waits for a post takes it long before a reset. So here the others first get a turn."""
    held = 0
    for number in range(8):
        held |= core.semaphores[number] * (word >> 2 + number & 1)
    pipe.has_given_way = int(held != 0 and not pipe.has_given_way and not thread.booting)
    world_at(thread.world).progress += pipe.has_given_way
    return pipe.has_given_way != 0


@inlined
def _use_semaphores(thread: Thread, core: Core, word: int) -> int:
    opcode = word >> 24
    for number in range(8):
        if not word >> 2 + number & 1:
            continue
        held = core.semaphores[number]
        if opcode == op.SEMINIT:
            core.semaphores[number], core.semaphore_limits[number] = bits(word, 19, 16), bits(word, 23, 20)
        elif opcode != op.SEMWAIT:
            core.semaphores[number] = min(held + 1, 15) if opcode == op.SEMPOST else max(held - 1, 0)
        elif (word & _WHILE_ZERO and not held) or (word & _WHILE_FULL and held >= core.semaphore_limits[number]):
            return BLOCKED
    if word >> 2 + MATH_TO_PACK & 1:
        _follow_sections(thread, core, word)
        world_at(thread.world).status_changed = world_at(thread.world).pending = 1
    return RUNNING


@inlined
def _section_rows(core: Core) -> int:
    return dst.ROWS // 2 if core.semaphore_limits[MATH_TO_PACK] > 1 else dst.ROWS


@inlined
def _check_slot(thread: Thread, core: Core, pipe: Pipe) -> None:
    """The API chooses a slot by where it sets DST's rows to start."""
    row = setting(core, pipe, settings.DST_OFFSET) - core.section_start
    if row >= _section_rows(core) >> config(core, settings.WIDE_DST):
        add_action(thread, _PAST_CAPACITY, 0, 0, 0, row // dst.ROWS_A_SLOT)


@inlined
def _follow_sections(thread: Thread, core: Core, word: int) -> None:
    """The API's acquire, commit, wait and release are all uses of one semaphore."""
    opcode = word >> 24
    if thread.by_user and ((opcode == op.SEMPOST and not core.computing) or (opcode == op.SEMGET and not core.packing)):
        add_action(thread, _OUT_OF_TURN, 0, 0, 0, 0)
    if thread.by_user and opcode == op.SEMPOST:
        remarks.add(thread, remarks.COMMITS, NONE, thread.sections, 0)
    thread.sections += opcode in (op.SEMPOST, op.SEMGET)
    if opcode == op.SEMINIT:
        core.computing = core.packing = core.pack_half = 0
    elif opcode == op.SEMPOST:
        core.computing = 0
    elif opcode == op.SEMGET:
        core.packing = 0
        core.pack_half ^= core.semaphore_limits[MATH_TO_PACK] > 1
    elif word & _WHILE_FULL:
        core.computing = 1
        core.section_start = (
            setting(core, pipe_at(thread.pipe), settings.DST_OFFSET) & _section_rows(core) & dst.ROWS - 1
        )
    else:
        core.packing = 1


@inlined
def _configure(thread: Thread, core: Core, pipe: Pipe, word: int) -> int:
    opcode, index, register = word >> 24, core.config_start + (word & 255), bits(word, 21, 16)
    if opcode == op.SETC16:
        pipe.settings[bits(word, 23, 16)] = word & 0xFFFF
        if bits(word, 23, 16) == settings.DST_OFFSET[0] and thread.by_user and thread.part == _MATH and core.computing:
            _check_slot(thread, core, pipe)
    elif opcode == op.RDCFG:
        pipe.registers[register] = core.config[index]
    elif opcode == op.WRCFG:
        count = 4 if word >> 15 & 1 else 1
        for position in range(count):
            write_config(thread, (index & -count) + position, pipe.registers[(register & -count) + position])
    elif op.RMWCIB0 <= opcode <= op.RMWCIB3:
        shift = 8 * (opcode - op.RMWCIB0)
        mask = bits(word, 23, 16) << shift
        write_config(thread, index, core.config[index] & ~mask | bits(word, 15, 8) << shift & mask)
    elif opcode == op.CFGSHIFTMASK and word >> 10 & 0x3FFF == 0x2FE0:
        scratch = config(core, settings.SCRATCH, thread.part if bits(word, 9, 8) == 3 else bits(word, 9, 8))
        write_config(thread, index, core.config[index] + scratch & WORD)
    elif opcode == op.REG2FLOP and not bits(word, 21, 16):
        count = 1 if bits(word, 23, 22) else 4
        for position in range(count):
            value = pipe.registers[(word & 63 & -count) + position]
            write_config(thread, core.config_start + _FIRST_FLOP + (bits(word, 12, 6) & -count) + position, value)
    else:
        return refuse(thread, word, MODE)
    return RUNNING


@inlined
def _calculate(pipe: Pipe, word: int) -> None:
    opcode, mode, a = word >> 24, bits(word, 20, 18), pipe.registers[word & 63]
    b = bits(word, 11, 6) if word >> 23 & 1 else pipe.registers[bits(word, 11, 6)]
    if opcode <= op.SUBDMAREG:
        result = a + b if opcode == op.ADDDMAREG else a - b
    elif opcode == op.MULDMAREG:
        result = (a & 0xFFFF) * (b & 0xFFFF)
    elif opcode == op.BITWOPDMAREG:
        result = a & b if mode == 0 else a | b if mode == 1 else a ^ b
    elif opcode == op.SHIFTDMAREG:
        result = a >> (b & 31) if mode else a << (b & 31)
    else:
        result = int(a > b if mode == 0 else a < b if mode == 1 else a == b)
    pipe.registers[bits(word, 17, 12)] = result & WORD


@inlined
def execute(thread: Thread, word: int) -> int:
    core, pipe, opcode = core_at(thread.core), pipe_at(thread.pipe), word >> 24
    if opcode == op.STALLWAIT:
        return BLOCKED if _must_stall(core, word) else RUNNING
    if opcode == op.SEMINIT and _gives_way(thread, core, pipe, word):
        return BLOCKED
    if op.SEMINIT <= opcode <= op.SEMWAIT:
        return _use_semaphores(thread, core, word)
    if op.WRCFG <= opcode <= op.CFGSHIFTMASK or opcode == op.REG2FLOP:
        return _configure(thread, core, pipe, word)
    if opcode in (op.SETRWC, op.CLEARDVALID) and _releases_too_soon(core, pipe, word):
        return BLOCKED
    if op.SETRWC <= opcode <= op.INCRWC:
        counters.set_rows(core, pipe, word)
    elif op.SETADC <= opcode <= op.ADDRCRZW or opcode == op.SETADCXX:
        counters.set_positions(pipe, word)
    elif opcode == op.SETDMAREG and not word & 0x80:
        register, shift = bits(word, 6, 1), 16 * (word & 1)
        pipe.registers[register] = pipe.registers[register] & ~(0xFFFF << shift) | bits(word, 23, 8) << shift
    elif op.ADDDMAREG <= opcode <= op.CMPDMAREG:
        _calculate(pipe, word)
    elif opcode == op.STOREREG and 0 <= _REGISTER_BASE + 4 * bits(word, 17, 0) - STREAM_BASE < STREAM_BYTES:
        store_stream(thread, _REGISTER_BASE + 4 * bits(word, 17, 0), pipe.registers[bits(word, 23, 18)])
    elif opcode == op.CLEARDVALID:
        for source in range(2):
            if word & 1:
                core.source_valid[source, 0] = core.source_valid[source, 1] = 0
                core.math_bank[source] = core.unpack_bank[source] = 0
            elif word >> 22 + source & 1:
                core.source_valid[source, core.math_bank[source]] = 0
                core.math_bank[source] ^= not word & 2
    elif opcode == op.SETDVALID:
        for source in range(2):
            if word >> source & 1:
                sources.hand_over(core, source, core.source_format[source, core.unpack_bank[source]])
    elif op.ATGETM <= opcode <= op.ATRELM:
        if opcode == op.ATGETM and core.mutexes[word & 7] not in (0, thread.part + 1):
            return BLOCKED
        core.mutexes[word & 7] = thread.part + 1 if opcode == op.ATGETM else 0
    elif opcode not in (op.DMANOP, op.GATESRCRST, op.FLUSHDMA):
        return refuse(thread, word, AT_ALL)
    return RUNNING
