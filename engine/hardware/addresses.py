"""One address space for all chips: an address is `node << 36 | offset`, and a node is `chip << 12 | y << 6 | x`.

A node is a core, a DRAM bank or a router. On chip 0, an address is the NoC's own. A core's DST register file is given
offsets above its L1, so that history and provenance treat it like any other memory.
"""

from typing import Any

# An int, or an array of them with one row a core and one column a call of a burst.
Word = Any

NODE_SHIFT = 36
OFFSET_MASK = (1 << NODE_SHIFT) - 1
CHIP_SHIFT = 12
NODE_COUNT = 1 << CHIP_SHIFT  # Of one chip.
MOST_CHIPS = 32
COUNTERS_BASE = 0x1F0000  # The stream registers that a mux counts its slots in have places here, above L1.
DST_BASE = 0x200000
DST_SLOT_BYTES = 4096
DST_SLOTS = 16
ROUTER_ROW, DRAM_ROW = 62, 63  # No worker has these NoC rows.
ROUTERS_A_CHIP = 16


def noc_node(x: Word, y: Word) -> Word:
    return y << 6 | x


def dram_node(bank: Word) -> Word:
    return noc_node(bank, DRAM_ROW)


def is_dram(node: Word) -> Word:
    return node >> 6 & 63 == DRAM_ROW


def router_node(channel: Word) -> Word:
    """That of an Ethernet channel."""
    return noc_node(channel, ROUTER_ROW)


def is_router(node: Word) -> Word:
    return node >> 6 & 63 == ROUTER_ROW


def node_on_chip(node: Word, chip: int) -> Word:
    """The node of that chip which is in the same place."""
    return chip << CHIP_SHIFT | node & NODE_COUNT - 1


def chip_of(node: Word) -> Word:
    return node >> CHIP_SHIFT


def noc_address(node: Word, offset: Word) -> Word:
    return (node << NODE_SHIFT) + offset


def split_address(address: Word) -> tuple[Word, Word]:
    return address >> NODE_SHIFT, address & OFFSET_MASK


def dst_offset(slot: Word) -> Word:
    return DST_BASE + slot * DST_SLOT_BYTES


def round_up(value: Word, multiple: int) -> Word:
    return (value + multiple - 1) // multiple * multiple


def ceil_div(value: Word, divisor: int) -> Word:
    return (value + divisor - 1) // divisor
