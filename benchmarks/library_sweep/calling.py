"""Calls each op that the results file lacks, or whose recipe has changed. It runs under `tilescope run`."""

import dataclasses
import gc
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import inputs
import kernel_files
import table
import torch
import ttnn
from table import Result

from engine.errors import facts_of
from engine.runtime.session import Session, current


def outcome(name: str, recipe: str, operation: Any) -> Result:
    """A recipe is the op's arguments, after any statements that end in semicolons."""
    *statements, arguments = recipe.split("; ")[bool(table.setup_of(recipe)) :]
    words = inputs.words() | {"op": operation}
    result = Result(name, recipe, table.RAN)
    torch.manual_seed(0)
    with Session(current().chip).active() as session:
        try:
            exec("\n".join([*statements, f"op({arguments})"]), words)
        except Exception as error:
            facts = facts_of(error)
            # Only a launch that has halted is reported at once. Any other error is ttnn's refusal of the arguments.
            result.status = table.STOPPED if facts.reported else table.NO_INPUTS
            result.cause = facts.what or f"{type(error).__name__}: {error}"
        words.clear()
    for op in [op for op in session.recording.ops if op.name == name][-1:]:
        result.programs = [launch.name for launch in op.launches if launch.events.threads]
        result.gives_floats = not any(one.spec.dtype.is_integer for one in op.outputs[:1])
        result.verdict, result.reason = op.verdict, op.reason
    launches = (launch for op in session.recording.ops for launch in op.launches)
    result.files = kernel_files.of_threads(thread for launch in launches for thread in launch.events.threads)
    result.findings = [
        {"severity": finding.severity, "kind": finding.kind, "what": finding.message}
        for finding in session.recording.findings
    ]
    return result


def turn_of(name: str) -> tuple[bool, bool, str]:
    """Backward ops come last, because they are made of elementwise ones and share their kernels."""
    return name.endswith("_bw"), name.startswith("experimental."), name


def _waiting(derived: dict[str, str], done: dict[str, str], setup: str) -> Iterator[tuple[str, str]]:
    """The table may be edited during a sweep."""
    while True:
        edited = table.RECIPES.stat().st_mtime_ns
        for name, recipe in (derived | table.recipes(derived)).items():
            if done.get(name) != recipe and table.setup_of(recipe) == setup:
                yield name, recipe
            if table.RECIPES.stat().st_mtime_ns != edited:
                break
        else:
            return


def registered() -> dict[str, Any]:
    operations = ttnn.decorators.query_registered_operations(include_experimental=True)
    return {operation.python_fully_qualified_name.removeprefix("ttnn."): operation for operation in operations}


def _call(path: Path, name: str, recipe: str, operation: Any, is_variant: bool = False) -> bool:
    """False if a launch has halted, which leaves the chip in no state for the next op."""
    # This line stands if the process does not live to write the next.
    table.append(path, Result(name, recipe, table.CRASHED, is_variant=is_variant))
    result = outcome(name, recipe, operation)
    table.append(path, dataclasses.replace(result, is_variant=is_variant))
    gc.collect()
    return result.status != table.STOPPED


def sweep(path: Path, pattern: str, setup: str) -> None:
    named = registered()
    operations = {name: named[name] for name in sorted(named, key=turn_of) if re.search(pattern, name)}
    derived = {name: inputs.from_signature(operation) or "? no recipe" for name, operation in operations.items()}
    inputs.opening.update(table.SETUPS[setup]._asdict())
    inputs.device()
    gc.freeze()
    done = {name: result.recipe for name, result in table.read(path).items()}
    for name, recipe in _waiting(derived, done, setup):
        done[name] = recipe
        if recipe.startswith("-"):
            table.append(path, Result(name, recipe, table.EXCLUDED, recipe.lstrip("- ")))
        elif recipe.startswith("?"):
            table.append(path, Result(name, recipe, table.NO_INPUTS, recipe.lstrip("? ")))
        elif not _call(path, name, recipe, operations[name]):
            return
    called = table.read_variants(path)
    for name, recipe in table.variants():
        is_waiting = name in operations and (name, recipe) not in called and table.setup_of(recipe) == setup
        if is_waiting and not _call(path, name, recipe, operations[name], is_variant=True):
            return


if __name__ == "__main__":
    sweep(Path(sys.argv[1]), *sys.argv[2:])
