"""One of a core's five RISC-V processors, with its binary and its transfers. A `pc` is an instruction's number."""

from typing import Annotated

from engine.events.work import TALLY_COUNT
from engine.native.records import Address, Bytes, Integers, layout_of, viewer_of

LOCAL_BYTES, LOCAL_PART_BYTES = 0x10000, 512
MOST_FRAMES, VECTOR_COUNT, RECENT_LOADS, RECENT_POLLS = 256, 256, 256, 4
WATCHED_WORDS = 128
# The columns of a thread's recent loads.
LOAD_NUMBER, LOAD_ADDRESS, LOAD_SIZE, LOAD_BEFORE, LOAD_VALUE, LOAD_MARKS = range(6)
# The firmware's variables that booting sets.
VARIABLES = (
    *("cb_interface", "rta_l1_base", "crta_l1_base", "sem_l1_base", "my_x", "my_y"),
    *("my_logical_x_", "my_logical_y_", "my_relative_x_", "my_relative_y_"),
)


class Thread:
    x: Annotated[Integers, 33]  # Above its 32 bits, a register holds the marks and the origin of its value.
    arguments: Annotated[Integers, 8]  # The registers at the latest call to the API.
    # For each level of the kernel's stack: its caller's pc and frame pointer, and its row of FRAMES or NONE.
    frame_pc: Annotated[Integers, MOST_FRAMES]
    frame_fp: Annotated[Integers, MOST_FRAMES]
    frame_row: Annotated[Integers, MOST_FRAMES]
    recent_polls: Annotated[Integers, RECENT_POLLS, 2]  # An address, and what was last loaded from it.
    watched: Annotated[Integers, WATCHED_WORDS, 2]  # With a fabric: an address, and `World.progress` at its last load.
    loads: Annotated[Integers, RECENT_LOADS, 6]  # Those that a value may have come from.
    request_tags: Annotated[Integers, 2]  # The two addresses of its latest NoC request, each with its tag.
    written_parts: Annotated[Bytes, LOCAL_BYTES // LOCAL_PART_BYTES]  # Of `local`, which is cleared after a launch.
    recent_remarks: Annotated[Integers, 32]  # See remarks.py.
    open_links: Annotated[Integers, 2, 2]  # For each NoC, the route of a linked transaction or zero, and its pc.
    free_vectors: Annotated[Integers, VECTOR_COUNT]  # A stack of numbers among `vectors`.
    live_vectors: Annotated[Bytes, VECTOR_COUNT]  # When each recent vector was made, the others that were used later.
    tallies: Annotated[Integers, TALLY_COUNT]  # What it has done that the WORK table does not have yet.

    # These never change.
    world: Address
    number: int
    local: Address  # Its own memory, with eight bytes for a word and its tag.
    logged: Address  # The same, as the LOCALS table has it so far.
    in_flight: Address  # Its records of `Transfer`.
    vectors: Address  # The records of `Vector` that SFPI's handles stand for.

    # These are given for each launch.
    core: Address
    pipe: Address  # Zero for a dataflow kernel.
    part: int  # Its position among unpack, math and pack; or NOT_COMPUTE.
    by_user: int
    image: Address
    first_site: int  # Where its binary's part of `World.site_numbers` starts.
    own_address: int  # The offsets in L1 of its own runtime arguments and of the common ones, and their counts.
    common_address: int
    own_arguments: int
    common_arguments: int

    # From here on, all is cleared when it boots.
    state: int  # Why it last stopped running, as state.py numbers it.
    booting: int  # The kernel has not begun.
    mailbox: int  # Its number among the senders and receivers of `Core.mailboxes`.
    pc: int
    # A stencil reaches only the thread. So these are copied from the world and the image, but for `answer`, where
    # the processor's entry point leaves its result.
    processor: Address
    answer: int
    detailed: int
    starts: Address
    entrances: Address
    code_count: int
    library_start: int
    data_end: int  # The address above its variables, which the stack must not pass.
    cb_interface: int  # The offset of its CB pointers in its own memory; negative if it has none.

    # The call from the kernel to the API: whether it is in one, from where to where, and with which registers.
    in_call: int
    call_pc: int
    callee: int
    call_sp: int
    call_fp: int
    call_cb: int  # The CB that the step has acted on, or NONE.
    open_call: int  # The row of CALLS of the step that has begun, or NONE.
    open_kind: int  # See steps.py.
    call_count: int
    depth: int  # The levels of the kernel's stack.
    furthest_access: int  # The highest pc of the kernel's recent accesses to L1. One that is no higher is in a loop.
    last_access: int
    line_pc: int  # The start of a line that has made no step yet, or NONE.
    line_steps: int  # The lines that it has ended.
    logged_low: int  # The lowest offset in `logged` that is in use.
    stored_at: int  # Its last store to L1. To repeat it is no progress.
    stored_value: int
    address_tag: int  # The register that held the address of its latest access beyond its own memory.
    vector_pc: int  # The instruction that last asked for a vector operation.

    # What it waits for, as the columns of an action. `wait_act` is NONE unless the wait is one of the API's.
    wait_act: int
    wait_cb: int
    wait_address: int
    wait_value: int
    polls: int  # The loads in a row that saw nothing new.
    changes_seen: int  # Its core's entry of `World.changes_at` when it last stopped.
    load_count: int
    in_flight_count: int
    released: int  # The scheduler lets its barrier end.
    free_count: int  # The entries of `free_vectors`.
    vectors_made: int
    slow_vector: int  # The result of the last instruction, if that takes two cycles; see tallying.py.

    # These serve the remarks on a user's kernel.
    vectors_read: int  # One bit for each register of the vector unit that the step has used.
    vectors_written: int
    sections: int  # Those of DST that it has committed or released.
    masked_sections: int  # One more than the last that it packed with a mask.
    packed_start: int  # The bytes of L1 that the packer may still be writing.
    packed_end: int
    stored_size: int


class Image:
    """What booting a processor needs of its binary."""

    variables: Annotated[Integers, len(VARIABLES)]  # The offset of each in `data`; negative if it is not there.
    data: Address  # The first contents of the processor's own memory.
    data_size: int
    starts: Address  # For each instruction, the address of its translation, and that at which it is called.
    entrances: Address
    code_count: int
    library_start: int  # The first pc that is the API's, and not the kernel's.
    start: int  # The pc to boot at.


class Transfer:
    """One that has not landed. Its fields are those of its action; see events/tables.py."""

    act: int
    noc: int
    transaction: int
    call: int
    source: int
    target: int
    size: int
    value: int
    word_source: int  # Where `value` came from, if one word is written.


THREAD, IMAGE, TRANSFER = map(layout_of, (Thread, Image, Transfer))
thread_at, image_at, transfer_at = viewer_of(Thread), viewer_of(Image), viewer_of(Transfer)
THREAD_BYTES, TRANSFER_BYTES = THREAD.itemsize, TRANSFER.itemsize
