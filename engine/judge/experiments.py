"""Explains a wrong result as an engineer would: by running the op again with one thing changed."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from engine.hardware.fpu import MathFidelity
from engine.judge.assessment import Assessment, assess
from engine.judge.cases import Bench, OpCall, Run
from engine.judge.reference import NoAnswer, OutOfRange, Reference
from engine.recording.snapshots import Snapshot

_CONFIG_KEYWORDS = ("compute_kernel_config", "compute_config")
_KEPT_SETTINGS = ("math_approx_mode", "packer_l1_acc")


class Setting(NamedTuple):
    text: str
    call: OpCall


class Trial(NamedTuple):
    run: Run
    assessment: Assessment


def trial(bench: Bench, call: OpCall, operands: list[Snapshot], reference: Reference) -> Trial | None:
    if (run := bench.run(call, operands)) is None:
        return None
    try:
        return Trial(run, assess(reference, run))
    except (NoAnswer, OutOfRange):
        return None


def finer_settings(bench: Bench, call: OpCall, run: Run) -> Iterator[Setting]:
    """Those that the op takes and did not run with. Each adds to the ones before it."""
    if call.kwargs.get("numeric_stable") is False:
        yield Setting("numeric_stable=True", call := call.with_keywords(numeric_stable=True))
    keyword = next((name for name in _CONFIG_KEYWORDS if name in call.kwargs or bench.takes(call, name)), None)
    if keyword is None or not run.arithmetic.stages:
        return
    fidelity, ttnn, given = run.arithmetic.fidelity, bench.ttnn, call.kwargs.get(keyword)
    fidelities = {"fp32_dest_acc_en=True": fidelity} if run.arithmetic.has_narrow_dst else {}
    if fidelity is not MathFidelity.HiFi4:
        fidelities[" and ".join([*fidelities, "math_fidelity=HiFi4"])] = MathFidelity.HiFi4
    kept = {name: getattr(given, name) for name in _KEPT_SETTINGS if given is not None}
    for text, finer in fidelities.items():
        config = ttnn.WormholeComputeKernelConfig(
            math_fidelity=getattr(ttnn.MathFidelity, finer.name), fp32_dest_acc_en=True, **kept
        )
        yield Setting(f"{text} in its {keyword}", call.with_keywords(**{keyword: config}))


def with_ordinary_values(operand: Snapshot) -> Snapshot:
    """Floats of a size near 1, for which functions are made. Each keeps its sign, and zeros and infs stay."""
    spec = operand.spec
    if spec.dtype.is_integer or operand.pages is None:
        return operand
    values = operand.values().astype(np.float32)
    ordinary = np.random.default_rng(0).uniform(0.25, 2, spec.shape).astype(np.float32)
    return replace(operand, pages=spec.to_pages(np.where(np.isfinite(values), np.sign(values) * ordinary, values)))
