"""The numbers that the parts of the machine share: a thread's states, the launch's tables, and its faults."""

from engine.machine.compiled.records.thread import Thread
from engine.machine.compiled.records.world import TABLE_COUNT, world_at
from engine.native.compiling import inlined

# Why a thread stopped running. Only the last two are for good.
RUNNING, BLOCKED, SPINNING, AT_BARRIER, BOOTED, FINISHED, FAILED = range(7)

LOCAL_BASE, CODE_BASE = 0xFFB00000, 0xFFC00000
RA, SP, FP, A0, A1, A2, A3 = 1, 2, 8, 10, 11, 12, 13  # Registers.
WORD = 0xFFFFFFFF
# Above a value's 32 bits lie its marks, and then the number of the latest load that it depends on.
MARKS, ORIGIN_SHIFT = 0xFF << 32, 40
ORIGIN = (1 << 23) - 1 << ORIGIN_SHIFT
TAG = MARKS | ORIGIN
MOST_LINE_STEPS = 4096  # For one thread. After that, only calls and accesses are steps.
MOST_IN_FLIGHT = 256
NOT_COMPUTE = -1
CB_INTERFACE_BYTES = 32

# The tables that a launch fills.
CALLS, ACTIONS, FRAMES, SITES, STATUSES, PRINTS, WRITES, SOURCES, REMARKS, FIRST_READS = range(10)
# These are its detail. They are filled only when it is run again, and until then they only grow in size.
WORDS, RESULTS, LINKS, LOCALS, INDICES, WORK = range(10, TABLE_COUNT)

# What can end a launch. faults.py puts each into words.
(
    NO_FAULT,
    WILD_ADDRESS,
    WILD_JUMP,
    STACK_OVERFLOW,
    TRAP,
    FAILED_ASSERT,
    MISSING_ARGUMENT,
    UNKNOWN_NODE,
    BEYOND_MEMORY,
    REVERSED_CORNERS,
    UNMODELLED_REGISTER,
    UNMODELLED_TRANSFER,
    UNMODELLED_INSTRUCTION,
    TOO_MANY_LIVE_VECTORS,
    ENDLESS,
    TOO_MANY_EVENTS,
    NO_ROUTE,
    OVERSIZED_PACKET,
    UNMODELLED_PACKET,
    STRAY_PACKET,
) = range(20)


@inlined
def fail(thread: Thread, fault: int, value: int, address: int) -> int:
    world = world_at(thread.world)
    world.fault, world.fault_thread, world.fault_value, world.fault_address = fault, thread.number, value, address
    return FAILED


@inlined
def bits(word: int, highest: int, lowest: int) -> int:
    return word >> lowest & (1 << highest - lowest + 1) - 1


@inlined
def signed(word: int, width: int) -> int:
    return word << 64 - width >> 64 - width
