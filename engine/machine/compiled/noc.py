"""The two NoCs, as their registers show them."""

from engine.events.tables import NONE, Act
from engine.hardware.addresses import DRAM_ROW, NODE_COUNT, NODE_SHIFT, OFFSET_MASK, ROUTER_ROW
from engine.hardware.chips import SEMAPHORE_PITCH, SEMAPHORES
from engine.machine.compiled import counters, remarks, routers, rows, scalars
from engine.machine.compiled.records.core import Core, core_at
from engine.machine.compiled.records.thread import Thread, thread_at
from engine.machine.compiled.records.world import world_at
from engine.machine.compiled.state import (
    AT_BARRIER,
    BEYOND_MEMORY,
    BLOCKED,
    FAILED,
    REVERSED_CORNERS,
    RUNNING,
    UNKNOWN_NODE,
    UNMODELLED_TRANSFER,
    WORD,
    bits,
    fail,
)
from engine.machine.compiled.streams import STREAM_BASE
from engine.machine.compiled.transfers import (
    INCREMENT,
    READ,
    READS,
    WRITE,
    WRITES,
    bank_in_channel,
    grid_row_of,
    land,
    perform,
    start_transfer,
)
from engine.native.compiling import compiled, inlined
from engine.native.pointers import address_of, call

NOC_BASE = 0xFFB20000
READ_COUNTER, SEND, LAND, ADD_TO_COUNTER = range(4)

_READ_BARRIER, _WRITE_BARRIER, _FLUSH, _ATOMIC_BARRIER = (
    int(act) for act in (Act.READ_BARRIER, Act.WRITE_BARRIER, Act.FLUSH, Act.ATOMIC_BARRIER)
)

# The words of a command buffer. An address has three, and Blackhole moves the last two of these.
_TARGET, _RETURN, _TAG, _CONTROL, _LENGTH, _DATA, _GO = 0, 3, 6, 7, 8, 9, 10
_BLACKHOLE_DATA, _BLACKHOLE_GO = 10, 16
_PAST_COMMAND, _COUNTERS = 31, 0x200
_ATOMIC, _WRITING, _BYTE_ENABLES, _INLINE, _ACKNOWLEDGED, _MULTICAST, _LOOPBACK = 1, 2, 4, 8, 16, 32, 1 << 17
# The counters that a kernel compares with its own.
ATOMICS_ANSWERED, WRITES_ACKNOWLEDGED, READS_ANSWERED, _WRITES_SENT, _POSTED_WRITES_SENT = 0, 1, 2, 10, 11
_OUTSTANDING, _OUTGOING = 0x10, 0x20
_INCREMENT_OF_32_BITS = 0x107C
_LINKED, _STATIC_CHANNEL, _USUAL_CHANNEL = 64, 128, 1
LARGEST_PACKETS = (8192, 16384)  # On Wormhole, and on Blackhole.


@inlined
def _resolve(thread: Thread, coordinate: int, offset: int, size: int) -> int:
    """A NoC address in the recording's terms, or NONE after a fault."""
    world = world_at(thread.world)
    node = world.endpoints[coordinate] if coordinate < NODE_COUNT else NONE
    if node == NONE:
        fail(thread, UNKNOWN_NODE, coordinate, offset)
        return NONE
    core, limit = core_at(thread.core), world.l1_size
    node |= core.node & -NODE_COUNT
    if grid_row_of(node) == DRAM_ROW:
        limit = world.dram_size
        node, offset = bank_in_channel(world, node, offset)
    elif grid_row_of(node) == ROUTER_ROW:
        limit = world.router_bytes if routers.is_up(world, node) else 0
    elif world.routers and size == 4 and counters.use_of(core, offset):
        return (node << NODE_SHIFT) + counters.word_of(core, offset, counters.use_of(core, offset))
    if offset + size > limit:
        fail(thread, BEYOND_MEMORY, size, (node << NODE_SHIFT) + (offset & OFFSET_MASK))
        return NONE
    return (node << NODE_SHIFT) + offset


@inlined
def _address_in(thread: Thread, noc: int, buffer: int, first: int) -> tuple[int, int]:
    """The coordinates and the offset that three words of a command buffer hold."""
    core = core_at(thread.core)
    low, middle, high = (
        core.noc_commands[noc, buffer, first],
        core.noc_commands[noc, buffer, first + 1],
        core.noc_commands[noc, buffer, first + 2],
    )
    return (
        (high & 0xFFFFFF, (middle & 0x7FFFFFFF) << 32 | low)
        if core.blackhole
        else (middle >> 4, (middle & 15) << 32 | low)
    )


@compiled
def _remark_on(thread: Thread, noc: int, control: int, remote: int, offset: int, size: int) -> None:
    """A user's request to the coordinates `remote`, which writes `size` bytes at `offset`."""
    core, link = core_at(thread.core), thread.open_links[noc]
    if not 0 < size <= LARGEST_PACKETS[core.blackhole]:
        remarks.add_once(thread, remarks.PACKET_SIZE, NONE, size, offset)
    if core.blackhole and control & _INLINE and control & _WRITING and offset < STREAM_BASE:
        remarks.add_once(thread, remarks.INLINE_TO_L1, NONE, size, offset)
    route = (remote if control & _MULTICAST else remote & 0xFFF) << 8 | _channel(control) << 1 | 1
    if link[0] and link[0] != route:
        remarks.add_once(thread, remarks.LINK_BROKEN, NONE, link[1], 0)
    link[0], link[1] = route if control & _LINKED else 0, thread.call_pc


@inlined
def _channel(control: int) -> int:
    """Zero for the virtual channel that the API's unicasts take."""
    return bits(control, 16, 13) ^ _USUAL_CHANNEL if control & _STATIC_CHANNEL else 0


@compiled
def _send(thread: Thread, noc: int, buffer: int) -> int:
    core, world = core_at(thread.core), world_at(thread.world)
    command, counts, own = core.noc_commands[noc, buffer], core.noc_counters[noc], core.node & NODE_COUNT - 1
    control, size, transaction = command[_CONTROL], command[_LENGTH], bits(command[_TAG], 13, 10)
    data = command[_BLACKHOLE_DATA if core.blackhole else _DATA]
    coordinates, offset = _address_in(thread, noc, buffer, _TARGET)
    remote = coordinates
    rows.flush(thread)
    act, source = INCREMENT if control & _ATOMIC else WRITE if control & _WRITING else READ, 0
    if act == READ:
        source = _resolve(thread, coordinates, offset, size)
        coordinates, offset = own, command[_RETURN]
    elif act == INCREMENT:
        if size & ~3 != _INCREMENT_OF_32_BITS:
            return fail(thread, UNMODELLED_TRANSFER, control, size)
        offset, size = (offset & ~15) + 4 * (size & 3), 4
    elif control & _INLINE:
        if size >> (offset & 12) not in (15, 15 << 16) and not core.blackhole:
            return fail(thread, UNMODELLED_TRANSFER, control, size)
        offset, size = offset & ~3, 4
    elif control & _BYTE_ENABLES:
        return fail(thread, UNMODELLED_TRANSFER, control, size)
    else:
        source = _resolve(thread, own, command[_TARGET], size)
        coordinates, offset = _address_in(thread, noc, buffer, _RETURN)
    route, has_signalled = noc, False
    adds = world.routers and act == WRITE and not source and counters.use_of(core, offset) == counters.ADD
    if thread.by_user:
        _remark_on(thread, noc, control, remote if act == READ else coordinates, offset, size)
        route |= 0 if act == READ else _channel(control) << 1
    first = last = coordinates & 0xFFF
    if control & _MULTICAST:
        first, last = (last, coordinates >> 12) if noc else (coordinates >> 12, last)
        if first & 63 > last & 63 or first >> 6 > last >> 6:
            return fail(thread, REVERSED_CORNERS, noc, coordinates)
    count = 0
    for y in range(first >> 6, (last >> 6) + 1):
        for x in range(first & 63, (last & 63) + 1):
            node = world.endpoints[y << 6 | x]
            is_core = node != NONE and grid_row_of(node) < ROUTER_ROW
            if control & _MULTICAST and (not is_core or (node == own and not control & _LOOPBACK)):
                continue
            count += 1
            if adds and node != NONE and grid_row_of(node) == ROUTER_ROW:
                node |= core.node & -NODE_COUNT
                if routers.is_up(world, node):
                    has_signalled = routers.ring(thread, node)
                    if world.fault:
                        return FAILED
                    continue
            target = _resolve(thread, y << 6 | x, offset, size)
            if world.fault:
                return fail(thread, world.fault, world.fault_value, world.fault_address)
            if grid_row_of(node) == ROUTER_ROW:
                if act != WRITE:
                    return fail(thread, UNMODELLED_TRANSFER, control, size)
                routers.write(thread, route, transaction, source, target, size, data)
            elif size:
                if thread.by_user and is_core and scalars.is_firmwares_own(thread, offset):
                    remarks.add_once(thread, remarks.IN_FIRMWARE, NONE, size, offset)
                kind, value = (INCREMENT, counters.step_in(data)) if adds else (act, data)
                start_transfer(thread, kind, route, transaction, source, target, size, value)
    if act == READ:
        counts[READS_ANSWERED] += 1
    elif control & _ACKNOWLEDGED:
        counts[ATOMICS_ANSWERED if act == INCREMENT else WRITES_ACKNOWLEDGED] += count
    if act == WRITE:
        counts[_WRITES_SENT if control & _ACKNOWLEDGED else _POSTED_WRITES_SENT] += 1
    # Library kernels count on a core seeing each value of its semaphore, so the others get their turn now.
    is_semaphore = 0 <= offset - core.semaphore_base < SEMAPHORES * SEMAPHORE_PITCH
    has_signalled |= (act != READ and is_semaphore) or (act == INCREMENT and world.routers != 0)
    world.has_signalled = has_signalled and not thread.by_user
    return BLOCKED if world.has_signalled else RUNNING


@compiled
def _read_counter(thread: Thread, noc: int, counter: int) -> int:
    """A kernel reads one only to wait for its transfers, so they land now."""
    transaction = counter & 15 if counter >= _OUTSTANDING else NONE
    barrier, acts = _FLUSH, WRITES
    if counter == READS_ANSWERED:
        barrier, acts = _READ_BARRIER, READS
    elif counter in (ATOMICS_ANSWERED, WRITES_ACKNOWLEDGED):
        barrier = _ATOMIC_BARRIER if counter == ATOMICS_ANSWERED else _WRITE_BARRIER
    elif _OUTSTANDING <= counter < _OUTGOING:
        barrier, acts = _WRITE_BARRIER, READS | WRITES
    if not thread.released and land(thread, acts, noc, transaction, True):
        return -AT_BARRIER
    thread.released = 0
    rows.flush(thread)
    land(thread, acts, noc, transaction, False)
    if not thread.booting:
        for act in range(_READ_BARRIER if acts & READS else barrier, barrier + 1):
            action = rows.add_action(thread, act, 0, 0, 0, 0)
            action.noc, action.transaction = noc, transaction
    return core_at(thread.core).noc_counters[noc, counter] & WORD if counter < _OUTSTANDING else 0


@inlined
def _register(core: Core, address: int) -> tuple[int, int, int]:
    """Its NoC, its command buffer and its word, which is negative if it is the one that sends."""
    shift, go = (11, _BLACKHOLE_GO) if core.blackhole else (10, _GO)
    word = (address & (1 << shift) - 1) >> 2
    return address - NOC_BASE >> 16, address >> shift & 3, NONE if word == go else word if word < go else _PAST_COMMAND


@inlined
def store_register(thread: Thread, address: int, tagged: int) -> int:
    core = core_at(thread.core)
    noc, buffer, word = _register(core, address)
    if word == NONE:
        return call(world_at(thread.world).noc, address_of(thread), SEND, address)
    core.noc_commands[noc, buffer, word] = tagged & WORD
    if word in (_TARGET, _RETURN):
        thread.request_tags[word // _RETURN] = tagged
    return RUNNING


@inlined
def is_counter(address: int) -> bool:
    return address & 0xFF00 == _COUNTERS


@inlined
def load_register(thread: Thread, address: int) -> int:
    if is_counter(address):
        return call(world_at(thread.world).noc, address_of(thread), READ_COUNTER, address)
    core = core_at(thread.core)
    noc, buffer, word = _register(core, address)
    # Past the command, all that a kernel reads is where its core is.
    return (
        0
        if word == NONE
        else core.node & NODE_COUNT - 1
        if word == _PAST_COMMAND
        else core.noc_commands[noc, buffer, word]
    )


@compiled
def _add_to_counter(thread: Thread, register: int, value: int) -> int:
    target = rows.own_address(thread, counters.word_of(core_at(thread.core), STREAM_BASE + register, counters.ADD))
    rows.flush(thread)
    rows.add_action(thread, INCREMENT, 0, target, 4, counters.step_in(value))
    perform(thread, INCREMENT, thread.open_call, 0, target, 4, counters.step_in(value))
    return RUNNING


def entry(thread_address: int, request: int, operand: int) -> int:
    """The operand of LAND is READS, WRITES or both. The others have a register, and ADD_TO_COUNTER its value too."""
    thread = thread_at(thread_address)
    if request == ADD_TO_COUNTER:
        return _add_to_counter(thread, operand >> 32, operand & WORD)
    if request == LAND:
        return land(thread, operand, NONE, NONE, False)
    noc, buffer, _ = _register(core_at(thread.core), operand)
    return _send(thread, noc, buffer) if request == SEND else _read_counter(thread, noc, (operand & 0xFF) >> 2)
