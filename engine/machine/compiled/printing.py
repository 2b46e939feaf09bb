"""Shows what kernels DPRINT, line by line, as tt-metal's print server would."""

import os
import re
import struct
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from engine.events.log import COMPUTE_PARTS, Thread
from engine.hardware import codec
from engine.hardware.cores import CoreCoord
from engine.hardware.formats import DataType
from engine.machine.compiled import state
from engine.machine.compiled.calling import ASSERTION, PRINT_HEADER_WORDS, PRINT_VALUE
from engine.machine.compiled.hardware import Hardware
from engine.machine.compiled.tensix.status import DATA_TYPES
from engine.program import READER

# The kinds of cpp/print.h.
_UNSIGNED, _SIGNED, _BOOLEAN, _CHARACTER, _REAL, _BFLOAT16, _TEXT, _TILE_SLICE, _POINTER = range(9)
_HEADER = struct.Struct(f"<{PRINT_HEADER_WORDS}q")
_FIELD = re.compile(r"\{\{|\}\}|\{(\d*)(?::([^{}]*))?\}")
_CORES = re.compile(r"(\d+)\s*,\s*(\d+)(?:\s*\)\s*-\s*\(\s*(\d+)\s*,\s*(\d+))?")
_SLICE_TYPES = DATA_TYPES | {24: DataType.UINT32, 30: DataType.UINT8}


def _entries(hardware: Hardware) -> Iterator[tuple[int, int, int, bytes]]:
    raw, position = hardware.table(state.PRINTS, np.dtype("u1")).tobytes(), 0
    while position < len(raw):
        thread, service, kind, size = _HEADER.unpack_from(raw, position)
        position += _HEADER.size + size
        yield thread, service, kind, raw[position - size : position]


def failed_condition(hardware: Hardware) -> str:
    return next((raw.decode(errors="replace") for _, service, _, raw in _entries(hardware) if service == ASSERTION), "")


class Printer:
    def __init__(self, threads: list[Thread], hardware: Hardware) -> None:
        self._threads, self._hardware = threads, hardware
        self._values: dict[int, list[object]] = defaultdict(list)
        self._unfinished: dict[int, str] = defaultdict(str)

    def show(self, to_the_end: bool = False) -> None:
        for thread, service, kind, raw in _entries(self._hardware):
            if service == PRINT_VALUE:
                self._values[thread].append(_value(kind, raw))
            elif service != ASSERTION:
                text = self._unfinished[thread] + _filled(raw.decode(errors="replace"), self._values.pop(thread, []))
                *lines, self._unfinished[thread] = text.split("\n")
                self._print(thread, lines)
        if not to_the_end:
            self._hardware.empty_table(state.PRINTS)
            return
        for thread, rest in self._unfinished.items():
            self._print(thread, [rest] if rest else [])

    def _print(self, number: int, lines: list[str]) -> None:
        thread = self._threads[number]
        processor = f"TR{COMPUTE_PARTS.index(thread.part)}" if thread.part else "NC" if thread.role == READER else "BR"
        for line in lines if _is_chosen_core(thread.core) and _is_chosen_processor(processor) else ():
            print(f"{thread.core.chip}:{thread.core.x}-{thread.core.y}:{processor}: {line}")


def _setting(name: str) -> str:
    """What the shell had set is kept under a name of ours, out of ttnn's sight."""
    return os.environ.get(f"TT_METAL_DPRINT_{name}", os.environ.get(f"TILESCOPE_DPRINT_{name}", ""))


def _is_chosen_core(core: CoreCoord) -> bool:
    """As TT_METAL_DPRINT_CORES says: all, worker, dispatch, x,y, (x,y),(x,y) or (x,y)-(x,y). Unset, it means all."""
    chosen = _setting("CORES").strip().lower()
    if chosen in ("", "all", "worker"):
        return True
    corners = (
        [int(number) for number in (x, y, last_x or x, last_y or y)] for x, y, last_x, last_y in _CORES.findall(chosen)
    )
    return any(x <= core.x <= last_x and y <= core.y <= last_y for x, y, last_x, last_y in corners)


def _is_chosen_processor(processor: str) -> bool:
    """As TT_METAL_DPRINT_RISCVS says, such as BR,NC or TR*."""
    names = re.findall(r"[A-Z]+\d?", _setting("RISCVS").upper())
    return not names or "ALL" in names or processor.startswith(tuple(names))


def _value(kind: int, raw: bytes) -> object:
    if kind in (_TEXT, _CHARACTER):
        return raw.decode(errors="replace")
    if kind in (_REAL, _BFLOAT16):
        return np.frombuffer(raw.rjust(4, b"\0"), f"f{max(len(raw), 4)}")[0]
    if kind == _TILE_SLICE:
        return _slice_text(raw)
    number = int.from_bytes(raw, "little", signed=kind == _SIGNED)
    return str(bool(number)).lower() if kind == _BOOLEAN else hex(number) if kind == _POINTER else number


def _slice_text(raw: bytes) -> str:
    (code, width, count, ends_rows), data = raw[:4], np.frombuffer(raw, np.uint8, offset=4)
    if (dtype := _SLICE_TYPES.get(code)) is None:
        return f"(a tile slice in format {code}, which is not modelled)"
    if dtype.is_block:
        # Each element comes with its exponent, and then its sign and digits.
        exponents, codes = data[: 2 * count].reshape(-1, 2).astype(np.int64).T
        codes <<= 8 - dtype.bits
        values = np.where(codes & 128, -1.0, 1.0) * (codes & 127) * 2.0 ** (exponents - 133)
    else:
        values = codec.decode(data[: count * dtype.itemsize], dtype)
    words = [f"{value:g}" if isinstance(value, float) else str(value) for value in values.tolist()]
    rows = [" ".join(words[start : start + width]) for start in range(0, count, max(width, 1))]
    return "".join(f"{row}\n" for row in rows) if ends_rows else " ".join(rows)


def _filled(template: str, values: list[object]) -> str:
    upcoming = iter(range(len(template)))

    def field(match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0][0]
        try:
            value = values[int(match[1]) if match[1] else next(upcoming)]
            return (
                format(value, match[2]) if match[2] else str(value).removesuffix(".0" * isinstance(value, np.floating))
            )
        except (IndexError, ValueError):
            return match[0]

    return _FIELD.sub(field, template)
