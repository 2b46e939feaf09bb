"""The results of a sweep, as Markdown."""

from collections import defaultdict
from collections.abc import Iterable

import table
from table import Result


def report(results: list[Result], variants: list[Result]) -> str:
    swept = [result for result in results if result.status != table.EXCLUDED]
    called = [result for result in swept if result.status != table.NO_INPUTS]
    ran = [result for result in called if result.status == table.RAN]
    judged = [result for result in ran if result.is_judged]
    counts = {
        "in the results": results,
        "not left out": swept,
        "given valid inputs": called,
        "run": ran,
        "run on a mesh": [result for result in ran if table.SETUPS[table.setup_of(result.recipe)].mesh],
        "run with at least one kernel": [result for result in ran if result.programs],
        "judged": judged,
        "judged, with no error": [result for result in judged if not result.errors],
        "further calls, for other kernels": variants,
        "further calls that run": [result for result in variants if result.status == table.RAN],
    }
    lines = ["| Ops | |", "|---|---|", *(f"| {label} | {len(ops)} |" for label, ops in counts.items())]
    lines += ["", "| Not run | Cause | Ops |", "|---|---|---|"]
    lines += _rows(((one.status, one.cause), one.name) for one in results + variants if one.status != table.RAN)
    lines += ["", "| Not judged | Why | Ops |", "|---|---|---|"]
    lines += _rows((("with kernels", one.reason), one.name) for one in ran if one.programs and not one.is_judged)
    lines += ["", "| Finding | What | Ops |", "|---|---|---|"]
    with_variants = ran + [result for result in variants if result.status == table.RAN]
    findings = ((finding, result.name) for result in with_variants for finding in result.findings)
    lines += _rows(((f"{one['severity']} `{one['kind']}`", one["what"]), name) for one, name in findings)
    return "\n".join(lines)


def _rows(entries: Iterable[tuple[tuple[str, str], str]]) -> list[str]:
    names = defaultdict(list)
    for key, name in entries:
        names[key].append(f"`{name}`")
    return [f"| {kind} | {_cell(text)} | {', '.join(ops)} |" for (kind, text), ops in sorted(names.items())]


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")
