"""Checks at the start that ttnn still has the names by which tilescope knows it.

A wait that the machine does not recognise would make a correct kernel seem to have left it out.
"""

import re
from collections.abc import Iterator
from functools import reduce
from types import ModuleType

from engine.hardware.chips import Chip
from engine.hosts.installed.boot.installation import Installation, Unusable
from engine.machine.compiled import hooks, release

_WAITS = (hooks.WAIT_FRONT, hooks.RESERVE_BACK, hooks.WAIT_EQUAL, hooks.WAIT_AT_LEAST)
# The headers that declare the waits. All the others are searched only for a wait that these lack.
_USUAL_HEADERS = ("hw/inc/api/dataflow/dataflow_api.h", "hw/ckernels/{chip}*/metal/llk_io/*.h")
_ALL_HEADERS = ("hw/inc/**/*.h", "hw/ckernels/{chip}*/**/*.h")
_BEFORE_NAME = re.compile(r"(?:template <([^<>]*)>)?[\w\s]*\bvoid\s+\Z")
# The letters that stand for a parameter's type in a symbol.
_TYPE_CODES = {"int": "i", "int32_t": "l", "uint32_t": "m", "volatile uint32_t*": "PVm"}
_IN_PYTHON = (
    *("decorators.FastOperation", "decorators.Operation", "Tensor", "MeshDevice", "KernelDescriptor"),
    *("open_device", "close_device"),
)


def check_headers(installation: Installation, chip: Chip) -> None:
    missing = [symbol for symbol, hook in hooks.KEPT_AS_CALLS.items() if hook in _WAITS]
    for patterns in (_USUAL_HEADERS, _ALL_HEADERS):
        folder = installation.root / "tt_metal"
        files = (file for pattern in patterns for file in folder.glob(pattern.format(chip=chip.name)))
        text = "\n".join(file.read_text(errors="replace") for file in files)
        missing = [
            one for one in missing if not any(re.fullmatch(symbol, one) for symbol in _symbols(_name(one), text))
        ]
        if not missing:
            return
    names = ", ".join(dict.fromkeys(map(_name, missing)))
    raise _unusable(f"ttnn {installation.version} has renamed {names}, or changed its parameters")


def check_package(ttnn: ModuleType) -> None:
    for name in _IN_PYTHON:
        try:
            reduce(getattr, name.split("."), ttnn)
        except AttributeError:
            raise _unusable(f"This ttnn has no ttnn.{name}") from None


def note_on(installation: Installation) -> str | None:
    if installation.version in release.TESTED:
        return None
    return f"This ttnn ({installation.version}) is untested, so a finding may be false: {release.THOSE_THAT_WORK}."


def _unusable(what: str) -> Unusable:
    return Unusable(
        f"{what}, so it cannot be the host. The fault is tilescope's, not your program's: {release.THOSE_THAT_WORK}."
    )


def _name(symbol: str) -> str:
    digits = re.split(r"\D", symbol.removeprefix("_Z"))[0]
    return symbol.removeprefix(f"_Z{digits}")[: int(digits)]


def _symbols(name: str, text: str) -> Iterator[str]:
    """A pattern for the symbols of each definition of a function. A template's parameters must all be flags."""
    for found in re.finditer(rf"{name}\(([^()]*)\)\s*\{{", text):
        if before := _BEFORE_NAME.search(text, max(found.start() - 200, 0), found.start()):
            types = (re.sub(r"\b(const |tt_l1_ptr |std::)|\s*\w+\s*$", "", one).strip() for one in found[1].split(","))
            flags = f"I(Lb[01]E){{{before[1].count(',') + 1}}}Ev" if before[1] else ""
            yield f"_Z{len(name)}{name}{flags}" + "".join(_TYPE_CODES.get(one, "unknown") for one in types)
