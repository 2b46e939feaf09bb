"""Plants faults behind each op that the sweep has judged, and counts those that get a finding.

Run: tilescope run benchmarks/library_sweep/sensitivity.py -- RESULTS.jsonl TRIALS.jsonl [PATTERN]
RESULTS is the sweep's. It goes on from where TRIALS ends, and then prints the report.
"""

import json
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import calling
import inputs
import table
import torch
import ttnn

MAGNITUDES = (1e-4, 1e-2, 1.0, 1e3)
LARGER = (1, 1, 64, 96)  # In place of one tile, where the op takes it.
_ELEMENTWISE = re.compile("Unary|Binary|Ternary|Gelu|Tanh")
_WEIGHTS = re.compile("matmul|linear|addmm|experimental.minimal_matmul")
_DTYPES = {name: getattr(ttnn, name) for name in ("bfloat16", "float32", "bfloat8_b", "bfloat4_b")}
Fault = Callable[[Any], Any]


def zeroed_row(rows: Any) -> Any:
    return rows.index_fill(0, torch.tensor([len(rows) // 3]), 0)


def wrong_tile(rows: Any) -> Any:
    """The last tile has its own values, in the wrong places."""
    rows = rows.clone()
    rows[-32:, -32:] = rows[-32:, -32:].roll((1, 1), (0, 1))
    return rows


def faults_for(is_elementwise: bool, form: str, is_float: bool) -> dict[str, Fault]:
    share = 0.09 if not is_elementwise else 0.002 if form == "float32" else 0.03
    scales = {"too large": lambda rows: rows * (1 + share), "too small": lambda rows: rows * (1 - share)}
    return {"zeroed row": zeroed_row, "wrong tile": wrong_tile} | (scales if is_float else {})


@contextmanager
def planted(operation: Any, fault: Fault, changes: list[bool]) -> Iterator[None]:
    """The op runs as it is, and its first result is then changed in place. `changes` learns whether that showed."""
    honest = operation.function

    def faulty(*args: Any, **kwargs: Any) -> Any:
        result = honest(*args, **kwargs)
        candidates = [*(result if isinstance(result, list | tuple) else [result]), *args]
        tensor = next(one for one in candidates if isinstance(one, ttnn.Tensor))
        right = ttnn.to_torch(tensor)
        wide = right.float() if right.is_floating_point() else right.int()
        wrong = fault(wide.reshape(-1, *wide.shape[-1:]) if wide.dim() else wide.reshape(1, 1)).reshape(wide.shape)
        ttnn.copy_host_to_device_tensor(ttnn.from_torch(wrong, tensor.dtype, layout=tensor.layout), tensor)
        changes.append(not torch.isclose(ttnn.to_torch(tensor).double(), right.double(), 0, 0, True).all())
        return result

    faulty.__wrapped__ = honest
    object.__setattr__(operation, "function", faulty)
    try:
        yield
    finally:
        object.__setattr__(operation, "function", honest)


def call(name: str, recipe: str, operation: Any, form: str, magnitude: float) -> table.Result:
    """Block floats are for the weights, which are the last input."""
    inputs.settings.update(magnitude=magnitude, dtype=_DTYPES[form if form == "float32" else "bfloat16"], shape=LARGER)
    if form.endswith("_b"):
        first = "t(64, 64), " * (name == "addmm")
        config = ", config=" + recipe.partition("config=")[2] if "config=" in recipe else ""
        recipe = f"{first}t(64, 768), t(768, 64, dtype=ttnn.{form}){config}"
    if (result := calling.outcome(name, recipe, operation)).status == table.NO_INPUTS:
        inputs.settings["shape"] = inputs.TILE
        result = calling.outcome(name, recipe, operation)
    return result


def trials_of(swept: table.Result, operation: Any) -> Iterator[dict[str, Any]]:
    name, is_elementwise = swept.name, all(map(_ELEMENTWISE.search, swept.programs))
    forms = ["bfloat16", *["float32"] * is_elementwise, *["bfloat8_b", "bfloat4_b"] * bool(_WEIGHTS.fullmatch(name))]
    for form in forms:
        for magnitude in MAGNITUDES:
            honest = call(name, swept.recipe, operation, form, magnitude)
            if honest.status != table.RAN:
                break
            case = {"name": name, "form": form, "magnitude": magnitude, "is_elementwise": is_elementwise}
            yield case | {"fault": "none", "findings": honest.findings, "verdict": honest.verdict}
            # A finding that is there already says nothing of a fault that is added.
            if honest.findings or not honest.is_judged:
                continue
            for label, fault in faults_for(is_elementwise, form, honest.gives_floats).items():
                changes: list[bool] = []
                with planted(operation, fault, changes):
                    result = call(name, swept.recipe, operation, form, magnitude)
                if result.status == table.RAN and changes and changes[0]:
                    yield case | {"fault": label, "findings": result.findings, "verdict": result.verdict}


def report(trials: list[dict[str, Any]]) -> str:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for trial in trials:
        row = trial["fault"]
        if row.startswith("too"):
            kind = f"{trial['form']} elementwise" if trial["is_elementwise"] else "other"
            row = f"scale, {'block-float weights' if trial['form'].endswith('_b') else kind}"
        severities = {finding["severity"] for finding in trial["findings"]}
        for key in (row, *["all faults"] * (row != "none")):
            counts[key].update(["all", "error" if "error" in severities else "warning" if severities else "silent"])
    lines = ["| Fault | Trials | Errors | Warnings | Found |", "|---|--:|--:|--:|--:|"]
    for row, seen in sorted(counts.items()):
        found = 1 - seen["silent"] / seen["all"]
        lines.append(f"| {row} | {seen['all']:,} | {seen['error']:,} | {seen['warning']:,} | {found:.1%} |")
    return "\n".join([f"{len({trial['name'] for trial in trials})} ops", *lines])


def main(results: Path, path: Path, pattern: str = ".") -> None:
    operations = calling.registered()
    trials = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
    done = {trial["name"] for trial in trials}
    for name, swept in table.read(results).items():
        if swept.is_judged and name not in done and re.search(pattern, name) and not table.setup_of(swept.recipe):
            new = list(trials_of(swept, operations[name]))
            with path.open("a") as file:
                file.writelines(f"{json.dumps(trial)}\n" for trial in new)
            trials += new
    print(report(trials))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
