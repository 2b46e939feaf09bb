"""The RISC-V interpreter. A thread's whole state is in its record, so to suspend it is to return."""

from engine.events.tables import NONE
from engine.machine.compiled import bus, calling, rows, steps
from engine.machine.compiled import decoding as op
from engine.machine.compiled.scalars import MARKS, ORIGIN, TAG
from engine.machine.compiled.state import (
    BLOCKED,
    CODE_BASE,
    LOCAL_BASE,
    LOCAL_BYTES,
    RUNNING,
    SPINNING,
    STACK_OVERFLOW,
    TRAP,
    WILD_JUMP,
    WORD,
    Thread,
    fail,
    signed,
    thread_at,
    world_at,
)
from engine.machine.compiled.tensix.requests import STORE as STORE_VECTOR
from engine.native.compiling import compiled, inlined
from engine.native.pointers import address_of, call, read8, read64, read_signed32, write64

_RA = 1


@inlined
def _tag(a: int, b: int) -> int:
    """The marks of both operands, and the later of their origins."""
    return max(a, b) & ORIGIN | (a | b) & MARKS


@inlined
def _number(address: int) -> int:
    """Of the instruction at an address."""
    return (address & WORD) - CODE_BASE >> 2


@compiled
def _divide_or_multiply_high(operation: int, a: int, b: int) -> int:
    if operation == op.MULHU:
        return a * b >> 32
    if operation == op.MULHSU:
        return signed(a, 32) * b >> 32
    if operation == op.MULH:
        return signed(a, 32) * signed(b, 32) >> 32
    if not b:
        return WORD if operation in (op.DIV, op.DIVU) else a
    if operation in (op.DIVU, op.REMU):
        return a // b if operation == op.DIVU else a % b
    a, b = signed(a, 32), signed(b, 32)
    quotient = abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)
    return quotient if operation == op.DIV else a - quotient * b


@inlined
def _run(thread: Thread, fuel: int) -> int:
    """Until the thread must stop, or has used its fuel. `thread.pc` is then the instruction to run next."""
    x, code, local, pc, state = address_of(thread.x), thread.code, thread.local, thread.pc, RUNNING
    world, made = world_at(thread.world), 0
    stack_low, data_size = thread.stack_low, thread.data_end - LOCAL_BASE
    while True:
        row = code + 8 * pc
        operation, rd, immediate = read8(row), x + 8 * read8(row + 1), read_signed32(row + 4)
        a, b = read64(x + 8 * read8(row + 2)), read64(x + 8 * read8(row + 3))
        made += 1
        if operation >= op.BEGINS_LINE:
            operation -= op.BEGINS_LINE
            if not thread.in_call:
                steps.end_line(thread, pc)
        # Unoptimised code is mostly words that move to and from its stack, so those come first.
        offset = (a + immediate & WORD) - LOCAL_BASE
        if op.LW <= operation <= op.SW and not offset & ~(LOCAL_BYTES - 4):
            if operation == op.LW:
                write64(rd, read64(local + 2 * offset))
            else:
                write64(local + 2 * offset, b)
                stack_low = min(stack_low, offset) if offset >= data_size else stack_low
            pc += 1
            continue
        target = NONE
        if operation == op.ADDI:
            write64(rd, a + immediate & WORD | a & TAG)
        elif operation == op.LW or operation == op.LOAD_PART:
            address, kind = a + immediate & WORD, read8(row + 3)
            offset, size = address - LOCAL_BASE, 1 << (kind & 3)
            if 0 <= offset < LOCAL_BYTES:
                value = read64(local + 2 * (offset & ~3))
                if operation == op.LOAD_PART:
                    value = value >> 8 * (offset & 4 - size) & (1 << 8 * size) - 1 | value & TAG
            else:
                value = bus.load(thread, pc, address, size)
                if value < 0:
                    state = -value
                    break
            write64(rd, signed(value, 8 * size) & WORD | value & TAG if kind < 2 else value)
        elif operation == op.SW or operation == op.STORE_PART:
            address, size = a + immediate & WORD, 1 << read8(row + 1)
            offset = address - LOCAL_BASE
            if 0 <= offset < LOCAL_BYTES:
                place = local + 2 * (offset & ~3)
                if operation == op.STORE_PART:
                    shift = 8 * (offset & 4 - size)
                    part = (1 << 8 * size) - 1 << shift
                    b = read64(place) & WORD & ~part | b << shift & part | b & TAG
                write64(place, b)
                stack_low = min(stack_low, offset) if offset >= data_size else stack_low
            else:
                state = bus.store(thread, pc, address, size, b)
                if state != RUNNING:
                    pc, state = pc + (state == BLOCKED), abs(state)
                    break
        elif operation == op.ADD:
            write64(rd, a + b & WORD | _tag(a, b))
        elif operation == op.SLLI:
            write64(rd, a << immediate & WORD | a & TAG)
        elif operation == op.SRLI:
            write64(rd, (a & WORD) >> immediate | a & TAG)
        elif operation == op.SRAI:
            write64(rd, signed(a, 32) >> immediate & WORD | a & TAG)
        elif operation == op.ANDI:
            write64(rd, a & (immediate | TAG))
        elif operation == op.ORI:
            write64(rd, a | immediate & WORD)
        elif operation == op.XORI:
            write64(rd, a ^ immediate & WORD)
        elif operation == op.SLTI:
            write64(rd, int(signed(a, 32) < immediate) | a & TAG)
        elif operation == op.SLTIU:
            write64(rd, int(a & WORD < immediate & WORD) | a & TAG)
        elif operation == op.SUB:
            write64(rd, a - b & WORD | _tag(a, b))
        elif operation == op.AND:
            write64(rd, a & b & WORD | _tag(a, b))
        elif operation == op.OR:
            write64(rd, (a | b) & WORD | _tag(a, b))
        elif operation == op.XOR:
            write64(rd, (a ^ b) & WORD | _tag(a, b))
        elif operation == op.SLL:
            write64(rd, a << (b & 31) & WORD | _tag(a, b))
        elif operation == op.SRL:
            write64(rd, (a & WORD) >> (b & 31) | _tag(a, b))
        elif operation == op.SRA:
            write64(rd, signed(a, 32) >> (b & 31) & WORD | _tag(a, b))
        elif operation == op.SLT:
            write64(rd, int(signed(a, 32) < signed(b, 32)) | _tag(a, b))
        elif operation == op.SLTU:
            write64(rd, int(a & WORD < b & WORD) | _tag(a, b))
        elif operation == op.MUL:
            write64(rd, a * b & WORD | _tag(a, b))
        elif operation == op.JUMP:
            target = immediate
        elif operation == op.BEQ:
            target = immediate if not (a ^ b) & WORD else NONE
        elif operation == op.BNE:
            target = immediate if (a ^ b) & WORD else NONE
        elif operation == op.BLT:
            target = immediate if signed(a, 32) < signed(b, 32) else NONE
        elif operation == op.BGE:
            target = immediate if signed(a, 32) >= signed(b, 32) else NONE
        elif operation == op.BLTU:
            target = immediate if a & WORD < b & WORD else NONE
        elif operation == op.BGEU:
            target = immediate if a & WORD >= b & WORD else NONE
        elif operation == op.CALL or operation == op.CALL_REGISTER:
            target, hook = (immediate, read8(row + 3)) if operation == op.CALL else (_number(a + immediate), 0)
            if not 0 <= target < thread.code_count:
                state = fail(thread, WILD_JUMP, 0, a + immediate & WORD)
            elif thread.x[steps.SP] & WORD < thread.data_end:
                state = fail(thread, STACK_OVERFLOW, 0, 0)
            elif not thread.in_call:
                state = calling.enter(thread, pc, target)
            if hook and state == RUNNING:
                state = calling.run_hook(thread, pc, hook)
            if state == calling.SKIPPED:
                target, state = pc + 1, RUNNING
                calling.leave(thread, thread.library_start, target)
            if state != RUNNING:
                break
            write64(x + 8 * _RA, CODE_BASE + 4 * (pc + 1))
        elif operation == op.RETURN or operation == op.JUMP_REGISTER:
            target = _number(a + immediate)
            if not 0 <= target < thread.code_count:
                state = fail(thread, WILD_JUMP, 0, a + immediate & WORD)
                break
            if operation == op.RETURN:
                calling.leave(thread, pc, target)
        elif operation == op.VECTOR:
            request, c = immediate & 0xFF, read64(x + 8 * (immediate >> 8)) & WORD
            if request == STORE_VECTOR:
                steps.note_effect(thread, pc, True)
            value = call(world.vector_unit, address_of(thread), request << 32 | a & WORD, b << 32 | c)
            if value < 0:
                state = -value
                break
            write64(rd, value)
        elif operation == op.ECALL:
            state = calling.serve(thread, pc)
            if state != RUNNING:
                pc += not world.fault
                break
        elif operation >= op.MULH:
            write64(rd, _divide_or_multiply_high(operation, a & WORD, b & WORD) & WORD | _tag(a, b))
        elif operation != op.NOP:
            state = fail(thread, TRAP, 0, 0)
            break
        if target == NONE:
            pc += 1
        else:
            pc = target
            if made >= fuel:
                break
    thread.pc, thread.stack_low = pc, stack_low
    world.instructions += made
    return state


RUN, STOP = range(2)


def entry(thread_address: int, request: int, fuel: int) -> int:
    """RUN a thread for about `fuel` instructions, or STOP it for good in a step that says where it is."""
    thread = thread_at(thread_address)
    if request == STOP:
        if thread.in_call or thread.open_call == NONE or world_at(thread.world).fault:
            thread.furthest_access = NONE
            steps.note_effect(thread, thread.pc, False)
        return RUNNING
    state = _run(thread, fuel)
    if state == SPINNING:
        _forget_polls(thread)
    rows.flush(thread)
    return state


@inlined
def _forget_polls(thread: Thread) -> None:
    """Loads that saw no change order nothing, and the one that does will be logged in their place."""
    world = world_at(thread.world)
    for run in range(len(world.load_runs)):
        if world.load_runs[run, 1] - world.load_runs[run, 0] <= 4:
            world.load_runs[run, 0] = world.load_runs[run, 1] = 0
