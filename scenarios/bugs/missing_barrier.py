"""A reader pushes a page before its read has landed."""

from functools import partial
from typing import Any

from scenarios.anchors import after_call, at_finding, end_of
from scenarios.lazy import k, torch, ttnn
from scenarios.model import TT_METAL, Scenario, Stop, Variant
from scenarios.observations import Observation, Run, agrees_with_torch
from scenarios.programs import CB_IN, CB_OUT, Kernel, accessor, all_pages, launch, pack_result, read_tile, write_output


def script(device: Any, reader: Kernel) -> Any:
    torch.manual_seed(0)
    values = torch.randint(1, 64, (128, 32)).bfloat16()
    tensor = ttnn.from_torch(values, layout=ttnn.TILE_LAYOUT, device=device)
    output = ttnn.empty_like(tensor)
    launch([tensor, output], dict.fromkeys((CB_IN, CB_OUT), ttnn.bfloat16), reader, negate, write_output)
    return ttnn.to_torch(output), -values


def hasty_reader() -> None:
    for page in all_pages():
        k.cb_reserve_back(CB_IN, 1)
        k.noc_async_read_page(page, accessor(0), k.get_write_ptr(CB_IN))
        k.cb_push_back(CB_IN, 1)
    k.noc_async_read_barrier()


def patient_reader() -> None:
    for page in all_pages():
        read_tile(page, accessor(0), CB_IN)


def negate() -> None:
    k.compute_kernel_hw_startup(CB_IN, CB_OUT)
    k.copy_init(CB_IN)
    k.negative_tile_init()
    for _ in all_pages():
        k.cb_wait_front(CB_IN, 1)
        k.tile_regs_acquire()
        k.copy_tile(CB_IN, 0, 0)
        k.negative_tile(0)
        k.cb_pop_front(CB_IN, 1)
        pack_result(CB_OUT)


def reads_too_early(run: Run) -> Observation:
    values = agrees_with_torch(run)
    return Observation(values.text, not values.as_told)


SCENARIO = Scenario(
    id="missing-barrier",
    title="A push before the read has landed",
    symptom="A kernel that negates tiles returns zeros or the wrong tile. On a chip, the result depends on timing.",
    cause="The reader has one barrier, after its loop. A NoC read is only sure to have landed after a barrier.",
    fix="Call noc_async_read_barrier() between each read and its push.",
    link=TT_METAL,
    reconstruction=True,
    position=18,
    variants={
        "bug": Variant(partial(script, reader=hasty_reader), observe=reads_too_early, findings=("missing-barrier",)),
        "fix": Variant(partial(script, reader=patient_reader)),
    },
    tour=(
        Stop(
            "The read has only been started. The slot holds nothing yet.",
            "tiles",
            after_call("generic_op", "noc_async_read_page", cb=CB_IN),
        ),
        Stop(
            "The push tells compute that the page is ready, and it is as empty as before.",
            "findings",
            at_finding("missing-barrier", cb=CB_IN),
        ),
        Stop("Compute negates whatever L1 held, and that becomes the output.", "why", end_of("generic_op")),
        Stop(
            "With a barrier before the push, the data is there first.",
            "tiles",
            after_call("generic_op", "cb_push_back", on=CB_IN, cb=CB_IN),
            "fix",
        ),
    ),
)
