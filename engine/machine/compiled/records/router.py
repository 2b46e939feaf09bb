"""A router of the fabric, as far as its workers can see it."""

from typing import Annotated

from engine.native.records import Integers, layout_of, viewer_of

EAST, WEST, NORTH, SOUTH = DIRECTIONS = range(4)
MOST_PARTS = 32


class Router:
    """Other routers are named by their positions in the table, or NONE."""

    turns: Annotated[Integers, len(DIRECTIONS)]  # The router of its chip and plane that faces each direction.
    # Where the next packet's bytes came from: an offset here, a size, a source, and the write before which it was read.
    parts: Annotated[Integers, MOST_PARTS, 4]
    part_count: int

    node: int
    direction: int
    peer: int  # At the other end of its link.
    downstream: int  # The router by which a packet that arrives here goes on along its line.
    row: int  # Its chip's place in the mesh.
    column: int
    rows: int

    # Offsets in its memory.
    slots: int
    handshake: int
    worker: int  # The record of the worker that is connected.
    slot_bytes: int
    slot_count: int


ROUTER, router_at = layout_of(Router), viewer_of(Router)
ROUTER_BYTES = ROUTER.itemsize
