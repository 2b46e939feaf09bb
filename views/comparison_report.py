"""A model's comparison with its torch reference, as text and as JSON."""

from typing import Any

from engine.recording.agreement import DIVERGENCE, Agreement, error_text
from engine.recording.model import Op, Recording
from views.report import host_text, short_path, wrapped
from views.text import aligned, count, plain

_BEFORE, _AFTER, _LARGEST = 6, 4, 5  # Ops in the short table.


def is_computed(op: Op) -> bool:
    """Whether an op gives a result from other tensors. Any that is only put on the device matches its source."""
    return op.agreement is not None and bool(op.inputs)


def matched_ops(recording: Recording) -> list[Op]:
    return [op for op in recording.ops if is_computed(op) and op.agreement and op.agreement.error is not None]


def was_compared(recording: Recording) -> bool:
    comparison = recording.comparison
    return comparison is not None and (comparison.first is not None or bool(matched_ops(recording)))


def is_undecided(recording: Recording) -> bool:
    """No op is blamed, and yet not all that the script reads back is known to agree."""
    comparison = recording.comparison
    return comparison is None or (
        comparison.first is None and (bool(comparison.unmatched) or not matched_ops(recording))
    )


def _unmatched_text(recording: Recording) -> str:
    ops = [recording.ops[number] for number in recording.comparison.unmatched] if recording.comparison else []
    named = "; ".join(f"op {op.index}, {op.describe()}" for op in ops[:_LARGEST])
    return named + (f"; and {len(ops) - _LARGEST:,} more" if ops[_LARGEST:] else "")


def conclusion_text(recording: Recording) -> str:
    matched, comparison = matched_ops(recording), recording.comparison
    if comparison is None or not was_compared(recording):
        return "Nothing was compared: no result of ttnn's matches a tensor that the script computes with torch."
    computed = [op for op in recording.ops if is_computed(op)]
    counts = f"{len(matched):,} of {count(len(computed), 'result')} matched"
    if comparison.first is not None:
        op = recording.ops[comparison.first]
        return f"The model leaves its torch reference at op {op.index}, {op.describe()} ({counts})."
    if comparison.unmatched:
        return (
            f"It cannot be told whether the model agrees with torch ({counts}). Of what the script reads back, these "
            f"match no tensor of torch's: {_unmatched_text(recording)}. engine.compare.expect names their reference."
        )
    last = matched[-1]
    assert last.agreement is not None
    later = len(computed) - 1 - computed.index(last)
    rest = f" Torch has nothing to hold the {count(later, 'later result')} to." if later else ""
    return (
        f"The model agrees with its torch reference ({counts}). The last match, op {last.index} {last.name}, "
        f"is {error_text(last.agreement.error)} off.{rest}"
    )


def _chosen(recording: Recording) -> list[Op]:
    """The ops around the departure, the last, and those that add the most error of their own."""
    comparison, ops = recording.comparison, [op for op in recording.ops if is_computed(op)]
    assert comparison is not None
    chosen = set(sorted(ops, key=lambda op: (op.agreement and op.agreement.own) or 0)[-_LARGEST:] + ops[-1:])
    if (first := comparison.first) is not None:
        ops = [op for op in ops if op.agreement and op.agreement.own != 0]
        chosen.update(
            [op for op in ops if op.index < first][-_BEFORE:], [op for op in ops if op.index > first][:_AFTER]
        )
        chosen.update(recording.ops[number] for number in (first, *comparison.agreed))
    return sorted(chosen, key=lambda op: op.index)


def _table(recording: Recording, ops: list[Op]) -> list[str]:
    assert recording.comparison is not None
    rows = [("", "op", "", "line", "own", "accumulated", "torch")]
    for op in ops:
        agreement = op.agreement or Agreement()
        mark = "✗" if op.index == recording.comparison.first else "·" if agreement.departed else ""
        loops = " ".join(loop.values for frame in reversed(op.stack) for loop in frame.loops if loop.values)
        errors = error_text(agreement.own), error_text(agreement.error)
        rows.append(
            (mark, str(op.index), op.name, f"{op.line} {loops}".strip(), *errors, str(agreement.reference or ""))
        )
    return aligned(rows, "<><<>><")


def comparison_text(recording: Recording, every_op: bool = False) -> str:
    lines, comparison = [], recording.comparison
    if comparison is not None and was_compared(recording):
        ops = [op for op in recording.ops if op.agreement] if every_op else _chosen(recording)
        lines += [*_table(recording, ops), ""]
        if comparison.what and not any(finding.kind == DIVERGENCE for finding in recording.findings):
            op = recording.ops[comparison.first or 0]
            lines += [f"{short_path(op.line.file)}:{op.line.number}:", wrapped(comparison.what), ""]
    lines.append(wrapped(f"{conclusion_text(recording)} It ran on {host_text(recording)}.", ""))
    return plain("\n".join(lines)) + "\n"


def comparison_summary(recording: Recording) -> dict[str, Any]:
    comparison, first = recording.comparison, None
    if comparison is not None and comparison.first is not None:
        op = recording.ops[comparison.first]
        first = {"op": op.index, "name": op.name, "file": op.line.file, "line": op.line.number}
        first |= {"torch": _torch_json(op), "agreed": list(comparison.agreed), "message": comparison.what}
    ops = [
        {
            "index": op.index,
            "name": op.name,
            "file": op.line.file,
            "line": op.line.number,
            "error": op.agreement and op.agreement.error,
            "own_error": op.agreement and op.agreement.own,
            "torch": _torch_json(op),
        }
        for op in recording.ops
    ]
    return {
        "first": first,
        "ops": ops,
        "compared": was_compared(recording),
        "unmatched": list(comparison.unmatched) if comparison and comparison.first is None else [],
        "findings": [finding.as_json() for finding in recording.findings],
        "ttnn": recording.ttnn,
        "status": recording.status,
    }


def _torch_json(op: Op) -> dict[str, Any] | None:
    call = op.agreement.reference if op.agreement else None
    return {"name": call.name, "file": call.line.file, "line": call.line.number} if call else None
