"""Which op and which element a command is about, when the user names them or does not."""

import argparse

from engine.explain.places import index_text
from engine.recording.model import Op, Recording
from engine.recording.snapshots import Snapshot
from workbench import options
from workbench.errors import UsageError


def add_element_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--op", type=int, metavar="N", help="default: the first op with a finding, or else the last with kernels"
    )
    parser.add_argument("--at", type=options.integers, metavar="I,J,…", help="default: the first wrong element")


def pick_op(recording: Recording, number: int | None) -> Op:
    ops = recording.ops
    if not ops:
        reason = f" It ended with: {recording.failure.splitlines()[-1]}" if recording.failure else ""
        raise UsageError(f"{recording.title} ran no op.{reason}")
    if number is not None:
        if not -len(ops) <= number < len(ops):
            raise UsageError(f"There is no op {number}: {recording.title} has ops 0 to {len(ops) - 1}.")
        return ops[number]
    blamed = [ops[f.op] for f in sorted(recording.findings, key=lambda f: not f.is_error) if f.op is not None]
    with_kernels = [op for op in reversed(ops) if any(launch.ticks for launch in op.launches)]
    return next(iter(blamed + with_kernels + [op for op in reversed(ops) if op.outputs]), ops[-1])


def output_of(op: Op) -> Snapshot | None:
    """For an op that was stopped, the tensor that it was writing; for one that only reads, what it read."""
    unfinished = [snapshot for launch in op.launches[-1:] for snapshot in launch.outputs]
    return next(iter(op.outputs + unfinished + ([] if op.error else op.inputs)), None)


def pick_element(recording: Recording, op: Op, at: tuple[int, ...] | None) -> tuple[Snapshot, tuple[int, ...]]:
    output = output_of(op)
    if op.dropped:
        raise UsageError(f"Op {op.index}, {op.describe()}, has no detail. {' '.join(recording.notes)}")
    if output is None or not output.spec.volume:
        raise UsageError(f"Op {op.index}, {op.describe()}, has no output element. {op.error or ''}".strip())
    spec = output.spec
    if at is None:
        if op.golden is not None and op.golden.wrong is not None:
            return output, spec.first_index(op.golden.wrong)
        shown = (
            finding.index for finding in recording.findings if finding.op == op.index and finding.index is not None
        )
        at = next(shown, (0,) * len(spec.shape))
    index = (
        tuple(n + size if n < 0 else n for n, size in zip(at, spec.shape, strict=True))
        if len(at) == len(spec.shape)
        else at
    )
    try:
        spec.cell_of(index)
    except IndexError:
        raise UsageError(
            f"{index_text(at)} is not an element of op {op.index}'s output, which is {spec.describe()}."
        ) from None
    return output, index
