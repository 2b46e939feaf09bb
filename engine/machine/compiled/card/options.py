"""What clang is asked for in a user's kernel, beyond building it."""

from pathlib import Path

from engine.cache import filled
from engine.machine.compiled import toolchain

# clang's name for each warning that gcc's -Wall has too, and gcc's.
SHARED_WARNINGS = {
    **{name: name for name in ("sign-compare", "return-type", "unused-label", "switch", "char-subscripts")},
    **{name: name for name in ("misleading-indentation", "shift-count-overflow", "shift-count-negative")},
    "return-mismatch": "return-type",
    "reorder-ctor": "reorder",
    "unused-comparison": "unused-value",
    "division-by-zero": "div-by-zero",
    "return-stack-address": "return-local-addr",
}
UNSET, MAYBE_UNSET = "uninitialized", ("sometimes-uninitialized", "conditional-uninitialized")
DYNAMIC_INITIALISER = "global-constructors"
UNSET_BYTE = 0xFF  # What clang's pattern leaves in a local that is declared without a value.

OPTIMISED = ("-DTILESCOPE_OPTIMISED", "-UTILESCOPE_BY_USER", "-O2", "-fno-unroll-loops", "-fomit-frame-pointer", "-w")
STRICT = (*OPTIMISED, "-fstrict-aliasing")

# Array indices are not checked in the vendor's API.
_UNCHECKED_FILE, _UNCHECKED = Path("unchecked.txt"), b"src:*/tt_metal/hw/*\nsrc:*/tt-llk/*\nsrc:*/tt_llk/*\n"


def for_users() -> tuple[str, ...]:
    warnings = (*SHARED_WARNINGS, UNSET, *MAYBE_UNSET, DYNAMIC_INITIALISER)
    return (
        *("-Wno-everything", *(f"-W{name}" for name in warnings)),
        *("-fsanitize=array-bounds", "-fstrict-flex-arrays=1", "-ftrivial-auto-var-init=pattern"),
        f"-fsanitize-ignorelist={filled(toolchain.folder(), {_UNCHECKED_FILE: _UNCHECKED}) / _UNCHECKED_FILE}",
    )
