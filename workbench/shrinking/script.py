"""The script that shrink hands over. It needs only torch and ttnn."""

import math
from typing import Any

from engine.runtime.call_source import source_of
from workbench.shrinking.repro import Repro
from workbench.shrinking.trials import Outcome


def script_of(repro: Repro, outcome: Outcome, kind: str, about: list[str]) -> str:
    """An op that raises or hangs needs no assert."""
    before, after = [], []
    if kind == "input-overwritten":
        inputs = ", ".join(f"input_{number}" for number in range(len(repro.inputs)) if repro.is_used(number))
        before = [f"before = [(tensor, ttnn.to_torch(tensor)) for tensor in [{inputs}]]"]
        after = [
            "for tensor, values in before:",
            '    assert torch.equal(ttnn.to_torch(tensor), values), "an input has changed"',
        ]
    elif outcome.element:
        after = _check_of(outcome.element)
    lines = [f"# {line}" for line in about]
    lines += ["import torch", "import ttnn", "", f"device = ttnn.open_device(device_id=0{repro.device_options})"]
    return "\n".join([*lines, *repro.uploads(), *before, repro.call(), *after, "ttnn.close_device(device)", ""])


def _check_of(element: dict[str, Any]) -> list[str]:
    got, wanted = element["got"], element["wanted"]
    if math.isnan(wanted):
        check = 'not abs(got) < float("inf")'
    elif math.isinf(wanted):
        check = f"got == {source_of(wanted)}"
    else:
        allowed = abs(got - wanted) / 2 if math.isfinite(got) else abs(wanted) + 1
        check = f"abs(got - {wanted:.10g}) <= {min(allowed, abs(wanted) / 8 or allowed):.2g}"
    index = ", ".join(map(str, element["index"])) or "()"
    return [
        f"got = ttnn.to_torch({element['tensor']})[{index}].item()",
        f'assert {check}, f"it is {{got}}, where {element["source"]} gives {wanted:.10g}"',
    ]
