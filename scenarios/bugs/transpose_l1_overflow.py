"""A row-major transpose kept a whole tilized plane in one CB."""

from dataclasses import replace
from functools import partial
from typing import Any

from scenarios.anchors import INPUT, after_call, at_finding, start_of
from scenarios.lazy import torch, ttnn
from scenarios.model import TT_METAL, Scenario, Stop, Variant
from scenarios.observations import raises
from scenarios.swaps import set_to, swap

CB_TILE = 1
OLD_CB_PLANE, OLD_CB_OUT = 24, 16


def script(device: Any) -> Any:
    torch.manual_seed(0)
    values = torch.rand(1, 1, 1024, 1024).bfloat16()
    tensor = ttnn.from_torch(values, device=device)
    result = ttnn.transpose(tensor, 2, 3)
    return ttnn.to_torch(result), values.transpose(2, 3)


def launch_with_old_cbs(today: Any, program: Any, *tensors: Any, down: int, across: int) -> None:
    """`down` and `across` are the plane's size in tiles."""
    if program.name == "permute":
        rows, tiles, out = program.cbs
        old = (
            (rows, 0, "rows", 2 * across),
            (out, OLD_CB_OUT, "out", 2 * down),
            (tiles, OLD_CB_PLANE, "whole plane", down * across),
            (tiles, 25, "one column", down),
        )
        program.cbs = [
            replace(cb, size=count * page.page_size, formats=[replace(page, index=index, name=name)])
            for cb, index, name, count in old
            for page in cb.formats
        ]
    today(program, *tensors)


def sized_for_a_plane(today: Any, rows: Any, dims: Any, spec: Any) -> Any:
    """Today's kernel, in the CBs that the old one asked for."""
    rank = len(dims)
    if list(dims) != [*range(rank - 2), rank - 1, rank - 2]:
        return today(rows, dims, spec)
    down, across = (-(-size // 32) for size in rows.shape[-2:])
    with (
        swap("engine.ops.builder.launch", partial(launch_with_old_cbs, down=down, across=across))(),
        set_to("engine.ops.kernels.permuting.CB_TILE", OLD_CB_PLANE),
        set_to("engine.ops.kernels.permuting.CB_TURNED", OLD_CB_OUT),
    ):
        return today(rows, dims, spec)


SCENARIO = Scenario(
    id="transpose-l1-overflow",
    title="Row-major transpose outgrows L1",
    symptom="Transposing a row-major 1024×1024 plane fails: the circular buffers grow beyond max L1 size.",
    cause="One core tilized a whole plane into CB 24 before transposing it, and 1,024 tiles are 2 MiB.",
    fix="Transpose one 32×32 block at a time, in CBs that total 12,288 B for bfloat16 at any shape.",
    link=f"{TT_METAL}/issues/16109",
    position=8,
    variants={
        "bug": Variant(
            script,
            swap("engine.ops.permuting.permute_rows", sized_for_a_plane),
            raises(r"Statically allocated circular buffers .* grow to \d+ B which is beyond max L1 size of \d+ B"),
            ("l1-overflow",),
        ),
        "fix": Variant(script),
    },
    tour=(
        Stop(
            "The input is one row-major plane in DRAM. Tilized, it would be 32×32 tiles.",
            "tiles",
            start_of("transpose"),
        ),
        Stop(
            "CB 24 is to hold all of them at once. It alone is 2 MiB, and a core has about 1.5.",
            "memory",
            at_finding("l1-overflow", tensor=INPUT),
        ),
        Stop(
            "The host refuses before any kernel runs. The largest square plane that fits is 736×736.",
            "findings",
            at_finding("l1-overflow", tensor=INPUT),
        ),
        Stop(
            "The fix holds one block at a time, in three CBs of two tiles each.",
            "cbs",
            after_call("transpose", "cb_push_back", on=CB_TILE, cb=CB_TILE),
            "fix",
        ),
    ),
)
