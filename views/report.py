"""Findings as text and as JSON, for the command line and for pytest."""

from __future__ import annotations

import os
import textwrap
from typing import TYPE_CHECKING, Any

from views.text import count, plain
from views.verdicts import tally_of, tally_text

if TYPE_CHECKING:
    from engine.recording.findings import Finding
    from engine.recording.model import Op, Part, Recording

WIDTH = 100


def wrapped(text: str, indent: str = "    ") -> str:
    return textwrap.fill(
        text, WIDTH, initial_indent=indent, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def short_path(file: str) -> str:
    return file.removeprefix(os.path.join(os.getcwd(), ""))


def stack_text(recording: Recording, finding: Finding) -> str:
    """The script's way to a finding's op; empty where the finding's own line says it all."""
    if finding.op is None:
        return ""
    op = recording.ops[finding.op]
    frames = op.stack if op.line != (finding.file, finding.line) else op.callers
    return f"at {' ← '.join(map(str, frames))}" if frames else ""


def _stack_json(op: Op) -> list[dict[str, Any]]:
    return [{"function": frame.function, "file": frame.line.file, "line": frame.line.number} for frame in op.stack]


def _part_json(part: Part) -> dict[str, Any]:
    return {"chip": part.chip, "place": list(part.place), "verdict": part.verdict, "reason": part.reason or None}


def finding_text(recording: Recording, finding: Finding) -> str:
    place = []
    if finding.op is not None:
        place += [f"op {finding.op} {recording.ops[finding.op].name}", f"step {finding.step}"]
    if finding.op is not None and recording.ops[finding.op].parts:
        place.append(f"chip {finding.chip}")
    if finding.core is not None:
        place.append(f"core {finding.core.on_chip(0)}")
    if finding.repeats > 1:
        place.append(f"and in {count(finding.repeats - 1, 'later op')}")
    lines = [
        f"{short_path(finding.file)}:{finding.line}: {finding.severity}: {finding.kind}"
        + (f" ({', '.join(place)})" if place else "")
    ]
    if source := recording.source_line(finding.file, finding.line, finding.op):
        lines.append(f"  > {source}")
    if stack := stack_text(recording, finding):
        lines.append(wrapped(stack, "  "))
    lines += [wrapped(text) for text in (finding.what, finding.advice) if text]
    return plain("\n".join(lines)) + "\n"


def host_text(recording: Recording) -> str:
    return "the built-in ttnn" if recording.ttnn == "builtin" else f"ttnn {recording.ttnn}"


def findings_text(recording: Recording) -> str:
    """Its last line is always there, since silence does not say what was checked."""
    parts = [finding_text(recording, finding) for finding in recording.findings]
    parts += [plain(f"note: {note}\n") for note in recording.notes]
    errors = len(recording.errors)
    counts = f"{count(errors, 'error')}, {count(len(recording.findings) - errors, 'warning')}"
    judged = tally_text(tally_of(recording.ops))
    parts.append(
        plain(f"tilescope: {counts if recording.findings else 'no findings'}, on {host_text(recording)}; {judged}\n")
    )
    return "\n".join(parts)


def run_summary(recording: Recording) -> dict[str, Any]:
    ops = [
        {
            "index": op.index,
            "name": op.name,
            "steps": op.steps,
            "file": op.line.file,
            "line": op.line.number,
            "stack": _stack_json(op),
            "variable": op.variable,
            "outputs": [snapshot.describe() for snapshot in op.outputs],
            "programs": [launch.name for launch in op.launches],
            "error": op.error,
            "verdict": op.verdict,
            "reason": op.reason or None,
        }
        | ({"chips": list(map(_part_json, op.parts))} if op.parts else {})
        for op in recording.ops
    ]
    return {
        "ops": ops,
        "findings": [finding.as_json() for finding in recording.findings],
        "chip": recording.chip.name,
        "ttnn": recording.ttnn,
        "status": recording.status,
        "notes": recording.notes,
    }
