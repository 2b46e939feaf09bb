"""The row-copying permute sized its CB pages by the row, and not by the buffer's alignment."""

from typing import Any

from scenarios.anchors import after_call, at_finding, end_of, start_of
from scenarios.lazy import torch, ttnn
from scenarios.model import TT_METAL, Scenario, Stop, Variant
from scenarios.observations import Observation, Run
from scenarios.swaps import swap

CB_ROWS = 0


def script(device: Any) -> Any:
    values = torch.arange(2 * 16 * 16 * 12).reshape(2, 16, 16, 12).float()
    tensor = ttnn.from_torch(values, device=device)
    result = ttnn.permute(tensor, (0, 2, 1, 3))
    return ttnn.to_torch(result), values.permute(0, 2, 1, 3)


# Runs that start in mid-page are today's alone, and keep their room.
UNROUNDED = swap("engine.ops.mover.slot_bytes", lambda today, row, aligned: row if aligned else today(row, aligned))


def in_unrounded_pages(today: Any, *arguments: Any) -> Any:
    with UNROUNDED():
        return today(*arguments)


def some_rows_are_shifted(run: Run) -> Observation:
    got, wanted = (side.flatten(end_dim=-2) for side in run.result)
    wrong = (got != wanted).any(dim=1)
    got, wanted = got[wrong], wanted[wrong]
    # Every value is different, so a row that starts with one of its own later values was shifted.
    shifted = (got[:, :1] == wanted[:, 1:]).any()
    text = f"{len(got)} of {len(wrong)} rows are wrong: the first starts with {got[0, 0]:g}, not {wanted[0, 0]:g}"
    return Observation(text, bool(shifted and not wrong.all()))


SCENARIO = Scenario(
    id="permute-alignment",
    title="A row page is not aligned",
    symptom="With rows of 48 B, some rows of a permute come back shifted. No such failure is on record upstream.",
    cause="The CB's page was one row, so its second page was not aligned like a DRAM page, which the NoC requires.",
    fix="Round the page up to the buffer's alignment.",
    link=f"{TT_METAL}/pull/15881",
    reconstruction=True,
    position=9,
    variants={
        "bug": Variant(
            script,
            swap("engine.ops.permuting.copy_pages", in_unrounded_pages, only_in="permute"),
            some_rows_are_shifted,
            ("misaligned",),
        ),
        "fix": Variant(script),
    },
    tour=(
        Stop(
            "A row is 12 float32 values, 48 B. In DRAM every row starts on an aligned address, as this one, 192, does.",
            "tiles",
            start_of("permute", cell=(16, 0)),
        ),
        Stop(
            "In the CB, pages are only 48 B apart. The read of that row into the second page is not aligned.",
            "findings",
            at_finding("misaligned", slot=1),
        ),
        Stop(
            "The NoC cannot shift bytes, so it reads from further on in the row, and the page does not start with 192.",
            "tiles",
            after_call("permute", "cb_push_back", cb=CB_ROWS, slot=1),
        ),
        Stop("The writer sends the shifted row on to the output.", "why", end_of("permute", cell=(1, 0))),
        Stop(
            "With pages rounded up to 64 B, the second page starts with 192.",
            "tiles",
            after_call("permute", "cb_push_back", cb=CB_ROWS, slot=1),
            "fix",
        ),
    ),
)
