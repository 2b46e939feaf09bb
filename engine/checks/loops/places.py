"""Whether each access lies inside a CB, a tensor or a semaphore, is aligned, and is in its CB's format."""

from __future__ import annotations

import numpy as np

from engine.checks.loops.rows import AWAIT_AT_LEAST, AWAIT_EQUAL, PACK, READ, UNPACK, WRITE, Stray
from engine.events.tables import NONE
from engine.hardware.addresses import COUNTERS_BASE, NODE_SHIFT, OFFSET_MASK
from engine.hardware.chips import L1_ALIGNMENT, SEMAPHORE_PITCH

_FORMAT, _UNDECLARED, _OUTSIDE, _OVERRUN, _MISALIGNED = map(int, Stray)


def note_strays(
    actions: np.ndarray,
    notes: np.ndarray,
    node_numbers: np.ndarray,
    banks: np.ndarray,
    layout_of: np.ndarray,
    layouts: np.ndarray,
    semaphores: np.ndarray,
    extents: np.ndarray,
    written: np.ndarray,
    l1_base: int,
    dram_alignment: int,
) -> int:
    """Returns how many actions stray. It also sets `written` for each extent that something writes into."""
    cores, last_node = len(layout_of), len(node_numbers) - 1

    def is_semaphore(node: int, start: int, end: int) -> bool:
        found = False
        for address in semaphores[node]:
            found = found or (address > 0 and address <= start and end <= address + SEMAPHORE_PITCH)
        return found

    def first_extent_after(key: int) -> int:
        """The first extent that ends beyond a place."""
        low, high = 0, len(extents)
        while low < high:
            middle = (low + high) >> 1
            if extents[middle]["end"] <= key:
                low = middle + 1
            else:
                high = middle
        return low

    def used_end(number: int, bank: int) -> int:
        """Every bank is given the same room, but the later ones may hold one page less."""
        extent = extents[number]
        end = int(extent["end"])
        if extent["banks"]:
            pages = (extent["pages"] - bank + extent["banks"] - 1) // extent["banks"]
            end = min(end, int(extent["start"] + pages * extent["pitch"] + dram_alignment - 1) & -dram_alignment)
        return end

    count = 0
    for row in range(len(actions)):
        action, note = actions[row], notes[row]
        act = int(action["act"])
        awaits = act == AWAIT_EQUAL or act == AWAIT_AT_LEAST
        if not (note["reads"] or note["writes"] or awaits):
            continue
        stray, is_tile = 0, act == UNPACK or act == PACK
        for at_target in (False, True):
            if not (note["writes"] if at_target else note["reads"] or awaits):
                continue
            address = int(action["target"] if at_target else action["source"])
            node, start = int(node_numbers[address >> NODE_SHIFT & last_node]), address & OFFSET_MASK
            end, limit, found = start + int(action["size"]), 0, 0
            if node < 0 or (node < cores and start >= COUNTERS_BASE):
                continue
            if node < cores and start < l1_base:
                if (at_target or awaits) and not is_semaphore(node, start, end):
                    found = _UNDECLARED
            else:
                named = int(action["cb"]) if is_tile else NONE
                has_format, over_tensor = False, False
                if node < cores:
                    # A multicast may pass over cores that have no part in the program.
                    own = int(layout_of[node])
                    for layout in range(own, own + 1) if own else range(len(layouts)):
                        for position in range(layouts.shape[1]):
                            ring = layouts[layout, position]
                            if ring["address"] <= start < ring["end"] and (named == NONE or named == ring["index"]):
                                limit = max(limit, int(ring["end"]))
                                has_format |= ring["format"] == NONE or ring["format"] == action["value"]
                                has_format |= ring["twin_format"] == action["value"]
                                over_tensor = over_tensor or ring["aliased"] != 0
                if is_tile and limit and action["value"] != NONE and not has_format:
                    found = _FORMAT
                if over_tensor or end > limit:
                    space = int(banks[node]["space"])
                    number = first_extent_after(space + start)
                    if named == NONE and number < len(extents) and extents[number]["start"] <= space + start:
                        limit = max(limit, used_end(number, int(banks[node]["number"])) - space)
                        # A read of a page may run on into its tensor's spare room, which holds nobody's data.
                        if not at_target and start < limit:
                            limit = max(limit, int(extents[number]["end"]) - space)
                    while at_target and number < len(extents) and extents[number]["start"] < space + end:
                        written[number] = True
                        number += 1
                if end > limit and not found:
                    found = _OVERRUN if start < limit else _OUTSIDE
            if found:
                stray, note["strays_at_target"] = found, at_target
        if not stray and note["reads"] and (act == READ or act == WRITE):
            from_dram = node_numbers[action["source"] >> NODE_SHIFT & last_node] >= cores
            if (action["source"] - action["target"]) & ((dram_alignment if from_dram else L1_ALIGNMENT) - 1):
                stray, note["strays_at_target"] = _MISALIGNED, act == READ
        if stray:
            note["stray"] = stray
            count += 1
    return count
