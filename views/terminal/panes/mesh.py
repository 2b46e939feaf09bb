"""The map of a mesh: each chip's state, its shard of the tensor at the cursor, and its packets so far."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from engine.recording.model import DIFFERS
from views import palette
from views.data.mesh import mesh_shape, packets_of, shard_names, shard_numbers
from views.terminal.colour_scheme import ColourScheme
from views.terminal.navigation.cursor import tensor_named
from views.terminal.navigation.scene import Scene
from views.terminal.sheet import Row

_LEAST_PITCH, _MOST_PITCH = 9, 20


class ChipPick(NamedTuple):
    chip: int


def _columns(scene: Scene, width: int) -> int:
    """A long line of chips is folded."""
    columns = mesh_shape(scene.op)[1]
    while columns > 1 and width // columns < _LEAST_PITCH:
        columns = (columns + 1) // 2
    return columns


def _shards(scene: Scene) -> list[int | None]:
    if (tensor := scene.tensor) is None:
        return [None] * len(scene.op.parts)

    def find() -> list[int | None]:
        twins = (tensor_named(scene.op.on_chip(part.chip), tensor.side, tensor.number) for part in scene.op.parts)
        return shard_numbers([twin.snapshot if twin else None for twin in twins])

    return scene.remembered(("shards", scene.op.index, tensor.side, tensor.number), find)


def _short(count: int) -> str:
    return str(count) if count < 1000 else f"{count // 1000}k"


def mesh_rows(scene: Scene, states: Mapping[int, palette.Look], width: int, scheme: ColourScheme) -> list[Row]:
    """`states` has each chip's."""
    op, columns, numbers = scene.op, _columns(scene, width), _shards(scene)
    packets = scene.remembered(("packets", op.index), lambda: packets_of(op)).until(scene.step)
    sent, received = (np.bincount(side, minlength=scene.chip.count) for side in (packets.senders, packets.receivers))
    pitch = min(width // columns, _MOST_PITCH)
    rows = [Row("mesh {}×{}".format(*mesh_shape(op)), scheme.bold).add("  packets ↑ sent ↓ received", scheme.dim)]
    for position, (part, number, name) in enumerate(zip(op.parts, numbers, shard_names(numbers), strict=True)):
        if position % columns == 0:
            rows += [Row(), Row()]
        look, is_here, pick = states[part.chip], part.chip == scene.core.chip, ChipPick(part.chip)
        if part.verdict == DIFFERS and scene.step == op.last_step:
            look = palette.SEVERITIES["error"]
        head = Row(f"{'▸' if is_here else ' '}{part.chip}", scheme.cursor if is_here else scheme.bold, pick)
        head.add(f"{look.glyph} ", scheme.of(look.colour))
        name = name if head.width + len(name) < pitch else name.replace("shard ", "#")
        head.add(name, scheme.text if number is None else scheme.on(palette.owner_colour(number)))
        traffic = Row(f" ↑{_short(sent[part.chip])} ↓{_short(received[part.chip])}", scheme.dim, pick)
        rows[-2].join(head.fitted(pitch))
        rows[-1].join(traffic.fitted(pitch))
    return rows
