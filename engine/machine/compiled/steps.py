"""Where a step begins and ends.

A step is a call from kernel code to the API that has an effect, or the kernel's own accesses to L1: one each in
straight code, and all of them together in a loop. In the user's own kernel, a line that does neither is a step too.
"""

from engine.events import tables
from engine.events.tables import NONE
from engine.machine.compiled import remarks, rows
from engine.machine.compiled.records.thread import LOCAL_BYTES, Thread
from engine.machine.compiled.records.world import World, world_at
from engine.machine.compiled.rows import LINE_SITE, LOAD_SITE, STORE_SITE, WORDS_A_CALL, call_at, row_count, take
from engine.machine.compiled.state import CALLS, FP, FRAMES, LOCAL_BASE, LOCALS, MOST_LINE_STEPS, SITES, SP, WORD, WORDS
from engine.native.compiling import compiled, inlined
from engine.native.pointers import read32, viewer, write32, write64
from engine.native.vectors import bits_of, load_row32, store_row32

API_CALL, ONE_ACCESS, LOADING_LOOP, STORING_LOOP, LINE = range(5)
_frame_at, _local_at = viewer(tables.FRAME), viewer(tables.LOCAL)
_SITE_BYTES = rows.SITE.itemsize
_FRAME_BYTES, _LOCAL_BYTES = tables.FRAME.itemsize, tables.LOCAL.itemsize


@compiled
def _site(world: World, thread: Thread, pc: int, callee: int) -> int:
    entry = world.site_numbers + 4 * (thread.first_site + 2 * pc + (callee == LINE_SITE))
    if not read32(entry):
        row = rows.site_at(take(world, SITES, _SITE_BYTES))
        row.thread, row.pc, row.callee = thread.number, pc, callee
        write32(entry, row_count(world, SITES, _SITE_BYTES))
    return read32(entry) - 1


@inlined
def _add_frame(world: World, parent: int, site: int, base: int) -> int:
    row = _frame_at(take(world, FRAMES, _FRAME_BYTES))
    row.parent, row.scope, row.base = parent, site, base
    return row_count(world, FRAMES, _FRAME_BYTES) - 1


@inlined
def _callers(world: World, thread: Thread) -> int:
    """The frame row of the innermost caller. Level 0 is the firmware, which is not shown."""
    known = thread.depth - 1
    while known > 0 and thread.frame_row[known] == NONE:
        known -= 1
    parent = thread.frame_row[known] if known > 0 else NONE
    for level in range(max(known, 0) + 1, thread.depth):
        site = _site(world, thread, thread.frame_pc[level], LOAD_SITE)
        parent = thread.frame_row[level] = _add_frame(world, parent, site, thread.frame_fp[level])
    return parent


@inlined
def _log_locals(world: World, thread: Thread, sp: int) -> None:
    """Each word of the kernel's frames that has changed. Local memory has eight bytes for a word and its tag."""
    lowest = max(sp - LOCAL_BASE, 0) & ~31
    thread.logged_low = min(thread.logged_low, lowest)
    for offset in range(lowest, LOCAL_BYTES, 32):
        now = load_row32(thread.local + 2 * offset)
        changed = bits_of(now != load_row32(thread.logged + 2 * offset)) & 0x5555
        if changed:
            store_row32(thread.logged + 2 * offset, now)
            for word in range(8):
                if changed >> 2 * word & 1:
                    row = _local_at(take(world, LOCALS, _LOCAL_BYTES))
                    row.call, row.address = thread.open_call, LOCAL_BASE + offset + 4 * word
                    row.value = read32(thread.local + 2 * offset + 8 * word)


@compiled
def end_step(thread: Thread) -> None:
    if thread.open_call != NONE:
        world = world_at(thread.world)
        rows.flush(thread)
        if world.timed:
            rows.log_tallies(thread)
        if thread.by_user and thread.vectors_read | thread.vectors_written:
            remarks.add_vectors(thread)
        call_at(world.table_start[CALLS] + thread.open_call * rows.CALL_BYTES).step = world.steps
        if world.detailed:
            write64(world.table_start[WORDS] + 8 * WORDS_A_CALL * thread.open_call, thread.call_cb)
        world.steps += 1
        thread.open_call = NONE


@compiled
def _begin_step(thread: Thread, kind: int, pc: int, callee: int) -> None:
    end_step(thread)
    world, in_call = world_at(thread.world), kind == API_CALL
    thread.open_call, thread.open_kind = row_count(world, CALLS, rows.CALL_BYTES), kind
    thread.call_cb = thread.line_pc = NONE
    thread.call_count += 1
    row, site = call_at(take(world, CALLS, rows.CALL_BYTES)), _site(world, thread, pc, callee)
    row.thread, row.site, row.step = thread.number, site, NONE
    row.frame = _add_frame(world, _callers(world, thread), site, thread.call_fp if in_call else thread.x[FP] & WORD)
    words = take(world, WORDS, 8 * WORDS_A_CALL)
    if not world.detailed:
        return
    write64(words, NONE)
    for register in range(8):
        write64(words + 8 + 8 * register, thread.arguments[register] & WORD)
    if row_count(world, LOCALS, 1) < world.most_bytes:
        _log_locals(world, thread, thread.call_sp if in_call else thread.x[SP] & WORD)


@inlined
def note_effect(thread: Thread, pc: int, stores: bool) -> None:
    """The instruction at `pc` is about to do something that others could see, so a step must be open."""
    if thread.in_call:
        if thread.open_call == NONE or thread.open_kind != API_CALL:
            _begin_step(thread, API_CALL, thread.call_pc, thread.callee)
            thread.furthest_access = thread.last_access = NONE
        return
    looping = pc <= thread.furthest_access
    kind = (STORING_LOOP if stores else LOADING_LOOP) if looping else ONE_ACCESS
    if thread.open_call != NONE and pc == thread.last_access and thread.open_kind == ONE_ACCESS:
        thread.open_kind = kind
    elif thread.open_call == NONE or not looping or thread.open_kind < kind:
        _begin_step(thread, kind, pc, STORE_SITE if stores else LOAD_SITE)
    thread.furthest_access, thread.last_access, thread.line_pc = max(thread.furthest_access, pc), pc, NONE


@compiled
def end_line(thread: Thread, next_pc: int) -> None:
    """A line of the user's kernel has ended, and `next_pc` begins another unless it is NONE."""
    thread.line_steps += 1
    if thread.line_steps <= MOST_LINE_STEPS:
        if thread.line_pc != NONE:
            _begin_step(thread, LINE, thread.line_pc, LINE_SITE)
        # The first rounds of a loop that only loads are stepped line by line, unless it is waiting for a change.
        if not thread.polls:
            end_step(thread)
            thread.furthest_access = NONE
        thread.line_pc = NONE if thread.polls else next_pc
    else:
        thread.line_pc = NONE
