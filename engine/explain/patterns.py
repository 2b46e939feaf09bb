"""Where in a tensor the wrong elements lie, in words."""

from typing import Any

import numpy as np

from engine.hardware.chips import Chip
from engine.hardware.tiles import FACE, TILE
from engine.placement.pages import place
from engine.placement.spec import TensorSpec


def describe_pattern(spec: TensorSpec, chip: Chip, wrong: np.ndarray, page_rounds: np.ndarray | None = None) -> str:
    """`wrong` has one row a page. `page_rounds` says for each page how many blocks its core had written before it."""
    flags = spec.unpad(spec.arrange(wrong)).reshape(spec.shape_2d)
    if flags.mean() > 0.9:
        return "everywhere" if flags.all() else "nearly everywhere"
    pages = np.asarray(wrong.any(axis=1))
    if spec.memory.is_sharded():
        placed = place(spec, chip)
        shards = np.unique(placed.owner_and_slot(np.flatnonzero(pages))[0])
        if len(shards) == 1 < len(placed.nodes):
            return f"all in one shard, number {shards[0]} on {chip.node_name(placed.nodes[shards[0]])}"
    if page_rounds is not None and not pages[page_rounds == 0].any() and pages[page_rounds > 0].mean() > 0.9:
        return "in every block after the first that each core writes"
    *batch, height, width = flags.shape
    planes: Any = flags.reshape(-1, height, width)
    parts = [
        _lines(planes.any(axis=(0, 2)), "row", spec.tiled),
        _lines(planes.any(axis=(0, 1)), "column", spec.tiled),
    ]
    hit = planes.any(axis=(1, 2))
    if not hit.all():
        first = list(map(int, np.unravel_index(hit.argmax(), batch)))
        after_first = hit[1:].all() and len(hit) > 2
        parts.append(
            "every matrix after the first"
            if after_first
            else f"matrix {first}"
            if hit.sum() == 1
            else f"{hit.sum()} of {len(hit)} matrices"
        )
    if named := [part for part in parts if part]:
        return "in " + ", ".join(named)
    if not pages.all():
        unit = "tile" if spec.tiled else "page"
        return f"in every {unit} after the first" if pages[1:].all() else f"in {pages.sum()} of {len(pages)} {unit}s"
    return "scattered over the whole tensor"


def _lines(hit: np.ndarray, noun: str, tiled: bool) -> str:
    if hit.all():
        return ""
    lines, size = np.flatnonzero(hit), len(hit)
    first, last = int(lines[0]), int(lines[-1])
    span = f"{noun} {first}" if first == last else f"{noun}s {first}–{last}"
    if tiled and size > TILE and first >= (size - 1) // TILE * TILE:
        return f"the last tile {noun} ({span})"
    if last - first + 1 == len(lines):
        return span
    steps = np.unique(np.diff(lines))
    if len(steps) == 1:
        return f"one {noun} in {steps[0]}, from {noun} {first}"
    if size > TILE and len(np.unique(lines % TILE // FACE)) == 1:
        return f"{noun}s {(lines % TILE).min()}–{(lines % TILE).max()} of every 32"
    return f"{len(lines)} of {size} {noun}s"
