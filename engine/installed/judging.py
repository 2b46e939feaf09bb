"""Holds an op's outputs against its reference, and tells lost precision from a fault of logic."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import gt
from types import ModuleType
from typing import Any

import numpy as np

from engine.explain import verdicts
from engine.explain.golden import Comparison, Expectation, compare
from engine.explain.places import index_text, number_text
from engine.explain.why import FAN_IN, MATH, why_output
from engine.hardware.formats import BFLOAT16, FLOAT32
from engine.hardware.fpu import MathFidelity
from engine.installed import glance, references
from engine.installed.inner_ops import Place
from engine.installed.recorder import ONLY_PADS, Recorder
from engine.installed.references import Reference
from engine.installed.running import Runner, Started
from engine.installed.specs import Told
from engine.installed.tensors import Seen, Tensors, is_faithful
from engine.installed.tolerance import Arithmetic, Tolerance
from engine.program import COMPUTE
from engine.recording.findings import WARNING, Finding
from engine.recording.model import Golden, Op
from engine.recording.replay import Replay
from engine.recording.snapshots import Snapshot, same_bits
from engine.runtime import surprises
from engine.runtime.session import Session
from engine.torch_bridge import as_numpy, as_torch

_KEPT_ELEMENTS = 1 << 16  # A larger output that agrees does not keep its reference.
_CONFIG_KEYWORDS = ("compute_kernel_config", "compute_config")


@dataclass(frozen=True)
class Call:
    name: str
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    operation: Any = None  # ttnn's object for a registered op, which holds its golden function.

    def run(self) -> Any:
        return self.function(*self.args, **self.kwargs)


class Judge:
    def __init__(self, ttnn: ModuleType, tensors: Tensors, runner: Runner) -> None:
        self._ttnn, self._tensors, self._runner = ttnn, tensors, runner
        self._readable_inputs: dict[tuple[Place | None, Told], Snapshot] = {}

    def answer(self, call: Call) -> Any:
        """A call that a reference makes. It is quicker to read an input from its snapshot than from the chip."""
        if call.name == "to_torch" and len(call.args) == 1 and not call.kwargs and self._readable_inputs:
            for seen in self._tensors.seen_in(call.args[0]):
                if snapshot := self._readable_inputs.get((seen.place, seen.told)):
                    values = np.ascontiguousarray(snapshot.values())
                    return as_torch(values.copy() if np.may_share_memory(values, snapshot.raw) else values)
        return call.run()

    def judge(self, session: Session, call: Call, recorder: Recorder, launches: list[Started]) -> None:
        op = recorder.op
        _warn_of_surprises(call, op)
        converts = call.name == "from_torch" and any(output.spec.dtype.is_block for output in op.outputs)
        if not (launches or converts) or any(snapshot.unset is not False for snapshot in (*op.inputs, *op.outputs)):
            return
        arithmetic = Arithmetic.of(launches, [launch.name for launch in op.launches])
        if self._is_plainly_elementwise(call, recorder, arithmetic):
            op.golden = Golden()
            return
        with self._runner.aside():
            stand_ins = self._as_they_were(recorder)
            if not arithmetic.calculates and self._is_plainly_moved(call, recorder, stand_ins):
                op.golden = Golden()
                return
            if (reference := self._reference(call, recorder, stand_ins)) is None:
                return
            for position, seen in reference.paired_with(recorder.outputs):
                output = self._readable(seen, op, op.outputs[recorder.outputs.index(seen)])
                tolerance = Tolerance(reference, position, output.spec, arithmetic)
                # An op that has changed its inputs cannot be run again.
                retry = partial(
                    self._cure, call, recorder.outputs.index(seen), [] if stand_ins else launches, tolerance
                )
                _judge_output(session, recorder, output, tolerance, retry)

    def _is_plainly_elementwise(self, call: Call, recorder: Recorder, arithmetic: Arithmetic) -> bool:
        op, seen = recorder.op, [*recorder.inputs, *recorder.outputs]
        if not arithmetic.activates or len(op.outputs) != 1 or op.outputs[0].spec.volume <= _KEPT_ELEMENTS:
            return False
        are_faithful = all(map(is_faithful, [*op.inputs, *op.outputs], (one.told for one in seen)))
        if not are_faithful or op.outputs[0].spec.dtype.is_block:
            return False
        golden = references.on_other_tensors(self._ttnn, call.name, call.operation, call.args, call.kwargs)
        with references.undisturbed():
            return golden is not None and glance.is_close_by_pages(golden, op.inputs, op.outputs[0], arithmetic.share)

    def _is_plainly_moved(self, call: Call, recorder: Recorder, stand_ins: dict[int, Any]) -> bool:
        """Whether a large output has just the bits that the reference gives in the inputs' own format."""
        outputs = recorder.op.outputs
        if (
            len(outputs) != 1
            or outputs[0].spec.volume <= _KEPT_ELEMENTS
            or not _holds_floats(outputs[0], recorder.outputs[0])
        ):
            return False
        # This reference is used only once, so its inputs need no copies.
        reference = self._reference(call, recorder, stand_ins)
        wanted = reference.evaluate(lambda tensor: tensor) or [] if reference else []
        return (
            len(wanted) == 1
            and wanted[0] is not None
            and same_bits(as_numpy(wanted[0].contiguous()), outputs[0].values())
        )

    def _reference(self, call: Call, recorder: Recorder, stand_ins: dict[int, Any]) -> Reference | None:
        self._readable_inputs = {
            (seen.place, seen.told): snapshot
            for seen, snapshot in zip(recorder.inputs, recorder.op.inputs, strict=True)
            if seen.place and id(seen.tensor) not in stand_ins and _holds_floats(snapshot, seen)
        }
        try:
            return references.of(self._ttnn, call.name, call.operation, call.args, call.kwargs, stand_ins)
        finally:
            self._readable_inputs = {}

    def _as_they_were(self, recorder: Recorder) -> dict[int, Any]:
        """For each input that the op has changed or freed, by its id, a copy on the host."""
        launches = (launch for launch in recorder.op.launches if launch.name != ONLY_PADS)
        written = {snapshot.buffer for launch in launches for snapshot in launch.outputs}
        return {
            id(seen.tensor): self._tensors.to_host(snapshot, seen.told) if is_faithful(snapshot, seen.told) else None
            for seen, snapshot in zip(recorder.inputs, recorder.op.inputs, strict=True)
            if seen.place and (snapshot.buffer in written or not seen.tensor.is_allocated())
        }

    def _readable(self, seen: Seen, op: Op, snapshot: Snapshot) -> Snapshot:
        return snapshot if is_faithful(snapshot, seen.told) else self._tensors.values_of(seen, op.index)

    def _cure(self, call: Call, position: int, launches: list[Started], tolerance: Tolerance) -> str | None:
        """A setting with which the op agrees with torch, when it is run again. Its logic is then sound."""
        configs = [kernel.config for step in launches for kernel in step.program.kernels if kernel.role == COMPUTE]
        described = f"{call.operation.function.__doc__} {call.operation.__doc__}" if call.operation else ""
        keyword = next((name for name in _CONFIG_KEYWORDS if name in call.kwargs or name in described), None)
        if not configs or keyword is None:
            return None
        fidelity = min((config.fidelity for config in configs), key=lambda fidelity: fidelity.value)
        cures = {} if all(config.fp32_dst for config in configs) else {"fp32_dest_acc_en=True": fidelity}
        if fidelity is not MathFidelity.HiFi4:
            cures[" and ".join([*cures, "math_fidelity=HiFi4"])] = MathFidelity.HiFi4
        for cure, new_fidelity in cures.items():
            given = call.kwargs.get(keyword)
            kept = {name: getattr(given, name) for name in ("math_approx_mode", "packer_l1_acc") if given is not None}
            config = self._ttnn.WormholeComputeKernelConfig(
                math_fidelity=getattr(self._ttnn.MathFidelity, new_fidelity.name), fp32_dest_acc_en=True, **kept
            )
            try:
                outputs = self._tensors.seen_in(replace(call, kwargs=call.kwargs | {keyword: config}).run())
                again = self._tensors.values_of(outputs[position], 0)
            except (RuntimeError, TypeError, ValueError):
                return None
            if tolerance.is_well_met(again.values()):
                return f"{cure} in its {keyword}"
        return None


def _holds_floats(snapshot: Snapshot, seen: Seen) -> bool:
    return snapshot.spec.dtype in (BFLOAT16, FLOAT32) and bool(snapshot.spec.shape) and is_faithful(snapshot, seen.told)


def _warn_of_surprises(call: Call, op: Op) -> None:
    if len(op.outputs) != 1 or not op.inputs:
        return
    first, result = op.inputs[0].spec, op.outputs[0].spec
    is_binary = len(op.inputs) == 2 and any(launch.name.startswith("Binary") for launch in op.launches)
    if is_binary and call.kwargs.get("dtype") is None and result.dtype is first.dtype and not op.name.endswith("_"):
        surprises.warn_if_narrowed(op.name, first.dtype, op.inputs[1].spec.dtype, result.dtype)
    elif op.name == "slice" and len(result.shape) == len(first.shape) and any(map(gt, result.shape, first.shape)):
        surprises.warn_of_stops(result.shape, op.inputs[0])


def _judge_output(
    session: Session, recorder: Recorder, output: Snapshot, tolerance: Tolerance, retry: Callable[[], str | None]
) -> None:
    op, got, cure = recorder.op, output.values(), None
    if not tolerance.is_plainly_met(got):
        comparison = _compare(tolerance, output, tolerance.of_rounding(got))
        if comparison.golden.wrong is not None and comparison.golden.wrong is not comparison.crushed:
            cure = None if op.faulty else retry()
            comparison = comparison if cure else _compare(tolerance, output, tolerance.of_approximation(got))
    elif got.size > _KEPT_ELEMENTS and not output.spec.dtype.is_block:
        comparison = Comparison(Golden())
    else:
        comparison = _compare(tolerance, output, tolerance.of_size(got))
    if output is op.outputs[0]:
        op.golden = comparison.golden
    if op.faulty:
        return
    recorder.drop_if_not_whole()
    if cure:
        finding: Finding | None = _precision_finding(session, op, output, comparison, cure)
    else:
        finding = verdicts.from_comparison(session.recording, op, output, comparison)
    session.report(finding and _blaming_inner_op(op, finding))


def _compare(tolerance: Tolerance, output: Snapshot, slack: np.ndarray) -> Comparison:
    wanted, is_free = as_numpy(tolerance.wanted), np.isinf(slack)
    if is_free.any():
        got = output.values()
        # Where the chip is free and is far from torch, it is its own reference.
        with np.errstate(all="ignore"):
            is_far = ~(np.abs(got.astype(np.float32) - wanted) <= tolerance.of_size(got)) | ~np.isfinite(wanted)
        wanted = np.where(is_free & is_far, got.astype(np.int64 if got.dtype.kind in "iu" else np.float32), wanted)
        slack = np.where(is_free, np.nan_to_num(tolerance.of_size(got)), slack)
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
