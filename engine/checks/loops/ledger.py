"""Follows the counters and pointers of every CB: which push or pop each wait needed, and where the books go wrong."""

from __future__ import annotations

import numpy as np

from engine.checks.loops.rows import COMPUTE_ROLE, POP, PUSH, READ, RESERVE, ROLE_COUNT, STORE, WRITE, Breach
from engine.events.tables import NONE
from engine.hardware.addresses import NODE_SHIFT, OFFSET_MASK

_TWO_POINTERS, _OVERSHOOT, _OVERFILL, _UNDERFLOW, _UNWAITED, _SPILL, _IN_FLIGHT, _UNSEEN = map(int, Breach)
_PRODUCER, _CONSUMER = 0, 1

# One side of one CB on one core. Rows are kept plus one, so that zero is none.
SIDE = np.dtype(
    [
        ("moved", "i8"),  # The pages pushed, or popped.
        ("granted", "i8"),  # How far reserves, or waits, have reached on the same count.
        ("offsets", "i8", (ROLE_COUNT,)),  # Each kernel's own pointer, from the start of the CB.
        ("used", "u1", (ROLE_COUNT,)),  # Whether each has written, or read, the CB since it last moved its pointer.
        ("latest", "i4"),  # The last push, or pop.
        ("cursor", "i4"),  # The one that the other side last looked for.
        ("ungranted", "i4"),  # The first that went beyond what was granted.
        ("repeated", "i4"),  # The first wait that came with pages still held.
        ("transfers", "i4"),  # The newest read into the CB, or write from it, that may be in flight.
        ("unread", "i4"),  # The producer's last write of data, while nothing has read it.
    ]
)
# For a push or pop: the count after it, and its neighbours. For a transfer, `earlier` is the one before it.
LINK = np.dtype([("total", "i8"), ("earlier", "i4"), ("later", "i4")])


def note_breaches(
    actions: np.ndarray,
    notes: np.ndarray,
    node_numbers: np.ndarray,
    layout_of: np.ndarray,
    layouts: np.ndarray,
    sides: np.ndarray,
    links: np.ndarray,
    steps: int,
) -> int:
    """Returns how many actions breach a CB's protocol. `sides` has an entry for each core, CB position and side."""
    latest_given = np.full(len(layout_of), NONE, np.int64)  # The last push that each core's unpacker has waited for.
    count, last_node = np.zeros(1, np.int64), len(node_numbers) - 1

    def breach(row: int, kind: int, cb: int, partner: int) -> None:
        note = notes[row]
        if not note["breach"]:
            note["breach"], note["breach_cb"], note["partner"] = kind, cb, partner
            count[0] += 1

    def reaching(side: np.void, total: int) -> int:
        """The first push or pop of a side after which its count is at least `total`, which it is by now."""
        row = int(side["cursor"] or side["latest"]) - 1
        while links[row]["total"] < total:
            row = int(links[row]["later"])
        while links[row]["earlier"] != NONE and links[links[row]["earlier"]]["total"] >= total:
            row = int(links[row]["earlier"])
        side["cursor"] = row + 1
        return row

    def in_flight(side: np.void, row: int, start: int, end: int) -> int:
        """A transfer of this row's agent that still uses these bytes. Those that have ended leave the list."""
        found, newer, transfer = NONE, NONE, int(side["transfers"]) - 1
        while transfer != NONE:
            action, earlier = actions[transfer], int(links[transfer]["earlier"])
            local = int(action["target"] if action["act"] == READ else action["source"]) & OFFSET_MASK
            is_over = notes[transfer]["source_done"] < row
            if not is_over and notes[transfer]["agent"] == notes[row]["agent"] and start < local + action["size"]:
                is_over = local < end
                found = transfer if is_over else found
            if not is_over:
                newer = transfer
            elif newer == NONE:
                side["transfers"] = earlier + 1
            else:
                links[newer]["earlier"] = earlier
            transfer = earlier
        return found

    def wait(row: int, core: int, role: int, position: int, which: int) -> None:
        ring, own, other = (
            layouts[layout_of[core], position],
            sides[core, position, which],
            sides[core, position, 1 - which],
        )
        reach = int(own["moved"] + actions[row]["value"])
        needed = reach if which == _CONSUMER else reach - int((ring["end"] - ring["address"]) // ring["page_size"])
        if own["granted"] > own["moved"] and not own["repeated"]:
            own["repeated"] = row + 1
        own["granted"] = max(own["granted"], reach)
        if needed > other["moved"] and own["latest"]:
            culprit = int(own["ungranted"] or own["latest"]) - 1
            breach(culprit, _UNDERFLOW if which == _CONSUMER else _OVERFILL, int(ring["index"]), row)
        elif 0 < needed <= other["moved"] and reach > own["moved"]:
            giver = notes[row]["giver"] = reaching(other, needed)
            if role == COMPUTE_ROLE and which == _CONSUMER:
                latest_given[core] = max(latest_given[core], giver)

    def move(row: int, core: int, role: int, position: int, which: int) -> None:
        ring, own, other = (
            layouts[layout_of[core], position],
            sides[core, position, which],
            sides[core, position, 1 - which],
        )
        cb, pages, size = int(ring["index"]), int(actions[row]["value"]), int(ring["end"] - ring["address"])
        start, previous, used = int(own["offsets"][role]), int(own["latest"]) - 1, bool(own["used"][role])
        end, total = start + pages * int(ring["page_size"]), int(own["moved"]) + pages
        if previous != NONE and notes[previous]["agent"] != notes[row]["agent"]:
            if start != own["offsets"][notes[previous]["agent"] % ROLE_COUNT]:
                breach(row, _TWO_POINTERS, cb, previous)
        if end > size and used:
            breach(row, _OVERSHOOT, cb, NONE)
        if which == _PRODUCER and used and (total - other["moved"]) * ring["page_size"] > size:
            breach(row, _OVERFILL, cb, NONE)
        if which == _CONSUMER and used and total > own["granted"] and not ring["aliased"]:
            if total > other["moved"]:
                breach(row, _UNWAITED, cb, NONE)
            elif role == COMPUTE_ROLE and pages > 0:
                # The packer and the unpacker are one agent, but only a wait keeps the second behind the first.
                push = reaching(other, int(own["moved"]) + 1)
                if notes[push]["agent"] == notes[row]["agent"] and latest_given[core] < push:
                    breach(row, _UNWAITED, cb, push)
        transfer = in_flight(own, row, int(ring["address"]) + start, int(ring["address"]) + end)
        if transfer != NONE:
            breach(row, _IN_FLIGHT, cb, transfer)
        if total > own["granted"] and not own["ungranted"]:
            own["ungranted"] = row + 1
        link = links[row]
        link["total"], link["earlier"], link["later"] = total, previous, NONE
        if previous != NONE:
            links[previous]["later"] = row
        own["moved"], own["latest"] = total, row + 1
        own["offsets"][role] = end - size if end == size or (end > size and role == COMPUTE_ROLE) else end
        own["used"][role] = False

    def access(row: int, core: int, role: int, address: int, which: int) -> None:
        action, start, is_listed = actions[row], address & OFFSET_MASK, False
        act, end = int(action["act"]), start + int(action["size"])
        for position in range(layouts.shape[1]):
            ring = layouts[layout_of[core], position]
            if not ring["address"] <= start < ring["end"]:
                continue
            own, producer = sides[core, position, which], sides[core, position, _PRODUCER]
            own["used"][role] = True
            if which == _PRODUCER:
                producer["unread"] = 0 if act == STORE else row + 1
            elif producer["unread"]:
                fresh = actions[producer["unread"] - 1]
                if address < fresh["target"] + fresh["size"] and fresh["target"] < address + end - start:
                    producer["unread"] = 0
            if act == (READ if which == _PRODUCER else WRITE):
                pointer = int(ring["address"] + own["offsets"][role])
                window_end = pointer + int((own["granted"] - own["moved"]) * ring["page_size"])
                if pointer <= start < window_end:
                    if window_end < end <= ring["end"] and (end - window_end) % ring["page_size"]:
                        breach(row, _SPILL, int(ring["index"]), NONE)
                if start >= pointer and not is_listed:
                    links[row]["earlier"], own["transfers"], is_listed = own["transfers"] - 1, row + 1, True

    for row in range(len(actions)):
        action, note = actions[row], notes[row]
        act, core, role = int(action["act"]), int(note["agent"]) // ROLE_COUNT, int(note["agent"]) % ROLE_COUNT
        if act <= POP:
            which = _PRODUCER if act == RESERVE or act == PUSH else _CONSUMER
            for position in range(layouts.shape[1]):
                ring = layouts[layout_of[core], position]
                if ring["index"] == action["cb"] and ring["end"]:
                    if act == PUSH or act == POP:
                        move(row, core, role, position, which)
                    elif action["call"] < steps:
                        wait(row, core, role, position, which)
                    else:
                        # A wait that never ends may have lost its pages to another kernel.
                        taker = int(sides[core, position, which]["latest"]) - 1
                        if taker != NONE and notes[taker]["agent"] != note["agent"]:
                            breach(taker, _TWO_POINTERS, int(ring["index"]), row)
                    break
            continue
        for which in (_CONSUMER, _PRODUCER):
            address = int(action["target"] if which == _PRODUCER else action["source"])
            if note["writes"] if which == _PRODUCER else note["reads"]:
                if node_numbers[address >> NODE_SHIFT & last_node] == core:
                    access(row, core, role, address, which)

    for core in range(len(layout_of)):
        for position in range(layouts.shape[1]):
            producer, consumer = sides[core, position, _PRODUCER], sides[core, position, _CONSUMER]
            if producer["unread"] and producer["moved"] > max(consumer["moved"], consumer["granted"]):
                cause = producer["ungranted"] if producer["granted"] and producer["ungranted"] else consumer["repeated"]
                if cause and consumer["granted"]:
                    cb = int(layouts[layout_of[core], position]["index"])
                    breach(int(cause) - 1, _UNSEEN, cb, int(producer["unread"]) - 1)
    return int(count[0])
