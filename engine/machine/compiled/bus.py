"""Loads and stores beyond a processor's own memory: to L1, and to the registers of the NoC and the coprocessor."""

from engine.events import work
from engine.machine.compiled import counters, remarks, rows, scalars
from engine.machine.compiled.noc import ADD_TO_COUNTER, NOC_BASE, is_counter, load_register, store_register
from engine.machine.compiled.records.core import CONFIG_WORDS, Core, core_at, pipe_at
from engine.machine.compiled.records.thread import Thread
from engine.machine.compiled.records.world import world_at
from engine.machine.compiled.state import (
    BLOCKED,
    NOT_COMPUTE,
    RUNNING,
    SPINNING,
    UNMODELLED_REGISTER,
    WILD_ADDRESS,
    WORD,
    fail,
)
from engine.machine.compiled.steps import note_effect
from engine.machine.compiled.streams import STREAM_BASE, STREAM_BYTES, load_stream, store_stream
from engine.machine.compiled.tensix.config import write_config
from engine.native.compiling import compiled, inlined
from engine.native.pointers import address_of, call

_MISCELLANY, _DISABLED_FEATURES, _WALL_CLOCK = 0xFFB10000, 0xFFB12068, 0xFFB121F0
_MOP, _GENERAL_REGISTERS, INSTRUCTIONS = 0xFFB80000, 0xFFE00000, 0xFFE40000
_SYNC, _SEMAPHORES, _MAILBOXES, _CONFIG = 0xFFE80000, 0xFFE80020, 0xFFEC0000, 0xFFEF0000
_NULL_BYTES, _MAILBOX_DEPTH = 4, 16
_CYCLES_A_LOOK = 64  # The clock only lets a delay loop end. The time model then gives the loop its cycles.
_POLLS_BEFORE_YIELDING = 32


@inlined
def _within(address: int, base: int, size: int) -> bool:
    return base <= address < base + size


@inlined
def _bank_words(core: Core) -> int:
    return 224 if core.blackhole else 188


@inlined
def _config_index(core: Core, address: int) -> int:
    word = address - _CONFIG >> 2
    return word if word < _bank_words(core) else CONFIG_WORDS + word - _bank_words(core)


@inlined
def _refuse(thread: Thread, address: int, size: int) -> int:
    is_register = address >= _MISCELLANY and not address & 3
    return fail(thread, UNMODELLED_REGISTER if is_register else WILD_ADDRESS, size, address)


@compiled
def load(thread: Thread, pc: int, address: int, size: int) -> int:
    """The value with its tag; or, negated, the state in which the thread must stop before it tries again."""
    world, core = world_at(thread.world), core_at(thread.core)
    if thread.polls >= _POLLS_BEFORE_YIELDING:
        thread.polls = 1
        return -SPINNING
    # The chip rounds an address down to the size of the access.
    asked, address = address, address & -size
    if _NULL_BYTES <= address < world.l1_size:
        value = scalars.load(thread, pc, address, size)
        if thread.by_user:
            scalars.remark_on(thread, pc, asked, size, False)
        thread.tallies[work.L1_LOADS] += 1
        return value
    thread.tallies[work.REGISTER_LOADS] += 1
    # To read the coprocessor's state is how a processor waits for it.
    thread.packed_end = 0
    if _within(address, NOC_BASE, STREAM_BASE - NOC_BASE):
        if not thread.booting and is_counter(address):
            note_effect(thread, pc, False)
        value = load_register(thread, address)
        if value >= 0 and is_counter(address):
            scalars.note_poll(thread, address, value)
        return value
    use = counters.use_of(core, address) if world.routers else counters.NO_COUNTER
    if use in (counters.COUNT, counters.SCRATCH):
        mask = WORD if use == counters.SCRATCH else (1 << counters.COUNT_BITS) - 1
        return scalars.load(thread, pc, counters.word_of(core, address, use), 4) & mask
    if _within(address, STREAM_BASE, STREAM_BYTES):
        value = load_stream(core, address & ~3) >> 8 * (address & 3) & WORD >> 32 - 8 * size
    elif _within(address, _SEMAPHORES, 32):
        value = core.semaphores[address - _SEMAPHORES >> 2]
    elif _within(address, _MAILBOXES, 0x4000):
        sender = address - _MAILBOXES >> 12
        sent, taken = core.mail_counts[sender, thread.mailbox, 0], core.mail_counts[sender, thread.mailbox, 1]
        if not address & 4:
            if sent == taken:
                return -BLOCKED
            core.mail_counts[sender, thread.mailbox, 1] += 1
            if not thread.booting:
                note_effect(thread, pc, False)
            rows.add_work(thread, work.TAKE_MAIL, 4 * sender + thread.mailbox)
            scalars.note_progress(thread)
            return core.mailboxes[sender, thread.mailbox, taken % _MAILBOX_DEPTH]
        value = int(sent != taken)
    elif _within(address, _SYNC, 32) or _within(address, _MISCELLANY, NOC_BASE - _MISCELLANY):
        # The coprocessor never lags behind, so there is nothing to wait for.
        if address != _WALL_CLOCK:
            return 0
        if thread.by_user:
            note_effect(thread, pc, False)
            remarks.add_once(thread, remarks.READS_CLOCK, pc, size, address)
        world.clock += _CYCLES_A_LOOK
        thread.tallies[work.DELAY] += _CYCLES_A_LOOK
        return world.clock & WORD
    elif _within(address, _CONFIG, 8 * _bank_words(core)):
        return core.config[_config_index(core, address)]
    elif _within(address, _GENERAL_REGISTERS, 256) and thread.part != NOT_COMPUTE:
        return pipe_at(thread.pipe).registers[address - _GENERAL_REGISTERS >> 2]
    else:
        return -_refuse(thread, address, size)
    scalars.note_poll(thread, address, value)
    return value


@inlined
def store(thread: Thread, pc: int, address: int, size: int, tagged: int) -> int:
    """The state in which the thread goes on. It is negated if the store must be tried again."""
    world = world_at(thread.world)
    asked, address = address, address & -size
    if _NULL_BYTES <= address < world.l1_size:
        scalars.store(thread, pc, address, size, tagged)
        if thread.by_user:
            scalars.remark_on(thread, pc, asked, size, True)
        thread.tallies[work.L1_STORES] += 1
        return RUNNING
    is_instruction = address == INSTRUCTIONS and thread.part != NOT_COMPUTE
    thread.tallies[work.ISSUES if is_instruction else work.REGISTER_STORES] += 1
    if not (is_instruction or _within(address, NOC_BASE, STREAM_BASE - NOC_BASE)):
        return _store_setting(thread, pc, address, size, tagged & WORD)
    if not thread.booting:
        note_effect(thread, pc, True)
    if not is_instruction:
        return store_register(thread, address, tagged)
    thread.vector_pc = pc
    scalars.note_progress(thread)
    return call(world.coprocessor, address_of(thread), tagged & WORD, 0)


@compiled
def _store_setting(thread: Thread, pc: int, address: int, size: int, value: int) -> int:
    core = core_at(thread.core)
    if address == _DISABLED_FEATURES:
        # With this bit, a narrow row of DST is the high half of the wide row of the same number.
        core.narrow_is_high = value >> 11 & 1
    if _within(address, _SYNC, 32) or _within(address, _MISCELLANY, NOC_BASE - _MISCELLANY):
        return RUNNING
    if _within(address, _MAILBOXES, 0x4000):
        counts = core.mail_counts[thread.mailbox, address - _MAILBOXES >> 12]
        if counts[0] - counts[1] == _MAILBOX_DEPTH:
            return -BLOCKED
    world = world_at(thread.world)
    use = counters.use_of(core, address) if world.routers else counters.NO_COUNTER
    if use in (counters.SET, counters.SCRATCH):
        scalars.store(thread, pc, counters.word_of(core, address, use), 4, value)
        return RUNNING
    if not thread.booting:
        note_effect(thread, pc, True)
    scalars.note_progress(thread)
    if use == counters.ADD:
        call(world.noc, address_of(thread), ADD_TO_COUNTER, (address - STREAM_BASE) << 32 | value)
    elif _within(address, STREAM_BASE, STREAM_BYTES):
        store_stream(thread, address, value)
    elif _within(address, _SEMAPHORES, 32):
        number = address - _SEMAPHORES >> 2
        core.semaphores[number] = (
            max(core.semaphores[number] - 1, 0) if value & 1 else min(core.semaphores[number] + 1, 15)
        )
        rows.add_work(thread, work.GET if value & 1 else work.POST, number)
    elif _within(address, _MAILBOXES, 0x4000):
        receiver = address - _MAILBOXES >> 12
        sent = core.mail_counts[thread.mailbox, receiver, 0]
        rows.flush(thread)
        core.mailboxes[thread.mailbox, receiver, sent % _MAILBOX_DEPTH] = value
        core.mail_counts[thread.mailbox, receiver, 0] += 1
        rows.add_work(thread, work.SEND_MAIL, 4 * thread.mailbox + receiver)
    elif _within(address, _CONFIG, 8 * _bank_words(core)):
        write_config(thread, _config_index(core, address), value)
    elif _within(address, _MOP, 36) and thread.part != NOT_COMPUTE:
        pipe_at(thread.pipe).mop[address - _MOP >> 2] = value
    elif _within(address, _GENERAL_REGISTERS, 256) and thread.part != NOT_COMPUTE:
        pipe_at(thread.pipe).registers[address - _GENERAL_REGISTERS >> 2] = value
    else:
        return _refuse(thread, address, size)
    return RUNNING
