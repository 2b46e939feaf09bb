"""Cuts memory into cells at both ends of every write, so that two accesses conflict just if they share a cell.

A cell's number is the count of cuts at or below it. The cuts are bits in a map, so no sort is needed. The map is in
blocks, each as coarse as its own cuts allow, which makes it tiny for tiles and still exact for single bytes.
"""

from __future__ import annotations

import numpy as np

from engine.checks.loops.rows import AWAIT_AT_LEAST, AWAIT_EQUAL
from engine.hardware.addresses import NODE_SHIFT, OFFSET_MASK

_BLOCK_SHIFT = 14
_BLOCK_BYTES = 1 << _BLOCK_SHIFT
_BITS_SET = np.array([bin(byte).count("1") for byte in range(256)], np.int64)


def note_cells(actions: np.ndarray, notes: np.ndarray, nodes: int) -> int:
    """Returns the number of cells."""
    last_node = nodes - 1
    lowest, highest = np.full(nodes, OFFSET_MASK, np.int64), np.zeros(nodes, np.int64)
    for row in range(len(actions)):
        if notes[row]["writes"]:
            node, start = (
                int(actions[row]["target"]) >> NODE_SHIFT & last_node,
                actions[row]["target"] & OFFSET_MASK,
            )
            lowest[node], highest[node] = min(lowest[node], start), max(highest[node], start + actions[row]["size"])
    first_block, blocks = np.zeros(nodes, np.int64), 0
    for node in range(nodes):
        if not highest[node]:
            continue
        first_block[node] = blocks - (lowest[node] >> _BLOCK_SHIFT)
        blocks += int(highest[node] >> _BLOCK_SHIFT) - int(lowest[node] >> _BLOCK_SHIFT) + 1

    def block_of(node: int, offset: int) -> int:
        return int(first_block[node]) + (offset >> _BLOCK_SHIFT)

    used_bits = np.full(blocks, _BLOCK_BYTES, np.int64)
    for row in range(len(actions)):
        if notes[row]["writes"]:
            target = int(actions[row]["target"])
            for cut in (target & OFFSET_MASK, (target & OFFSET_MASK) + int(actions[row]["size"])):
                used_bits[block_of(target >> NODE_SHIFT & last_node, cut)] |= cut
    shifts, first_byte, length = np.zeros(blocks, np.int64), np.zeros(blocks, np.int64), 0
    for block in range(blocks):
        shift = _BLOCK_SHIFT if used_bits[block] == _BLOCK_BYTES else 0
        while not used_bits[block] >> shift & 1:
            shift += 1
        shifts[block], first_byte[block] = shift, length
        length += max(_BLOCK_BYTES >> shift >> 3, 1)

    def bit_of(node: int, offset: int) -> int:
        block = block_of(node, offset)
        return int(first_byte[block] * 8 + ((offset & _BLOCK_BYTES - 1) >> shifts[block]))

    cuts = np.zeros(length, np.uint8)
    for row in range(len(actions)):
        if notes[row]["writes"]:
            target = int(actions[row]["target"])
            for cut in (target & OFFSET_MASK, (target & OFFSET_MASK) + int(actions[row]["size"])):
                bit = bit_of(target >> NODE_SHIFT & last_node, cut)
                cuts[bit >> 3] |= 1 << (bit & 7)
    cuts_before, count = np.zeros(length, np.int32), 0
    for byte in range(length):
        cuts_before[byte] = count
        count += int(_BITS_SET[cuts[byte]])

    def cell_of(node: int, offset: int) -> int:
        bit = bit_of(node, offset)
        return int(cuts_before[bit >> 3] + _BITS_SET[cuts[bit >> 3] & (2 << (bit & 7)) - 1])

    def span(address: int, size: int) -> tuple[int, int]:
        node = address >> NODE_SHIFT & last_node
        start, end = (
            max(address & OFFSET_MASK, int(lowest[node])),
            min((address & OFFSET_MASK) + size, int(highest[node])),
        )
        first, last = 0, -1
        if start < end:
            first, last = cell_of(node, start), cell_of(node, end - 1)
        return first, last + 1

    for row in range(len(actions)):
        action, note = actions[row], notes[row]
        size = int(action["size"])
        looks = note["reads"] or action["act"] == AWAIT_EQUAL or action["act"] == AWAIT_AT_LEAST
        note["source_first"], note["source_end"] = span(int(action["source"]), size) if looks else (0, 0)
        note["target_first"], note["target_end"] = span(int(action["target"]), size) if note["writes"] else (0, 0)
    return count + 1
