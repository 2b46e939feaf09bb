"""Puts into words what stopped a C++ kernel."""

import os
import re
from pathlib import Path

import numpy as np

from engine import address_space, limits
from engine.events.log import Events
from engine.hardware.addresses import split_address
from engine.hardware.chips import Chip
from engine.machine.compiled import hooks, printing, release, state, toolchain
from engine.machine.compiled.binaries import DoesNotCompile
from engine.machine.compiled.hardware import Hardware
from engine.machine.compiled.image import Image
from engine.machine.compiled.tensix import opcodes
from engine.machine.compiled.tensix.requests import REASONS
from engine.machine.corners import corners_of, out_of_order
from engine.machine.interface import Fault
from engine.placement.allocator import Line

_PLACE = re.compile(r"(?P<file>[^\s:(>][^:\n(]*):(?P<line>\d+)(?::\d+)?[:)]")
_ERROR = re.compile(r"error: (.*)")
_OPCODE_NAMES = {number: name for name, number in vars(opcodes).items() if name.isupper()}
_INVALID, _OUTSIDE, _ENDLESS = "invalid-program", "out-of-bounds", "deadlock"
_OURS = (
    "The fault is tilescope's, not the kernel's. Other calls or another release may avoid it: "
    f"{release.THOSE_THAT_WORK}."
)


def of_compiler(failure: DoesNotCompile, root: Path) -> Fault:
    """It lies at the first line of the kernel's own code that the compiler names for its first error."""
    source, output = failure.source, failure.output
    errors = list(_ERROR.finditer(output))
    message = errors[0][1] if errors else output.strip()
    start = output.rfind("\n", 0, errors[0].start()) + 1 if errors else 0
    end = errors[1].start() if len(errors) > 1 else len(output)
    # After the error come the notes that say who used the faulty code, and before it the lines that included it.
    named = [*_PLACE.finditer(output, start, end), *reversed(list(_PLACE.finditer(output, 0, start)))]
    lines = [
        Line(os.path.realpath(failure.build.folder / one["file"].split(" from ")[-1]), int(one["line"]))
        for one in named
    ]
    own = [
        line
        for line in lines
        if Path(line.file).is_relative_to(source.file.parent) and not line.file.startswith(str(root / "tt_metal"))
    ]
    line = own[0] if own else Line(str(source.file), 1)
    within = f" (in {lines[0]})" if lines and lines[0] != line else ""
    more = f" The compiler found {len(errors) - 1} more." if len(errors) > 1 else ""
    # A line that merely includes a header has no part in that header's error.
    involved = [Path(line.file) for line in lines[: len(_PLACE.findall(output, start, end))]]
    advice = _advice_on_compiling(source.by_user, message, involved, root)
    whose = "" if source.by_user else "kernel"
    said = f"{message}{within}.".replace("?.", "?")
    return Fault(_INVALID, f"{source.name} does not compile: {said}{more}", advice, line, whose)


def _advice_on_compiling(by_user: bool, message: str, involved: list[Path], root: Path) -> str:
    if not by_user and message.endswith("file not found"):
        return "This release of ttnn lacks a file that its own kernel includes. Try another release."
    if not by_user or "__builtin_rvtt" in message:
        return _OURS
    # Our start-up code comes after the kernel, so it also meets a brace that the kernel has left open.
    folders = [root / "tt_metal", root / "ttnn/cpp", *([toolchain.folder()] if "undeclared" in message else [])]
    is_elsewhere = involved and all(any(map(file.is_relative_to, folders)) for file in involved)
    if not is_elsewhere or message.startswith("static assertion") or "kernel_main" in message:
        return "Correct it, and run again."
    return (
        "The error lies outside your code, so check the macros and includes that come before it. If they are right, "
        f"the fault is tilescope's, and another release may avoid it: {release.THOSE_THAT_WORK}."
    )


def of_launch(events: Events, hardware: Hardware, chip: Chip, images: list[Image]) -> Fault | None:
    world = hardware.world
    if not world["fault"]:
        return None
    number = int(world["fault_thread"])
    thread, record, calls = events.threads[number], hardware.threads[number], events.calls_by_thread[number]
    site = events.site_of(int(calls[-1])) if len(calls) and record["depth"] else None
    doer = site.name if site and record["in_call"] else f"The {thread.noun}"
    kind, what, advice = _describe(hardware, record, chip, doer)
    line = site.line if site and record["in_call"] else images[number].debug_info.line_at(int(record["pc"]))
    # SFPI's operators are in the library, and the user's code that calls them may have been called from there too.
    caller = ((int(record["x"][state.RA]) & state.WORD) - state.CODE_BASE >> 2) - 1
    if world["fault"] == state.TOO_MANY_LIVE_VECTORS and 0 <= caller < images[number].library_start:
        line = images[number].debug_info.line_at(caller)
    whose = "" if thread.by_user else thread.noun
    return Fault(kind, what, advice, line if record["depth"] else thread.home, whose, core=thread.core)


def _describe(hardware: Hardware, thread: np.void, chip: Chip, doer: str) -> tuple[str, str, str]:
    fault, value, address = (int(hardware.world[name]) for name in ("fault", "fault_value", "fault_address"))
    match fault:
        case state.WILD_ADDRESS:
            where = "through a null pointer" if address < 4 else "where the core has no memory"
            what = f"{doer} uses {value} B at {address:#x}, {where}."
            return _OUTSIDE, what, f"L1 ends at {chip.l1_size:#x}. Check how the address is worked out."
        case state.WILD_JUMP:
            what = f"{doer} jumps to {address:#x}, where there is no code."
            return _OUTSIDE, what, "Look for a bad function pointer, or for a write past the end of a local array."
        case state.STACK_OVERFLOW:
            what = f"{doer} overflows its stack, {thread['depth'] - 1} calls deep."
            return _OUTSIDE, what, "Look for a recursion without end, or move a large local array to a CB."
        case state.TRAP:
            what = f"{doer} reaches a trap, or the end of a function that should return a value."
            return _INVALID, what, "Check the conditions that lead to this line."
        case state.FAILED_ASSERT:
            return (
                _INVALID,
                f"ASSERT({printing.failed_condition(hardware)}) fails.",
                "The locals at this step show why.",
            )
        case state.MISSING_ARGUMENT:
            name, given = (
                ("common", thread["common_arguments"])
                if address == hooks.COMMON_ARGUMENT
                else ("runtime", thread["own_arguments"])
            )
            what = f"{doer} reads {name} argument {value}, but this core was given {given}."
            return _OUTSIDE, what, "Pass it from the host, or correct the index."
        case state.UNKNOWN_NODE:
            what = (
                f"{doer} addresses NoC coordinates ({value & 63},{value >> 6}), which are no worker and no DRAM bank."
            )
            return (
                _OUTSIDE,
                what,
                "A kernel needs the coordinates that worker_core_from_logical_core gives, not logical ones.",
            )
        case state.BEYOND_MEMORY:
            what = f"{doer} moves {value:,} B at {chip.address_name(address)}, past the end of that memory."
            return _OUTSIDE, what, "Check the address and the size."
        case state.REVERSED_CORNERS:
            return out_of_order(doer, corners_of(address >> 12, address & 0xFFF), value)
        case state.UNMODELLED_REGISTER:
            return (
                _INVALID,
                f"{doer} uses the hardware register at {address:#x}, which is not modelled by tilescope.",
                _OURS,
            )
        case state.UNMODELLED_TRANSFER:
            what = f"{doer} uses NoC byte enables or an atomic other than an increment, which are not modelled."
            return _INVALID, what, _OURS
        case state.NO_ROUTE:
            fate = "is to go on, but no link leads that way" if value else "is neither delivered nor sent on"
            what = f"{doer} sends a packet that reaches chip {address} and there {fate}."
            advice = "Check the route in its header: the count of hops, and the connection's direction."
            return _OUTSIDE, what, f"{advice} A route that is written for a 1D fabric does not serve a 2D one."
        case state.OVERSIZED_PACKET:
            what = f"{doer} sends a packet of {value:,} B, but a router's slot holds only {address:,} B."
            return _OUTSIDE, what, "Send the bytes in several packets."
        case state.UNMODELLED_PACKET:
            what = f"{doer} sends a packet with a command ({value}) that routers do not carry out."
            return _INVALID, what, "Use a unicast write, an inline write, a scatter write or an increment."
        case state.STRAY_PACKET:
            node, offset = split_address(address)
            place = f"{offset:#x} at ({node & 63},{node >> 6}) of chip {value}"
            what = f"{doer} sends a packet to {place}, where there is no memory."
            return _OUTSIDE, what, "Check the NoC address in its header."
        case state.UNMODELLED_INSTRUCTION:
            instruction = (
                f"{_OPCODE_NAMES.get(value >> 24, 'a Tensix instruction')} ({value:#010x}) {REASONS[address]}".rstrip()
            )
            return _INVALID, f"{doer} uses {instruction}, which is not modelled by tilescope.", _OURS
        case state.TOO_MANY_LIVE_VECTORS:
            return (
                _INVALID,
                f"At least {value} SFPI vectors are live here, and the vector unit has {address} registers, so the "
                "vendor's compiler would refuse this kernel. The count is tilescope's estimate of that compiler's.",
                "Use each vector sooner after it is made, or keep some in spare rows of DST.",
            )
        case state.ENDLESS:
            limit = f"{limits.MAX_CALLS:,} calls on one core" if value > limits.MAX_CALLS else "instructions"
            return (
                _ENDLESS,
                f"{doer} is in a loop that does not end within the limit of {limit}.",
                "Check the loop's condition.",
            )
    what = f"The launch makes more than the limit of {2 * address_space.launch_bytes() >> 20:,} MiB of events."
    return _INVALID, what, "Use smaller tensors, or look for a loop that does not end."
