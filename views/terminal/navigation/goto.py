"""A place as a person types it."""

import re

from engine.hardware.addresses import noc_address, node_on_chip, split_address
from engine.hardware.cores import CoreCoord
from engine.placement.allocator import Line
from engine.sources import is_cpp_file
from views.data.op_search import lines_of
from views.terminal.navigation import locations
from views.terminal.navigation.breakpoints import Hit, next_hit
from views.terminal.navigation.cursor import SCRIPT, CbSlot, OpTensor
from views.terminal.navigation.line_breaks import LineBreak, line_named, nearest_stop, script_lines
from views.terminal.navigation.scene import Scene
from views.terminal.navigation.stack import shown_level, stack_of
from views.terminal.navigation.stepping import Scope, arrive, op_start

PLACES = (
    ("118", "a step of this op; -1 is its last"),
    ("op 3   3:118", "an op, or a step of one"),
    ("model.py:22", "the next step at a line of the script or of a kernel"),
    ("[2,0,1]", "an element"),
    ("tile 5   page 5   shard 2", "a part of the tensor in view"),
    ("core 2,0   bank 3   chip 1", "a core, a DRAM bank or a chip"),
    ("cb 24   cb_in 1   dst 0", "a CB by number or name, one of its slots, or a DST slot"),
    ("0x19d60   bank 2 0x100042", "an address, by default where the cursor is"),
)
_NODE = r"(?:core\W*(?P<x>\d+)\W+(?P<y>\d+)\)?|(?:dram )?bank\s*(?P<bank>\d+))"


class NoSuchPlace(Exception):
    pass


def _within(number: int, count: int, noun: str) -> int:
    if not -count <= number < count:
        raise NoSuchPlace(
            f"There is no {noun} {number}" + (f": they run from 0 to {count - 1:,}" if count > 0 else "") + "."
        )
    return number % count


def _node(scene: Scene, found: re.Match[str]) -> int:
    chip = scene.chip
    if found["bank"]:
        return node_on_chip(chip.dram_nodes[_within(int(found["bank"]), chip.dram_banks, "bank")], scene.core.chip)
    if found["x"]:
        core = CoreCoord(int(found["x"]), int(found["y"]))
        if core not in chip.node_of:
            raise NoSuchPlace(f"There is no core {core}: the grid is {chip.grid.x}×{chip.grid.y}.")
        return chip.node_of[core.on_chip(scene.core.chip)]
    return split_address(scene.element.address)[0] if scene.element else chip.node_of[scene.core]


def address_from(scene: Scene, text: str) -> int:
    found = re.fullmatch(rf"{_NODE}?[\s@]*(?P<offset>0x[\da-f]+)", text.strip().lower())
    if found is None:
        raise NoSuchPlace("An address reads like 0x19d60, core 2,0 0x19d60 or bank 2 0x100042.")
    node, offset = _node(scene, found), int(found["offset"], 16)
    size = scene.chip.l1_size if node in scene.chip.core_at else scene.chip.dram_size
    if offset >= size:
        raise NoSuchPlace(f"{scene.chip.node_name(node)} ends at {size:#x}.")
    return noc_address(node, offset)


def go_to(scene: Scene, text: str, follow: bool) -> Scene:
    text = text.strip().lower()[:200]
    numbers = [int(number) for number in re.findall(r"-?\d+", text)]
    if found := re.fullmatch(r"(.*\.\w+|):(\d+)", text):
        return _at_line(scene, line_from(scene, found[1], int(found[2])), follow)
    if "0x" in text:
        address = address_from(scene, text)
        if (there := locations.at_address(scene, address)) is None:
            raise NoSuchPlace(f"No CB and no tensor lies at {scene.chip.address_name(address)} now.")
        return there
    if re.fullmatch(r"(step\s*)?-?\d+|(op\s*)?-?\d+\s*(:|step)\s*-?\d+", text):
        op = scene.ops[_within(numbers[0], len(scene.ops), "op")] if len(numbers) == 2 else scene.op
        return arrive(scene, op.index, _within(numbers[-1], op.steps, "step"), follow=follow)
    if re.fullmatch(r"op\s*-?\d+", text):
        return op_start(scene, _within(numbers[0], len(scene.ops), "op"))
    if re.fullmatch(r"chip\s*\d+", text):
        if numbers[0] not in [part.chip for part in scene.op.parts or (scene.op,)]:
            raise NoSuchPlace(f"This op is not on chip {numbers[0]}.")
        return locations.at_chip(scene, numbers[0])
    if found := re.fullmatch(_NODE, text):
        return locations.at_node(scene, _node(scene, found))
    if re.fullmatch(r"cb\s*\d+(\s+(slot\s*)?\d+)?|dst\s*\d+", text):
        return _slot(scene, text.startswith("dst"), numbers)
    if re.fullmatch(r"(tile|page|stick|shard)\s*-?\d+", text):
        return _part(scene.but(target=scene.tensor), re.split(r"[^a-z]", text)[0], numbers[0])
    if re.fullmatch(r"[\[(][-\d,\s]*[\])]|-?\d+(\s*,\s*-?\d+)+", text):
        return _element(scene, numbers)
    if found := re.fullmatch(r"(?:cb\s+)?(\w+)(?:\s+(?:slot\s*)?(\d+))?", text):
        for cb in scene.state.layout.values() if scene.state else ():
            if cb.name.lower() == found[1]:
                return _slot(scene, False, [cb.index, int(found[2] or 0)])
    raise NoSuchPlace("That is not a place. Type one like those below.")


def line_from(scene: Scene, file: str, number: int) -> Line:
    """With no file, it is the one in view."""
    line = line_named(scene, file, number) if file else Line(shown_level(scene).line.file, number)
    if line is None:
        raise NoSuchPlace(f"No op and no kernel of this run comes from a file named {file}.")
    return line


def _at_line(scene: Scene, line: Line, follow: bool) -> Scene:
    """Past the last such step, it is the first."""
    breakpoints = [LineBreak(nearest_stop(scene, line) if is_cpp_file(line.file) else line)]
    hit = next_hit(scene, breakpoints, Scope.CORE, 1)
    start = scene.but(op=0, step=0)
    if hit is None and line in lines_of(start.op):
        hit = Hit(0, 0, breakpoints[0])
    if (hit := hit or next_hit(start, breakpoints, Scope.CORE, 1)) is None:
        near = sorted(one for one in script_lines(scene) if one.file == line.file)
        nearest = min(near, key=lambda one: abs(one.number - line.number), default=None)
        raise NoSuchPlace(f"No step is at {line}." + (f" The nearest line with an op is {nearest}." if nearest else ""))
    return at_hit(scene, hit, follow)


def at_hit(scene: Scene, hit: Hit, follow: bool) -> Scene:
    """At a line's breakpoint, the cursor is in the frame that is at that line."""
    there = arrive(scene, hit.op, hit.step, follow=follow)
    if not isinstance(hit.breakpoint, LineBreak):
        return there
    there = there if hit.step else op_start(scene, hit.op).but(role=SCRIPT)
    lines = [level.line for level in stack_of(there)]
    return there.but(frame=lines.index(hit.breakpoint.line)) if hit.breakpoint.line in lines else there


def _slot(scene: Scene, in_dst: bool, numbers: list[int]) -> Scene:
    if scene.state is None:
        raise NoSuchPlace(f"No kernel runs on core {scene.core} here.")
    if in_dst:
        return scene.but(target=scene.dst_slot(_within(numbers[0], scene.state.dst_capacity, "DST slot")))
    index, slot, cbs = numbers[0], [*numbers, 0][1], scene.state.layout
    if index not in cbs:
        raise NoSuchPlace(f"There is no CB {index}; this core has {', '.join(map(str, sorted(cbs))) or 'none'}.")
    return scene.but(target=CbSlot(index, _within(slot, cbs[index].capacity, "slot")))


def _part(scene: Scene, noun: str, number: int) -> Scene:
    if scene.surface is None or scene.tensor is None:
        raise NoSuchPlace("There is no tensor here.")
    if noun != "shard":
        return locations.at_page(scene, _within(number, scene.surface.spec.page_count, noun))
    buffer = scene.tensor.snapshot.buffer
    nodes = buffer.pages.nodes if buffer and buffer.pages.shard else ()
    return locations.at_node(scene, nodes[_within(number, len(nodes), noun)])


def _element(scene: Scene, index: list[int]) -> Scene:
    if len(index) != 2 and not isinstance(scene.target, OpTensor):
        scene = scene.but(target=scene.tensor)
    if scene.surface is None:
        raise NoSuchPlace("There is no tensor here.")
    spec = scene.surface.spec
    try:
        return locations.at_cell(scene, spec.cell_of(spec.from_the_start(index)))
    except IndexError as error:
        raise NoSuchPlace(f"{error}.") from None
