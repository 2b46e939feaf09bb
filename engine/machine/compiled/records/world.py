"""The chips, which are all alike, and the launch that they are running."""

from typing import Annotated

from engine.hardware.addresses import MOST_CHIPS, NODE_COUNT
from engine.hardware.matrix_unit import WEIGHT_BYTES
from engine.native.records import Address, Bytes, Integers, Words, layout_of, viewer_of

TABLE_COUNT, LOAD_RUNS, MOST_RUNS = 16, 4, 512


class World:
    """Only one thread runs at a time, so what it has yet to log is here too."""

    scratch: Annotated[Words, 64, 16]  # For one instruction's own use.
    # For each face of SrcA and fidelity phase: the face that was multiplied last, the weights made from it, and
    # which of its bits counted.
    weighed_faces: Annotated[Words, 16, 256]
    weights: Annotated[Bytes, 16, WEIGHT_BYTES]
    weighed_bits: Annotated[Integers, 16]
    memory_of: Annotated[Integers, MOST_CHIPS * NODE_COUNT]  # The address of each node's first byte.
    changes_at: Annotated[Integers, MOST_CHIPS * NODE_COUNT]  # With a fabric, it grows as a core's memory changes.
    endpoints: Annotated[Integers, NODE_COUNT]  # The node of chip 0 that answers at each NoC coordinate, or NONE.
    hops: Annotated[Integers, MOST_CHIPS]  # The routers by which a packet has yet to leave.
    table_start: Annotated[Integers, TABLE_COUNT]  # The address of each table's first row, and of its next.
    table_end: Annotated[Integers, TABLE_COUNT]
    # Runs of L1 that are not logged yet: a start, an end and, but for loads, a format.
    load_runs: Annotated[Integers, LOAD_RUNS, 2]
    unpack_runs: Annotated[Integers, 2, 3]
    pack_runs: Annotated[Integers, MOST_RUNS, 3]

    # As in `Chip`.
    blackhole: int
    l1_size: int
    l1_base: int
    dram_size: int
    dram_alignment: int
    marks_shift: int  # From the address of a byte to that of its mark.

    # The entry points; see entries.py.
    processor: Address
    journal: Address
    noc: Address
    coprocessor: Address
    matrix_unit: Address
    mover: Address
    unpacker: Address
    packer: Address
    vector_unit: Address

    routers: Address  # The records of `Router`, by chip and channel. Zero if there is no fabric.
    router_bytes: int  # The size of a router's memory.
    header_bytes: int  # Of a packet.
    has_2d_routes: int
    fabric_start: int  # The part of the firmware's L1 in which kernels keep their connections and headers.
    fabric_end: int

    threads: Address  # Those of a core lie together.
    thread_count: int
    site_numbers: Address  # For each place in the binaries, its row of the SITES table plus one.
    steps: int  # The calls that have ended.
    instructions: int  # Those that all processors have run.
    clock: int  # What a kernel reads as the time.
    progress: int  # It grows with anything that could end another thread's wait.
    random: int  # The state of the generator that shuffles the schedule; zero for the usual order.
    idle_instructions: int  # Those run since `progress` last grew.
    # The limits of a launch; see engine/limits.py.
    most_instructions: int
    most_calls: int
    most_bytes: int
    detailed: int  # The launch is being run again, to fill the tables of its detail.
    timed: int  # It fills the WORK table.
    memory: Address  # The first byte of all the nodes' memory.
    known_blocks: Address  # For each block of memory, the last `launch_number` that had no need to keep it.
    launch_number: int  # From 1 to 255, and round again.

    # The vector operations that are logged, and where; see tensix/vector/watch.py.
    watched_thread: Address  # Zero for none.
    watched_call: int
    watched_lane: int
    watch_rows: Address
    watch_count: int

    fault: int  # What ended the launch, as state.py numbers it.
    fault_thread: int
    fault_value: int  # The meaning of these two depends on the fault; see faults.py.
    fault_address: int

    pending: int  # The journal has something to log.
    changed_slots: int  # One bit for each slot of DST.
    status_changed: int  # The sections of DST or the settings may have changed.
    pack_run_count: int
    last_load_run: int  # The one of `load_runs` that was begun last.
    has_signalled: int  # A library's kernel has signalled a semaphore, so another core gets its turn.
    used_matrix_unit: int

    # The run of scalar stores that is not logged yet, as offsets in L1, and the rule of its write.
    store_start: int
    store_end: int
    store_rule: int
    # The bytes that it was made from, the write before which they were read, and the number of that load.
    store_source: int
    store_source_size: int
    store_before: int
    store_origin: int


WORLD, world_at = layout_of(World), viewer_of(World)
