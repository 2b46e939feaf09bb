"""Holds one output against its golden, and says what is wrong with it."""

from collections.abc import Callable

import numpy as np

from engine.explain import verdicts
from engine.explain.golden import Comparison, Expectation, compare
from engine.explain.places import index_text, number_text
from engine.explain.why import FAN_IN, MATH, why_output
from engine.hosts.installed.recorder import Recorder
from engine.hosts.installed.tolerance import Tolerance
from engine.recording.findings import WARNING, Finding
from engine.recording.model import Golden, Op
from engine.recording.replay import Replay
from engine.recording.snapshots import Snapshot
from engine.runtime.running_op import drop_if_not_whole
from engine.runtime.session import Session
from engine.torch_bridge import as_numpy, as_torch

KEPT_ELEMENTS = 1 << 16  # A larger output that agrees does not keep its golden.


def judge_output(
    session: Session, recorder: Recorder, output: Snapshot, tolerance: Tolerance, retry: Callable[[], str | None]
) -> None:
    op, got, cure = recorder.op, output.values(), None
    if not tolerance.is_plainly_met(got):
        comparison = _compare(tolerance, output, tolerance.of_rounding(got))
        if comparison.golden.wrong is not None and comparison.golden.wrong is not comparison.crushed:
            cure = None if op.faulty else retry()
            comparison = comparison if cure else _compare(tolerance, output, tolerance.of_approximation(got))
    elif got.size > KEPT_ELEMENTS and not output.spec.dtype.is_block:
        comparison = Comparison(Golden())
    else:
        comparison = _compare(tolerance, output, tolerance.of_size())
    if output is op.outputs[0]:
        op.golden = comparison.golden
    if op.faulty:
        return
    drop_if_not_whole(session, op)
    if cure:
        finding: Finding | None = _precision_finding(session, op, output, comparison, cure)
    else:
        finding = verdicts.from_comparison(session.recording, op, output, comparison)
    session.report(finding and _blaming_inner_op(op, finding))


def _compare(tolerance: Tolerance, output: Snapshot, slack: np.ndarray) -> Comparison:
    wanted, is_free = as_numpy(tolerance.wanted), np.isinf(slack)
    if is_free.any():
        got = output.values()
        # Where the chip is free and is far from torch, it is its own golden.
        with np.errstate(all="ignore"):
            is_far = ~(np.abs(got.astype(np.float32) - wanted) <= tolerance.of_size()) | ~np.isfinite(wanted)
        wanted = np.where(is_free & is_far, got.astype(np.int64 if got.dtype.kind in "iu" else np.float32), wanted)
        slack = np.where(is_free, np.nan_to_num(tolerance.of_size()), slack)
    expectation = Expectation(lambda torch: as_torch(np.asarray(wanted)), [])
    expectation.slack = lambda torch: as_torch(np.asarray(slack, np.float32))
    # Only the script's own values are expected to be of like sizes.
    expectation.peaked = tolerance.computes
    return compare(expectation, output)


def _precision_finding(session: Session, op: Op, output: Snapshot, comparison: Comparison, cure: str) -> Finding:
    golden, spec = comparison.golden, output.spec
    assert golden.wrong is not None and golden.values is not None
    finding = verdicts.at_op(op, "precision-loss", "", f"Set {cure}: with that, the op agrees with torch.", WARNING)
    finding.what = f"{op.name}'s arithmetic loses far more than the rounding of {spec.dtype.label}"
    index = finding.index = spec.first_index(golden.wrong)
    hops = why_output(Replay(session.recording), op, output, index, one_op=True)
    wanted = golden.values[spec.page_of(*spec.cell_of(index))].item()
    finding.what += (
        f" in {int(golden.wrong.sum()):,} of {spec.volume:,} output elements: {index_text(index)} is "
        f"{number_text(hops[0].value)}, where torch gives {number_text(wanted)}."
    )
    calls = [hop for kind in (FAN_IN, MATH) for hop in hops if hop.kind == kind and hop.core and hop.op == op.index]
    if calls and (launch := op.launch_at(calls[0].step)):
        hop = calls[0]
        finding.what += f" The digits go in {launch.events.site_of(launch.call_of(hop.step)).name} at {hop.line}."
        finding.step, finding.core = hop.step, hop.core
        finding.kernel_file, finding.kernel_line = hop.line
    return finding


def _blaming_inner_op(op: Op, finding: Finding) -> Finding:
    ran = [launch for launch in op.launches if launch.events.threads]
    launch = op.launch_at(finding.step)
    if len(ran) > 1 and launch in ran and finding.core is not None:
        finding.what += f" It happens in the inner op {launch.name}, launch {ran.index(launch) + 1} of {len(ran)}."
    return finding
