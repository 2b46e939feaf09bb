"""Runs a thread's translated code, and does the tasks that it hands over. To suspend a thread is to return."""

from engine.events import work
from engine.events.tables import NONE
from engine.machine.compiled import bus, calling, rows, steps, tallying
from engine.machine.compiled.records.thread import Thread, thread_at
from engine.machine.compiled.records.world import world_at
from engine.machine.compiled.riscv import decoding as op
from engine.machine.compiled.state import (
    A0,
    BLOCKED,
    RUNNING,
    SPINNING,
    STACK_OVERFLOW,
    TRAP,
    WILD_JUMP,
    WORD,
    bits,
    fail,
    signed,
)
from engine.machine.compiled.tensix.requests import STORE as STORE_VECTOR
from engine.native import stencils
from engine.native.compiling import compiled, inlined
from engine.native.pointers import address_of, call, read64


@compiled
def _divide(operation: int, a: int, b: int) -> int:
    if not b:
        return WORD if operation in (op.DIV, op.DIVU) else a
    if operation in (op.DIVU, op.REMU):
        return a // b if operation == op.DIVU else a % b
    a, b = signed(a, 32), signed(b, 32)
    quotient = abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)
    return quotient if operation == op.DIV else a - quotient * b


@inlined
def _stop(thread: Thread, state: int, pc: int) -> int:
    """`pc` is the instruction to run next."""
    thread.state, thread.pc = state, pc
    return -1


@inlined
def _forget_polls(thread: Thread) -> None:
    """Loads that saw no change order nothing, and the one that does will be logged in their place."""
    world = world_at(thread.world)
    for run in range(len(world.load_runs)):
        if world.load_runs[run, 1] - world.load_runs[run, 0] <= 4:
            world.load_runs[run, 0] = world.load_runs[run, 1] = 0


@compiled
def _run(thread: Thread, fuel: int) -> int:
    thread.state = RUNNING
    left = stencils.run(read64(thread.starts + 8 * thread.pc), address_of(thread), thread.local, fuel)
    world_at(thread.world).instructions += fuel - left
    if thread.state == SPINNING and not world_at(thread.world).routers:
        _forget_polls(thread)
        tallying.forget_polling(thread)
    rows.flush(thread)
    return thread.state


@compiled
def _do_rare_task(thread: Thread, task: int, pc: int, first: int, second: int) -> int:
    if task == op.RUN:
        return _run(thread, second)
    if op.DIV <= task <= op.REMU:
        thread.tallies[work.DIVISIONS] += 1
        return _divide(task, first, second & WORD)
    if task == op.BEGIN_LINE or task == op.END_LINE:
        if not thread.in_call:
            steps.end_line(thread, pc if task == op.BEGIN_LINE else NONE)
    elif task == op.KEEP_ARGUMENTS:
        for register in range(len(thread.arguments)):
            thread.arguments[register] = thread.x[A0 + register]
    elif task == op.ECALL:
        state = calling.serve(thread, pc)
        return 0 if state == RUNNING else _stop(thread, state, pc + (not world_at(thread.world).fault))
    elif task == op.STOP:
        if thread.in_call or thread.open_call == NONE or world_at(thread.world).fault:
            thread.furthest_access = NONE
            steps.note_effect(thread, thread.pc, False)
    elif task == op.OVERFLOW:
        return _stop(thread, fail(thread, STACK_OVERFLOW, 0, 0), first)
    else:
        return _stop(thread, fail(thread, WILD_JUMP if task == op.WILD_JUMP else TRAP, 0, first), pc)
    return 0


def entry(thread_address: int, packed: int, second: int) -> int:
    """The scheduler asks to RUN a thread on some fuel, or to STOP it for good in a step that says where it is."""
    thread, task, first = (
        thread_at(thread_address),
        bits(packed, op.DETAIL_SHIFT - 1, 0),
        packed >> op.FIRST_SHIFT & WORD,
    )
    detail, pc = bits(packed, op.PC_SHIFT - 1, op.DETAIL_SHIFT), bits(packed, op.FIRST_SHIFT - 1, op.PC_SHIFT)
    if op.SB <= task <= op.SW:
        state = bus.store(thread, pc, first, op.size_of(task), second)
        return 0 if state == RUNNING else _stop(thread, abs(state), pc + (state == BLOCKED))
    if op.LB <= task <= op.LHU:
        answer = bus.load(thread, pc, first, op.size_of(task))
    elif task == op.END_CALL:
        if thread.open_kind == steps.API_CALL:
            steps.end_step(thread)
        return 0
    elif task == op.VECTOR:
        thread.vector_pc = pc
        if detail == STORE_VECTOR:
            steps.note_effect(thread, pc, True)
        answer = call(world_at(thread.world).vector_unit, thread_address, detail << 32 | first, second)
    elif task == op.HOOK:
        answer = -calling.run_hook(thread, pc, detail)
    else:
        return _do_rare_task(thread, task, pc, first, second)
    return answer if answer >= 0 else _stop(thread, -answer, pc)
