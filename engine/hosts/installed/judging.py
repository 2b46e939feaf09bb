"""Finds the quickest way to hold an op against its golden, and tells lost precision from a fault of logic."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import gt
from types import ModuleType
from typing import Any

import numpy as np

from engine.hardware.formats import BFLOAT16, FLOAT32
from engine.hardware.fpu import MathFidelity
from engine.hosts.installed import glance, goldens
from engine.hosts.installed.decode.inner_ops import Place
from engine.hosts.installed.goldens import GoldenCall
from engine.hosts.installed.mismatches import KEPT_ELEMENTS, judge_output
from engine.hosts.installed.recorder import ONLY_PADS, Recorder
from engine.hosts.installed.runner import Runner, Started
from engine.hosts.installed.tensors.objects import Seen, Tensors, is_faithful
from engine.hosts.installed.tensors.specs import Told
from engine.hosts.installed.tolerance import Arithmetic, Tolerance
from engine.program import COMPUTE
from engine.recording.model import Golden, Op
from engine.recording.snapshots import Snapshot, same_bits
from engine.runtime import surprises
from engine.runtime.session import Session
from engine.torch_bridge import as_numpy, as_torch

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
        """A call that a golden makes. It is quicker to read an input from its snapshot than from the chip."""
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
            if (golden := self._golden(call, recorder, stand_ins)) is None:
                return
            for position, seen in golden.paired_with(recorder.outputs):
                output = self._readable(seen, op, op.outputs[recorder.outputs.index(seen)])
                tolerance = Tolerance(golden, position, output.spec, arithmetic)
                # An op that has changed its inputs cannot be run again.
                retry = partial(
                    self._cure, call, recorder.outputs.index(seen), [] if stand_ins else launches, tolerance
                )
                judge_output(session, recorder, output, tolerance, retry)

    def _is_plainly_elementwise(self, call: Call, recorder: Recorder, arithmetic: Arithmetic) -> bool:
        op, seen = recorder.op, [*recorder.inputs, *recorder.outputs]
        if not arithmetic.activates or _large_output(op) is None:
            return False
        are_faithful = all(map(is_faithful, [*op.inputs, *op.outputs], (one.told for one in seen)))
        if not are_faithful or op.outputs[0].spec.dtype.is_block:
            return False
        golden = goldens.on_other_tensors(self._ttnn, call.name, call.operation, call.args, call.kwargs)
        with goldens.undisturbed():
            return golden is not None and glance.is_close_by_pages(golden, op.inputs, op.outputs[0], arithmetic.share)

    def _is_plainly_moved(self, call: Call, recorder: Recorder, stand_ins: dict[int, Any]) -> bool:
        """Whether a large output has just the bits that the golden gives in the inputs' own format."""
        if (output := _large_output(recorder.op)) is None or not _holds_floats(output, recorder.outputs[0]):
            return False
        if (golden := self._golden(call, recorder, stand_ins)) is None:
            return False
        # This golden is used only once, so its inputs need no copies.
        wanted, *others = golden.evaluate(lambda tensor: tensor) or [None]
        return wanted is not None and not others and same_bits(as_numpy(wanted.contiguous()), output.values())

    def _golden(self, call: Call, recorder: Recorder, stand_ins: dict[int, Any]) -> GoldenCall | None:
        self._readable_inputs = {
            (seen.place, seen.told): snapshot
            for seen, snapshot in zip(recorder.inputs, recorder.op.inputs, strict=True)
            if seen.place and id(seen.tensor) not in stand_ins and _holds_floats(snapshot, seen)
        }
        try:
            return goldens.of(self._ttnn, call.name, call.operation, call.args, call.kwargs, stand_ins)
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
        configs = [
            kernel.config for started in launches for kernel in started.program.kernels if kernel.role == COMPUTE
        ]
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


def _large_output(op: Op) -> Snapshot | None:
    """An op's only output, if its golden is too large to be kept when it agrees."""
    return op.outputs[0] if len(op.outputs) == 1 and op.outputs[0].spec.volume > KEPT_ELEMENTS else None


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
