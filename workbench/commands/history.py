"""tilescope history"""

import argparse

from engine.explain.history import history
from engine.explain.places import Element, cb_slot_address, element_in_page, index_text, number_text, tensor_element
from engine.hardware.cores import CoreCoord
from engine.recording.model import Op, Recording
from engine.recording.replay import Replay
from views.data.answers import change_answer
from views.data.choices import choose_op, op_title, require_detail
from views.data.surfaces import slot_spec
from views.text import plain
from workbench import options, picking
from workbench.errors import UsageError
from workbench.progress import load_with_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_source_options(parser)
    picking.add_element_options(parser)
    parser.add_argument(
        "--cb", type=int, metavar="N", help="an element of this CB instead, during the op; --at is then ROW,COLUMN"
    )
    parser.add_argument("--slot", type=int, metavar="N", help="of the CB (default: 0)")
    parser.add_argument("--core", type=options.pair, metavar="X,Y", help="of the CB (default: the first that has it)")
    options.add_json_option(parser, "the writes")


def _in_cb(recording: Recording, op: Op, args: argparse.Namespace) -> tuple[Element, str]:
    require_detail(recording, op)
    cbs = [
        (core, cb)
        for launch in op.launches
        for core, given in launch.events.cores.items()
        for cb in given.cbs.values()
        if args.core in (None, core.on_chip(0)) and core.chip == op.chip
    ]
    if (found := next(((core, cb) for core, cb in cbs if cb.index == args.cb), None)) is None:
        there = f" on core {CoreCoord(*args.core)}" if args.core else ""
        known = ", ".join(map(str, sorted({cb.index for _, cb in cbs}))) or "none"
        raise UsageError(f"{op_title(op)} has no CB {args.cb}{there}; it has {known}.")
    (core, cb), slot = found, args.slot or 0
    spec, at = slot_spec(cb), (0, 0) if args.at is None else args.at
    if (
        not 0 <= slot < cb.capacity
        or len(at) != 2
        or not all(0 <= n < size for n, size in zip(at, spec.shape, strict=True))
    ):
        raise UsageError(f"{cb} has slots 0 to {cb.capacity - 1}, each of {spec.shape[0]}×{spec.shape[1]} elements.")
    page, number = spec.page_of(*at)
    address = cb_slot_address(recording.chip, core, cb, slot) + page * spec.page_bytes
    return element_in_page(address, cb.dtype, number), f"{index_text(at)} of {cb} slot {slot}"


def execute(args: argparse.Namespace) -> int:
    if args.cb is None and (args.slot is not None or args.core):
        raise UsageError("--slot and --core go with --cb.")
    request = options.request_from(args)
    options.refuse_overwriting(request, args.json)
    recording = load_with_progress(request)
    op, ops = choose_op(recording, args.op, args.on_chip), None
    if args.cb is not None:
        (element, title), ops = _in_cb(recording, op, args), range(op.index, op.index + 1)
    else:
        output, index = picking.pick_element(recording, op, args.at)
        if output.buffer is None:
            raise UsageError(f"The output of op {op.index}, {op.describe()}, is on the host, so it has no address.")
        element, title = tensor_element(output, index), f"{index_text(index)} of op {op.index}, {op.describe()}"
    address, changes = recording.chip.address_name(element.address), list(history(Replay(recording), element, ops))
    if args.json:
        answer = {"element": title, "address": address, "dtype": element.dtype.label}
        options.write_json(args.json, answer | {"writes": list(map(change_answer, changes))})
    print(plain(f"{title}: {address}, as {element.dtype.label}"))
    for change in changes:
        print(
            plain(
                f"op {change.author.op:<3} step {change.step:<6} {change.old_text:>13} → {number_text(change.new):<11} "
                f"{change.author}"
            )
        )
    return 0
