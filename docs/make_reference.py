"""Writes fidelity.md and kernel-calls.md from the code. Run: python docs/make_reference.py"""

import ast
import inspect
import textwrap
from collections import defaultdict
from pathlib import Path

from engine import ttnn
from engine.hardware import sfpu
from engine.machine.python.calls.sfpu import binary_stem, unary_stem
from engine.machine.python.calls.sfpu_forms import OTHER_INITS, OTHER_NAMES
from engine.machine.python.table import CALLS, QUERIES

DOCS = Path(__file__).parent
NOTICE = "<!-- Made by docs/make_reference.py: change the code, not this page. -->"
# Every module of ops must be in one of these, so that a new one cannot go undocumented.
EXACT = {
    "host": "Host conversion is bit for bit ttnn's, in every format.",
    "creation": "`empty` holds whatever the memory held; the `_like` forms fill the padding of a device tensor too.",
    "conversions": "Where bfloat16 passes the packer, NaN becomes inf, and −0 and denormals become +0.",
    "layout": "Padding holds the pad value.",
    "reshaping": "A view shares its input's memory whenever the pages stay as they are.",
    "permuting": "A block float is quantised again when its groups change.",
    "slicing": "A tiled slice from a tile boundary keeps the cut data as padding, and its stop is not clamped.",
    "padding": "Front padding needs row-major layout, as in ttnn.",
    "embedding": "An index outside the table is refused, where ttnn reads other memory.",
    "generic": "Your kernels run call for call; see [kernel-calls.md](kernel-calls.md).",
}
APPROXIMATE = {
    "elementwise": "16-bit sums and products round as the chip's do, and integers are exact. The rest is computed "
    "in float32 and then rounded, so it is within about one unit in the last place of the chip's polynomials. The "
    "fast forms that `fast_and_approximate_mode` picks give the accurate result too, with a note.",
    "selecting": "clamp and where are exact. Dropout has a random pattern of its own.",
    "reductions": "Sums accumulate in float32, in another order than the chip's. max, min and argmax are exact.",
    "softmax": "As in ttnn, the sharded program config has no mask, so padding is counted.",
    "norms": "Statistics are kept in float32.",
    "matmul": "`math_fidelity` is followed (by default HiFi2, or HiFi4 for float32); sums accumulate in float32.",
}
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


def ops_by_module():
    found = defaultdict(list)
    for name, member in sorted(vars(ttnn).items()):
        if hasattr(member, "__wrapped__") and member.__module__.startswith("engine.ops."):
            found[member.__module__.rpartition(".")[2]].append(name)
    assert found.keys() == EXACT.keys() | APPROXIMATE.keys(), "a module of ops is not classified"
    return found


def refusals():
    """The fixed texts that the built-in ttnn gives to not_modelled."""
    for path in sorted(Path(ttnn.__file__).parents[1].rglob("*.py")):
        if path.parent.name == "installed":
            continue
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "not_modelled":
                parts = getattr(node.args[0], "values", [node.args[0]])
                yield "".join(part.value if isinstance(part, ast.Constant) else "…" for part in parts)


def fidelity():
    ops = ops_by_module()

    def table(notes):
        return [
            "| Ops | Notes |",
            "|---|---|",
            *(f"| {code(ops[module])} | {note} |" for module, note in notes.items()),
        ]

    lines = ["# Fidelity", "", NOTICE, ""]
    lines += [
        paragraph(
            "The model is ttnn 0.81.1 on Wormhole and Blackhole. The tests check it against 587 answers of the "
            "real ttnn "
            "on the vendor's bit-exact simulator; it has not been compared with silicon."
        ),
        "",
        "## Exact",
        "",
        paragraph(
            "The bytes of every format, tiles and faces, the bank, core and address of every page, the allocator, the "
            "layout and protocol of CBs, the rounding of the unpacker, the packer and the FPU's sums and products, and "
            "the values of these ops:"
        ),
        "",
        *table(EXACT),
        "",
        "## Approximate",
        "",
        *table(APPROXIMATE),
        "",
        "- Built-in ops are tilescope's own kernels. Their CB sizes, temporary tensors and split of work differ from",
        "  ttnn's, so a program that only just fits in L1 on one may not on the other.",
        "- Outside matmul, a compute kernel config is accepted, and the op runs at full fidelity with 32-bit sums.",
        "  Of a matmul's program config, only the grid and the fused activation count.",
        "- When an op changes the shape of a sharded tensor and is given no memory config, the shards are fitted again",
        "  to the same cores. ttnn's own rule is followed for transpose and for slices of height-sharded tensors.",
        "- Some inputs that ttnn refuses, such as row-major input to a reduction, are accepted.",
        "- A compute kernel is one thread here and three on the chip. A misaligned transfer and a missed init give one",
        "  plausible wrong result where the chip's is undefined.",
        "",
        "## Not modelled",
        "",
        paragraph(
            "Time (cycles, bandwidth, NoC routes), Ethernet and more than one chip, traces and command queues, "
            "convolution, pooling, attention ops, and any other name that is not above. Such a name raises "
            "`NotImplementedError` and gives the closest one that is modelled. So do these:"
        ),
        "",
        *(f"- {text}" for text in sorted(set(refusals()))),
    ]
    return "\n".join(lines) + "\n"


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


PAGES = {"fidelity.md": fidelity, "kernel-calls.md": kernel_calls}

if __name__ == "__main__":
    for page, make in PAGES.items():
        (DOCS / page).write_text(make(), encoding="utf-8")
