"""Which of the wheel's kernel files a sweep has built and run, and why it has not reached the others."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import table
from table import Result

from engine.hosts.installed.boot import installation

_OPS = "ttnn/cpp"
_ENTRY = re.compile(r"kernel_main|void MAIN|TT_KERNEL")
# The files of the ops that recipes.txt leaves out: Quasar's, and those that talk to another chip or a socket.
_LEFT_OUT = re.compile(
    r"quasar|/ccl/|fabric|point_to_point|high_bw_all_gather|select_final_carry|all_reduce_create|ring_joint|hang_device"
    r"|deepseek_prefill/(combine|dispatch|.*socket|offset_cumsum|attn_res_gather|compressor_state)"
)
_RAN, _STOPPED = "built and run", "its launch stopped"
_UNUSED, _NOT_PICKED = "ttnn's library never names the file", "no call of the sweep picks it"


@cache
def _root() -> Path:
    found = installation.find()
    assert found is not None
    return found.root


def of_threads(threads: Iterable[Any]) -> list[str]:
    files = {Path(thread.home.file) for thread in threads}
    return sorted(str(file.relative_to(_root())) for file in files if file.is_relative_to(_root() / _OPS))


def report(results: list[Result]) -> str:
    paths = (path for path in sorted((_root() / _OPS).rglob("*.cpp")) if _ENTRY.search(path.read_text()))
    files = [name for path in paths if not _LEFT_OUT.search(name := str(path.relative_to(_root())))]
    ran, stopped = (
        {file for result in results if result.status == status for file in result.files}
        for status in (table.RAN, table.STOPPED)
    )
    named = tuple(_named_by_library())
    fates = defaultdict(list)
    for file in files:
        unreached = _NOT_PICKED if f"/{file}".endswith(named) else _UNUSED
        fates[_RAN if file in ran else _STOPPED if file in stopped else unreached].append(file)
    lines = [f"| Single-chip kernel files | {len(files)} | |", "|---|---|---|"]
    for fate in (_RAN, _STOPPED, _UNUSED, _NOT_PICKED):
        names = "" if fate == _RAN else ", ".join(f"`{_short(file)}`" for file in fates[fate])
        lines.append(f"| {fate} | {len(fates[fate])}: {len(fates[fate]) / len(files):.0%} | {names} |")
    return "\n".join(lines)


def _named_by_library() -> set[str]:
    """Some are only the end of a path."""
    texts = (text for library in _root().glob("build/lib/_ttnn*.so") for text in library.read_bytes().split(b"\0"))
    return {"/" + text.decode(errors="replace").lstrip("/") for text in texts if text.endswith(b".cpp")}


def _short(file: str) -> str:
    return re.sub(rf"^{_OPS}/ttnn/(operations/)?|(device|kernels)/|\.cpp$", "", file)
