"""Index, tile, page, shard, core, bank and address are one thing: give any of them, and the cursor has the rest."""

import numpy as np

from engine.explain.places import Place, index_text, locate
from engine.hardware.addresses import split_address
from engine.hardware.cores import CoreCoord
from engine.hardware.tiles import FACE
from engine.placement.allocator import Buffer
from engine.recording.replay import Moment
from engine.recording.writes import Write
from views.data.placement import page_owners
from views.terminal.navigation.cursor import CbSlot, DstSlot, OpTensor, Target, tensor_for, tensors_of
from views.terminal.navigation.scene import Scene


def at_cell(scene: Scene, cell: tuple[int, int]) -> Scene:
    """A cell of a tensor in L1 takes the cursor to the core that holds it."""
    moved = scene.but(cell=cell)
    element = moved.element
    core = moved.chip.core_at.get(split_address(element.address)[0]) if element else None
    return moved.but(core=core) if core not in (None, moved.core) else moved


def at_page(scene: Scene, page: int) -> Scene:
    return at_cell(scene, scene.surface.spec.cell_at(page, 0)) if scene.surface else scene


def at_node(scene: Scene, node: int) -> Scene:
    """A core or a DRAM bank, and the first page that it holds of the tensor at the cursor."""
    if node in scene.chip.core_at:
        scene = scene.but(core=scene.chip.core_at[node])
    elif not isinstance(scene.target, OpTensor):
        scene = scene.but(target=scene.tensor)
    snapshot = scene.target.snapshot if isinstance(scene.target, OpTensor) else None
    if snapshot is None or snapshot.buffer is None or node not in snapshot.buffer.pages.nodes or not scene.surface:
        return scene
    held = np.flatnonzero(page_owners(snapshot.spec, scene.chip) == snapshot.buffer.pages.nodes.index(node))
    return at_page(scene, int(held[0])) if len(held) and scene.page not in held else scene


def at_core(scene: Scene, core: CoreCoord) -> Scene:
    return at_node(scene, scene.chip.node_of[core])


def at_chip(scene: Scene, chip: int) -> Scene:
    """The same place on another chip of the mesh."""
    core, launch = scene.core.on_chip(chip), scene.launch
    if launch is not None and core not in launch.events.cores:
        core = next((one for one in launch.events.cores if one.chip == chip), core)
    return scene.but(core=core)


def at_place(scene: Scene, place: Place, keep_cell: bool = False, written: bool = True) -> Scene:
    """`keep_cell` stays on the same cell of a tile, so that one element can be watched from buffer to buffer."""
    target: Target
    if place.tensor is not None:
        scene = scene if place.tensor.chip in (None, scene.core.chip) else at_chip(scene, place.tensor.chip or 0)
        target = tensor_for(scene.op, place.tensor, written)
    elif place.dst or place.cb is not None:
        target = DstSlot(place.slot) if place.cb is None else CbSlot(place.cb, place.slot)
    else:
        return scene
    moved = scene.but(target=target, core=scene.core if place.tensor else place.core or scene.core)
    if moved.surface is None or moved.target != target:
        return moved
    spec = moved.surface.spec
    page, byte = (place.slot, place.byte) if place.tensor else divmod(place.byte, spec.page_bytes)
    number = min(spec.dtype.element_at(byte), spec.page_elements - 1)
    if keep_cell and scene.surface and scene.surface.spec.tiled and spec.tiled:
        number = scene.surface.spec.page_of(*scene.cell)[1]
    return moved.but(cell=spec.cell_at(page, number))


def at_buffer(scene: Scene, buffer: Buffer) -> Scene | None:
    """A tensor in memory, as this op or the last one to touch it saw it."""
    for op in scene.ops[max(buffer.allocated.op, 0) : scene.op.index + 1][::-1]:
        for tensor in reversed(tensors_of(op.on_chip(buffer.chip))):
            if tensor.snapshot.buffer is buffer:
                own = tensor if op.index == scene.op.index else OpTensor(tensor.snapshot, "other")
                return at_core(scene.but(target=own, cell=(0, 0)), scene.core)
    return None


def at_address(scene: Scene, address: int) -> Scene | None:
    """None if no CB and no tensor lies there."""
    place = locate(scene.chip, scene.launch, address) if scene.launch else None
    if place is None or (place.cb is None and not place.dst):
        place = None
        for buffer in live_buffers(scene):
            if (found := buffer.page_at(address)) and (there := at_buffer(scene, buffer)) and there.tensor:
                place = Place("", None, None, False, *found, there.tensor.snapshot)
    if place is None:
        return None
    moved = at_place(scene, place)
    return at_cell(moved, moved.cell)


def live_buffers(scene: Scene) -> list[Buffer]:
    op, number = scene.op.index, scene.op.launches.index(scene.launch) if scene.launch else 0
    own = (one for one in scene.recording.buffers if one.size and one.chip == scene.core.chip)
    return scene.remembered(
        ("buffers", op, number, scene.core.chip), lambda: [b for b in own if b.alive_at(op, number)]
    )


def cell_name(scene: Scene) -> str:
    if scene.surface is None:
        return ""
    index = scene.surface.spec.index_of(*scene.cell) if isinstance(scene.target, OpTensor) else scene.cell
    return f"{index_text(index)} of {scene.target_name}"


def names_of_cell(scene: Scene) -> list[str]:
    """Every name of the cell at the cursor, from its index to its address."""
    if scene.surface is None:
        return []
    spec, element, names = scene.surface.spec, scene.element, [cell_name(scene)]
    page, number = spec.page_of(*scene.cell)
    face = f"face {number // FACE**2}"
    if isinstance(scene.target, OpTensor):
        names.append(f"tile {page}, {face}" if spec.tiled else f"stick {page}, element {number}")
        if buffer := scene.target.snapshot.buffer:
            names.append(f"page {page}")
            if buffer.pages.shard:
                names.append(f"shard {buffer.pages.owner_and_slot(page)[0]}")
    elif spec.tiled:
        names.append(face)
    if element is None:
        return [*names, "on the host"]
    node, in_dst = split_address(element.address)[0], isinstance(scene.target, DstSlot)
    if isinstance(scene.target, DstSlot):
        names.append(f"physical slot {scene.target.slot}")
    names.append(scene.chip.node_name(node) if in_dst else scene.chip.address_name(element.address))
    return names + _copied_from(scene, element.address)


def _copied_from(scene: Scene, address: int) -> list[str]:
    """For a cell of a CB that a transfer filled, the tensor element that it is a copy of."""
    if not isinstance(scene.target, CbSlot) or scene.launch is None:
        return []
    for piece in scene.replay.pieces(Moment(scene.launch, step=scene.step), address, 1):
        write = piece.source
        if isinstance(write, Write) and not piece.stale and write.is_copy:
            place = locate(scene.chip, scene.launch, write.copied_from(address))
            if place.tensor is not None and place.index is not None:
                return [f"copy of {index_text(place.index)} of {tensor_for(scene.op, place.tensor, False)}"]
    return []


def next_wrong(scene: Scene) -> Scene | None:
    """The next element of the op's output that differs from its golden, in reading order, wrapping round."""
    golden, outputs = scene.op.golden, scene.op.outputs
    if golden is None or golden.wrong is None or not outputs:
        return None
    output, spec = tensor_for(scene.op, outputs[0], True), outputs[0].spec
    wrong = scene.remembered(("wrong", scene.op.index, scene.op.chip), lambda: spec.arrange(golden.wrong).ravel())  # type: ignore[arg-type]
    start = scene.cell[0] * spec.matrix_shape[1] + scene.cell[1] + 1 if scene.target == output else 0
    found = start + int(wrong[start:].argmax()) if wrong[start:].any() else int(wrong.argmax())
    return at_cell(scene.but(step=scene.op.last_step, target=output), divmod(found, spec.matrix_shape[1]))
