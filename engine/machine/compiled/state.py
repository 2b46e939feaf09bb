"""The records that hold the running machine. Compiled code reaches each by its address."""

from typing import Any, TypeAlias

import numpy as np

from engine.hardware.addresses import DST_SLOTS, NODE_COUNT
from engine.hardware.matrix_unit import WEIGHT_BYTES
from engine.native.compiling import inlined
from engine.native.pointers import viewer

# Why a thread stopped running. Only the last two are for good.
RUNNING, BLOCKED, SPINNING, AT_BARRIER, BOOTED, FINISHED, FAILED = range(7)

LOCAL_BASE, LOCAL_BYTES, CODE_BASE = 0xFFB00000, 0x10000, 0xFFC00000
LOCAL_PART_BYTES = 512
RA, SP, FP, A0, A1, A2, A3 = 1, 2, 8, 10, 11, 12, 13  # Registers.
WORD = 0xFFFFFFFF
# Above a value's 32 bits lie its marks, and then the number of the latest load that it depends on.
MARKS, ORIGIN_SHIFT = 0xFF << 32, 40
ORIGIN = (1 << 23) - 1 << ORIGIN_SHIFT
TAG = MARKS | ORIGIN
MOST_LINE_STEPS = 4096  # For one thread. After that, only calls and accesses are steps.
MOST_FRAMES, MOST_IN_FLIGHT, MOST_EXPANDED, MOST_RUNS = 256, 256, 1 << 15, 512
VECTOR_COUNT, RECENT_LOADS, RECENT_POLLS, LOAD_RUNS = 256, 256, 4, 4
NOT_COMPUTE = -1
CB_INTERFACE_BYTES, CONFIG_WORDS = 32, 256

# The tables that a launch fills.
CALLS, ACTIONS, FRAMES, SITES, STATUSES, PRINTS, WRITES, SOURCES, FIRST_READS = range(9)
# These are its detail. They are filled only when it is run again, and until then they only grow in size.
WORDS, RESULTS, LINKS, LOCALS = range(9, 13)
TABLE_COUNT = 13


def _record(integers: str, **arrays: tuple[object, object]) -> np.dtype:
    """The arrays come first, so that their rows stay aligned."""
    fields = [(name, kind, shape) for name, (kind, shape) in arrays.items()]
    return np.dtype(fields + [(name, "i8") for name in integers.split()], align=True)


# The chip, and the launch that it is running. Only one thread runs at a time, so what it has yet to log is here too.
WORLD = _record(
    "blackhole l1_size l1_base dram_size dram_alignment marks_shift "
    "processor journal noc coprocessor matrix_unit mover unpacker packer vector_unit "  # Entry points.
    "threads thread_count site_numbers steps instructions clock progress random "
    "idle_instructions most_instructions most_calls most_bytes detailed memory known_blocks launch_number "
    "fault fault_thread fault_value fault_address "
    "pending changed_slots status_changed pack_run_count last_load_run has_signalled used_matrix_unit "
    "store_start store_end store_rule store_source store_source_size store_before store_origin",
    scratch=("u4", (64, 16)),
    # For each face of SrcA and fidelity phase: the face that was multiplied last, and the weights made from it.
    weighed_faces=("u4", (16, 256)),
    weights=("u1", (16, WEIGHT_BYTES)),
    weighed_bits=("i8", 16),
    memory_of=("i8", NODE_COUNT),  # The address of each node's first byte.
    endpoints=("i8", NODE_COUNT),
    table_start=("i8", TABLE_COUNT),
    table_end=("i8", TABLE_COUNT),
    load_runs=("i8", (LOAD_RUNS, 2)),
    unpack_runs=("i8", (2, 3)),
    pack_runs=("i8", (MOST_RUNS, 3)),
)

# A vector of the SFPU. A product that nothing has needed yet is kept as its two factors, so that a sum can fuse it.
VECTOR = _record("origins left right negated", lanes=("u4", 32), marks=("u1", 32))

# What each of the coprocessor's three threads has of its own. It lasts from launch to launch.
PIPE = _record(
    "fidelity bias mop_mask replay_index replay_left replay_runs next_expanded expanded_count",
    expanded=("u4", MOST_EXPANDED),
    settings=("i8", 256),
    counters=("i8", 3),  # The rows of SrcA, SrcB and DST that the matrix and vector units are at.
    carriage_returns=("i8", 3),
    positions=("i8", (3, 2, 4)),  # For two unpackers and the packer, for input and output: X, Y, Z and W.
    position_returns=("i8", (3, 2, 4)),
    registers=("i8", 64),
    mop=("i8", 9),
    replay=("i8", 32),
)

# What booting a processor needs of its binary: its data, and where the firmware's variables lie in that, or NONE.
VARIABLES = (
    *("cb_interface", "rta_l1_base", "crta_l1_base", "sem_l1_base", "my_x", "my_y"),
    *("my_logical_x_", "my_logical_y_", "my_relative_x_", "my_relative_y_"),
)
IMAGE = _record("data data_size starts entrances code_count library_start start", variables=("i8", len(VARIABLES)))
CB = _record("index address size page_size aliased")

CORE = _record(
    "blackhole node l1 x y cbs cb_count used_l1 semaphore_base declared_semaphores "
    "local_registers lane_flags uses_flags flag_depth lane_config "
    "config_start condition_origins load_count packing_run computing packing pack_half logged_dst logged_settings "
    "uses_streams narrow_is_high written_slots section_start",
    dst=("u2", (1024, 16)),
    dst_marks=("u1", (1024, 16)),
    dst_valid=("u1", 1024),
    sources=("u4", (2, 2, 64, 16)),  # SrcA and SrcB, with two banks each.
    source_marks=("u1", (2, 2, 64, 16)),
    streams=("u4", (64, 1024)),
    mailboxes=("i8", (4, 4, 16)),
    mail_counts=("i8", (4, 4, 2)),
    received=("i8", 64),
    acked=("i8", 64),
    noc_counters=("i8", (2, 16)),
    noc_commands=("i8", (2, 4, 32)),
    random_lanes=("u4", 32),  # From here on, all lasts from launch to launch.
    condition_marks=("u1", 32),
    source_valid=("i8", (2, 2)),
    source_format=("i8", (2, 2)),
    unpack_bank=("i8", 2),
    math_bank=("i8", 2),
    slot_kinds=("i8", DST_SLOTS),
    config=("i8", 2 * CONFIG_WORDS),
    semaphores=("i8", 8),
    semaphore_limits=("i8", 8),
    mutexes=("i8", 8),
    flag_stack=("i8", (16, 2)),
    loaded_from=("i8", 64),  # The DST address of each recent SFPLOAD; a vector's origins have one bit for each.
    packers=("i8", (4, 4)),
)

TRANSFER = _record("act noc transaction call source target size value")

THREAD = _record(
    "world number local logged in_flight vectors "  # These last; the next are given for each launch.
    "core pipe part by_user image first_site own_address common_address own_arguments common_arguments "
    "state booting mailbox pc processor answer detailed starts entrances code_count "
    "library_start data_end cb_interface "
    "in_call call_pc callee call_sp call_fp call_cb open_call open_kind call_count "
    "depth furthest_access last_access line_pc line_steps logged_low stored_at stored_value "
    "wait_act wait_cb wait_address wait_value polls load_count "
    "in_flight_count released free_count",
    x=("i8", 33),  # Above its 32 bits, a register holds the marks and the origin of its value.
    arguments=("i8", 8),
    frame_pc=("i8", MOST_FRAMES),
    frame_fp=("i8", MOST_FRAMES),
    frame_row=("i8", MOST_FRAMES),
    recent_polls=("i8", (RECENT_POLLS, 2)),
    loads=("i8", (RECENT_LOADS, 6)),
    written_parts=("u1", LOCAL_BYTES // LOCAL_PART_BYTES),  # Of its own memory, which is cleared after a launch.
    free_vectors=("i8", VECTOR_COUNT),
)

world_at, core_at, pipe_at, thread_at, vector_at, transfer_at = map(
    viewer, (WORLD, CORE, PIPE, THREAD, VECTOR, TRANSFER)
)
image_at, cb_at = viewer(IMAGE), viewer(CB)
THREAD_BYTES, VECTOR_BYTES, TRANSFER_BYTES = THREAD.itemsize, VECTOR.itemsize, TRANSFER.itemsize
# numba reads the fields of a record as attributes, which a type checker cannot know.
World: TypeAlias = Any
Core: TypeAlias = Any
Pipe: TypeAlias = Any
Thread: TypeAlias = Any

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
    ENDLESS,
    TOO_MANY_EVENTS,
) = range(15)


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
