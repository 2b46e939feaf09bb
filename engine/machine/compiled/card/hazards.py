"""Puts into words the accesses and NoC requests that the machine carried out, and that a card would not."""

import re
import struct
from collections.abc import Iterator

import numpy as np

from engine.machine.compiled import remarks
from engine.machine.compiled.card.run import Run
from engine.machine.compiled.image import Image
from engine.machine.compiled.noc import LARGEST_PACKETS
from engine.machine.compiled.state import LOCAL_BASE
from engine.machine.interface import Fault
from engine.placement.allocator import Line

_END_LINK = "Send the last of the linked transfers with linked = false, before any other request on that NoC."
_DELAYS = ("riscv_wait", "wait")  # These calls of the API watch the clock, and give the kernel nothing that they saw.
_INDEXED = re.compile(r"[\w.]+(?=\s*\[)")


def faults(run: Run) -> Iterator[Fault]:
    rows, seen = run.remarks[run.remarks["kind"] <= remarks.LINK_LEFT_OPEN], set[Line]()
    _, firsts = np.unique(rows["pc"].astype(np.int64) << 8 | rows["kind"], return_index=True)
    for kind, thread, call, pc, value, address in rows[np.sort(firsts)].tolist():
        if call < 0:
            # The firmware's part of L1 is read outside of any step, and a kernel ends outside of one too.
            own = run.events.calls_by_thread[thread]
            call, line = int(own[-1]) if len(own) else 0, run.images[thread].debug_info.line_at(pc)
        else:
            line = run.line_of(call)
        if kind in (remarks.LINK_BROKEN, remarks.LINK_LEFT_OPEN):
            opener = run.images[thread].debug_info.line_at(value)
            words, line = _of_link(run, kind, call, opener), line if kind == remarks.LINK_BROKEN else opener
        elif kind == remarks.PAST_ARRAY:
            if not run.name_of(call).startswith(("__ubsan", "array::")):
                continue  # It is a std::array of the API's own.
            words = _of_array(run.images[thread], address, value, line)
        else:
            words = _of_access(run, kind, run.name_of(call), value, address)
        if words and line not in seen:
            seen.add(line)
            yield run.fault_at(call, *words, line)


def _of_link(run: Run, kind: int, call: int, opener: Line) -> tuple[str, str, str] | None:
    if kind == remarks.LINK_LEFT_OPEN:
        what = "The kernel ends with this linked transfer open, so on a card the next request on its NoC hangs."
    else:
        what = (
            f"{run.name_of(call)} goes to other cores or on another virtual channel than the linked transfer at "
            f"{opener}, which is still open. On a card the NoC hangs."
        )
    return "deadlock", what, _END_LINK


def _of_array(image: Image, description: int, index: int, line: Line) -> tuple[str, str, str] | None:
    """The compiler describes a place by its file, line and column, and then by the address of the array's type."""
    data, source = image.call_graph.contents.data, image.texts.get(line.file, "")
    _, number, column, kind = struct.unpack_from("<4I", data, description - LOCAL_BASE)
    text = data[kind - LOCAL_BASE + 4 :].partition(b"\0")[0].decode(errors="replace")
    found = (
        _INDEXED.match("".join(source.split("\n")[number - 1 : number]), column - 1) if number == line.number else None
    )
    size = re.search(r"\[(\d+)\]", text)
    what = f"Index {index} lies outside {f'the array {found[0]}' if found else 'its array'}"
    what += f", which has {size[1]} elements." if size else "."
    return "out-of-bounds", f"{what} What lies beside it on a card is up to the compiler.", "Check the index's bounds."


def _of_access(run: Run, kind: int, name: str, size: int, address: int) -> tuple[str, str, str] | None:
    doer = f"A {name}" if name in ("load", "store") else name or "An access"
    match kind:
        case remarks.UNALIGNED:
            what = (
                f"{doer} uses {size} B at {address:#x}, which is no multiple of {size}. "
                f"The chip rounds the address down to {address & -size:#x}."
            )
            return "misaligned", what, "Align the address, or put the value together from narrower accesses."
        # The check of bounds tells of semaphores that were not declared.
        case remarks.IN_FIRMWARE if "semaphore" not in name.lower():
            what = f"{doer} writes {size} B at {address:#x}, which is the firmware's part of L1."
            return "out-of-bounds", what, "Take the address from a CB, a semaphore or a tensor."
        case remarks.PACKET_SIZE:
            largest = LARGEST_PACKETS[run.is_blackhole]
            what = f"{doer} asks the NoC for {size:,} B in one request, which must have from 1 to {largest:,}."
            advice = "Use noc_async_read or noc_async_write, which split it." if size else "Skip it when the size is 0."
            return "invalid-program", what, advice
        case remarks.INLINE_TO_L1:
            what = f"{doer} makes an inline write to L1 at {address:#x}, which can hang Blackhole's NoC."
            return "invalid-program", what, "Use InlineWriteDst::L1, or noc_async_write."
        case remarks.WORD_REUSED:
            what = (
                f"{doer} changes the semaphore at {address:#x} while a write is still sending it. "
                "On Blackhole the new value may be the one that is sent."
            )
            return "missing-barrier", what, f"Call noc_async_writes_flushed() before {name or 'it'}."
        case remarks.READS_CLOCK if name not in _DELAYS:
            what = f"{doer} reads the wall clock, which is not modelled: the number that it gets is no time."
            return (
                "invalid-program",
                what,
                "Time the code with DeviceZoneScopedN and `tilescope profile`. Wait with riscv_wait.",
            )
        case remarks.OVERTAKES_PACKER:
            what = (
                f"{doer} uses {size} B at {address:#x}, which the packer was only just told to write. "
                "The processor does not wait for the packer, so on a card it gets there first."
            )
            return "race", what, "Call PACK(tensix_sync()) between the pack and this access."
    return None
