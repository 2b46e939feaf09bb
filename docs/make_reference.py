"""Writes kernel-calls.md from the code. Run: python docs/make_reference.py"""

import inspect
import textwrap
from collections import defaultdict
from pathlib import Path

from engine.hardware import sfpu
from engine.machine.python.calls.sfpu import binary_stem, unary_stem
from engine.machine.python.calls.sfpu_forms import OTHER_INITS, OTHER_NAMES
from engine.machine.python.table import CALLS, QUERIES

DOCS = Path(__file__).parent
NOTICE = "<!-- Made by docs/make_reference.py: change the code, not this page. -->"
CALL_FAMILIES = {
    "arguments": "Arguments and addresses (not steps)",
    "buffers": "Circular buffers",
    "noc": "NoC transfers",
    "multicast": "Multicast",
    "semaphores": "Semaphores",
    "local": "Loads and stores in L1",
    "language": "One compute thread",
    "dst": "DST",
    "configuration": "Start-up and formats",
    "fpu": "From CBs into DST",
    "sfpu": "Within DST",
    "sfpu_forms": "Within DST, with arguments of their own",
    "packer": "From DST into CBs",
}


def code(names):
    return ", ".join(f"`{name}`" for name in names)


def paragraph(text):
    return textwrap.fill(text, 120, break_on_hyphens=False)


def parameters(signature):
    def shown(parameter):
        if parameter.default is parameter.empty:
            return "*" * (parameter.kind is parameter.VAR_POSITIONAL) + parameter.name
        return f"{parameter.name}={parameter.default}"

    return ", ".join(map(shown, signature.parameters.values()))


def kernel_calls():
    rows = defaultdict(dict)
    for name, function in QUERIES.items():
        rows[function.__module__][function] = ([name], inspect.signature(function), function.__doc__)
    for name, entry in CALLS.items():
        if entry.roles and inspect.isfunction(entry.execute) and entry.execute.__doc__:
            row = rows[entry.execute.__module__].setdefault(entry.execute, ([], entry.signature, entry.execute.__doc__))
            row[0].append(name)
    in_place = (CALLS[f"{unary_stem(name)}_tile"] for name in sfpu.UNARY)
    unary = [f"{call.name}({', '.join(call.signature.parameters)})" for call in in_place if not call.execute.__doc__]
    more = {
        "fpu": "For OP in add, sub and mul: `OP_init(a, b, acc_to_dest=False)` (or `OP_tiles_init`), then "
        "`OP_tiles(a, b, i, j, dst)`; mul always adds to DST. For DIM in rows, cols and scalar: "
        "`OP_bcast_DIM_init(a, b)`, "
        "then `OP_tiles_bcast_DIM(a, b, i, j, dst)` or `OP_tiles_bcast(a, b, i, j, dst, bcast=BroadcastType.ROW)`.",
        "sfpu": "Each `NAME_tile` call needs its `NAME_tile_init()` first. A Python float is taken as a value, and an "
        "integer as float32 bits, unless DST holds integers or it is a count of decimals.\n\nIn "
        f"place: {code(unary)}."
        f"\n\nOn two slots, as `NAME_tile(a, b, dst)`: {code(map(binary_stem, sfpu.BINARY))}. Each also has a form "
        "with a "
        "scalar, such as `mul_unary_tile(dst, scalar)`, after `binop_with_scalar_tile_init()`.",
        "sfpu_forms": f"These names of the headers work too: {code(sorted([*OTHER_NAMES, *OTHER_INITS]))}.",
    }
    lines = [
        "# Kernel calls",
        "",
        NOTICE,
        "",
        "All are in `engine.kernel`; [kernels.md](kernels.md) shows how to use them.",
    ]
    for module, title in CALL_FAMILIES.items():
        lines += ["", f"## {title}", "", "| Call | Does |", "|---|---|"]
        for (name, *others), signature, summary in rows[f"engine.machine.python.calls.{module}"].values():
            also = f" Also {code(others)}." if others else ""
            lines.append(f"| `{name}({parameters(signature)})` | {' '.join(summary.split())}{also} |")
        for part in more.get(module, "").split("\n\n") if module in more else ():
            lines += ["", paragraph(part)]
    return "\n".join(lines) + "\n"


PAGES = {"kernel-calls.md": kernel_calls}

if __name__ == "__main__":
    for page, make in PAGES.items():
        (DOCS / page).write_text(make(), encoding="utf-8")
