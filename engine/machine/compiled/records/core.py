"""A Tensix core: its circular buffers, its NoC registers and its coprocessor."""

from typing import Annotated

from engine.hardware.addresses import DST_SLOTS
from engine.native.records import Address, Bytes, Halfwords, Integers, Words, layout_of, viewer_of

CONFIG_WORDS, MOST_EXPANDED = 256, 1 << 15


class Core:
    dst: Annotated[Halfwords, 1024, 16]  # See tensix/dst.py.
    dst_marks: Annotated[Bytes, 1024, 16]
    dst_valid: Annotated[Bytes, 1024]  # A row that is not valid has been cleared.
    sources: Annotated[Words, 2, 2, 64, 16]  # SrcA and SrcB, with two banks each.
    source_marks: Annotated[Bytes, 2, 2, 64, 16]
    streams: Annotated[Words, 64, 1024]  # The registers of each stream of the NoC's overlay.
    mailboxes: Annotated[Integers, 4, 4, 16]  # A ring of words for each sender and receiver.

    # These are cleared for each launch.
    mail_counts: Annotated[Integers, 4, 4, 2]  # The words that each ring was sent, and those that were taken.
    received: Annotated[Integers, 64]  # The pages pushed to each CB, and those popped.
    acked: Annotated[Integers, 64]
    noc_counters: Annotated[Integers, 2, 16]  # For each NoC, what its barriers look at.
    noc_commands: Annotated[Integers, 2, 4, 32]  # For each NoC, the registers of its four command buffers.

    # From here on, all lasts from launch to launch.
    random_lanes: Annotated[Words, 32]  # The state of the vector unit's generator.
    condition_marks: Annotated[Bytes, 32]  # Those of the values that `lane_flags` came from.
    source_valid: Annotated[Integers, 2, 2]  # Whether the matrix unit has each bank of each source.
    source_format: Annotated[Integers, 2, 2]  # The format that it was unpacked to.
    unpack_bank: Annotated[Integers, 2]  # The bank of each source that its unpacker fills.
    math_bank: Annotated[Integers, 2]  # The one that the matrix unit reads.
    slot_kinds: Annotated[Integers, DST_SLOTS]  # How each slot of DST was last written; see tensix/dst.py.
    config: Annotated[Integers, 2 * CONFIG_WORDS]  # Two banks of settings; see tensix/config.py.
    semaphores: Annotated[Integers, 8]  # The coprocessor's own, which are not those in L1.
    semaphore_limits: Annotated[Integers, 8]
    mutexes: Annotated[Integers, 8]  # Zero for one that is free.
    flag_stack: Annotated[Integers, 16, 2]  # Earlier pairs of `lane_flags` and `uses_flags`.
    loaded_from: Annotated[Integers, 64]  # The DST address of each recent SFPLOAD.
    packers: Annotated[Integers, 4, 4]  # Where each writes its next data and exponents, and how much it has packed.

    blackhole: int
    node: int
    l1: Address
    x: int  # Its logical coordinates.
    y: int
    cbs: Address  # The program's records of `CircularBuffer`.
    cb_count: int
    used_l1: int  # The highest end of any launch's CBs. Below it bytes are stale, and above it never written.
    semaphore_base: int  # The offset of semaphore 0 in L1.
    declared_semaphores: int  # One bit for each.

    local_registers: Address  # The vector unit's records of `Vector`.
    lane_flags: int  # One bit for each lane that is enabled.
    uses_flags: int  # If not, every lane is enabled.
    flag_depth: int  # The entries of `flag_stack`.
    lane_config: int  # The vector unit's modes, as SFPCONFIG sets them.
    config_start: int  # Where the running thread's bank of `config` starts.
    condition_origins: int  # The `Vector.origins` of the values that `lane_flags` came from.
    load_count: int  # The latest entry of `loaded_from`.

    packing_run: int  # One bit for each packer that goes on writing where it left off.
    computing: int  # Math has acquired a section of DST, and has not committed it.
    packing: int  # The packer has waited for a section, and has not released it.
    pack_half: int  # The half of DST that is packed next.
    logged_dst: int  # The two words of the core's last row in the STATUSES table; see tensix/status.py.
    logged_settings: int
    uses_streams: int  # `streams` has been written, and must be cleared.
    narrow_is_high: int  # An access of 16 bits to DST goes to the upper half of a wide row.
    written_slots: int  # One bit for each slot of DST that must be wiped before the next launch.
    section_start: int  # The first row of DST that math has acquired.


class CircularBuffer:
    """As in events/states.py."""

    index: int
    address: int
    size: int
    page_size: int
    aliased: int


class Pipe:
    """What each of the coprocessor's three threads has of its own."""

    expanded: Annotated[Words, MOST_EXPANDED]  # The instructions that a macro or a replay has given.
    has_given_way: int  # Before the SEMINIT that it is at.

    # From here on, all lasts from launch to launch.
    settings: Annotated[Integers, 256]  # See tensix/config.py.
    counters: Annotated[Integers, 3]  # The rows of SrcA, SrcB and DST that the matrix and vector units are at.
    carriage_returns: Annotated[Integers, 3]  # Those that they can go back to.
    positions: Annotated[Integers, 3, 2, 4]  # For two unpackers and the packer, for input and output: X, Y, Z and W.
    position_returns: Annotated[Integers, 3, 2, 4]  # Those that they can go back to.
    registers: Annotated[Integers, 64]  # For general use.
    mop: Annotated[Integers, 9]  # The template of the macro expander.
    replay: Annotated[Integers, 32]  # Recorded instructions.

    fidelity: int  # The phase of the next multiplication.
    bias: int  # On Wormhole, the second set of address modes is in use.
    mop_mask: int  # The upper half of the next macro's mask.
    replay_index: int  # The entry of `replay` that is recorded next.
    replay_left: int  # How many are still to be recorded.
    replay_runs: int  # They are run as they are recorded.
    next_expanded: int  # The entries of `expanded` that have run.
    expanded_count: int


class Vector:
    """A value of the vector unit. A product that nothing has needed yet is kept as two factors, for a sum to fuse."""

    lanes: Annotated[Words, 32]
    marks: Annotated[Bytes, 32]
    origins: int  # One bit for each entry of `Core.loaded_from` that it depends on.
    left: Address  # The factors of such a product.
    right: Address
    negated: int  # The product's sign is turned.
    last_used: int  # The count of `Thread.vectors_made` when it was made or last used; NONE if it needs no register.


CORE, CB, PIPE, VECTOR = map(layout_of, (Core, CircularBuffer, Pipe, Vector))
CB_BYTES = CB.itemsize
core_at, cb_at, pipe_at, vector_at = viewer_of(Core), viewer_of(CircularBuffer), viewer_of(Pipe), viewer_of(Vector)
VECTOR_BYTES = VECTOR.itemsize
