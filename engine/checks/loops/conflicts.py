"""Finds accesses to the same bytes, one of them a write, that nothing orders."""

from __future__ import annotations

import numpy as np

from engine.checks.loops.order import CLOCK
from engine.checks.loops.rows import INCREMENT, LOAD, POLL_BYTES, READ, ROLE_COUNT, SIGNAL_BYTES, STORE, WRITE
from engine.events.tables import NONE
from engine.hardware.addresses import NODE_COUNT, NODE_SHIFT, OFFSET_MASK


def note_rivals(
    actions: np.ndarray,
    notes: np.ndarray,
    node_numbers: np.ndarray,
    cells: int,
    views: np.ndarray,
    clocks: np.ndarray,
    l1_base: int,
) -> int:
    """Returns how many actions have a rival. Each access is held against the last write, and each read the next."""
    cores = clocks.shape[1] // ROLE_COUNT

    def known(row: int, other: int) -> int:
        """The latest row of another agent that must have come before this one."""
        agent, view = int(notes[row]["agent"]), int(notes[row]["view"])
        latest = row
        if other // ROLE_COUNT != agent // ROLE_COUNT:
            latest = int(clocks[views[view, CLOCK], other])
        elif other != agent:
            latest = int(views[view, other % ROLE_COUNT])
        return latest

    def is_safe(first: int, first_writes: bool, second: int, second_writes: bool) -> bool:
        """For two accesses that no barrier and wait put in order."""
        one, two, agent = actions[first], actions[second], int(notes[first]["agent"])
        address = int(one["target"] if first_writes else one["source"])
        node = int(node_numbers[address >> NODE_SHIFT & NODE_COUNT - 1])
        is_semaphore = node < cores and address & OFFSET_MASK < l1_base
        witness, safe = int(notes[first]["witness"]), False
        if witness != NONE:
            is_at_target = first_writes and notes[second]["agent"] // ROLE_COUNT == node
            safe = known(second, int(notes[witness]["agent"])) >= witness
            safe = safe or (is_at_target and witness < second and known(second, agent) > first)
        if first_writes and second_writes:
            both_sent = WRITE <= one["act"] <= INCREMENT and WRITE <= two["act"] <= INCREMENT
            safe = safe or (both_sent and notes[second]["agent"] == agent and one["noc"] == two["noc"])
            safe = safe or (one["act"] == two["act"] and (one["act"] == INCREMENT or is_semaphore))
            both_set = one["size"] == two["size"] == 4 and one["act"] != INCREMENT and two["act"] != INCREMENT
            safe = safe or (both_set and is_semaphore and one["value"] == two["value"])
        elif node < cores:
            # Looking at a flag while another kernel sets it is how kernels wait for one another.
            write, read = (one, two) if first_writes else (two, one)
            is_signal = (WRITE <= write["act"] <= INCREMENT or write["act"] == STORE) and write["size"] <= SIGNAL_BYTES
            most = POLL_BYTES if read["act"] == READ else SIGNAL_BYTES if is_semaphore else 0
            safe = safe or (is_signal and (read["act"] == LOAD or read["size"] <= most))
        return safe

    count, nearest_write = 0, np.empty(cells, np.int32)
    for forwards in (True, False):
        nearest_write[:] = NONE
        for position in range(len(actions)):
            row = position if forwards else len(actions) - 1 - position
            note = notes[row]
            if not (note["reads"] or note["writes"]):
                continue
            for writes in (False, True):
                if not (note["writes"] if writes else note["reads"]):
                    continue
                start = int(note["target_first"] if writes else note["source_first"])
                judged = NONE
                for cell in range(start, int(note["target_end"] if writes else note["source_end"])):
                    write = int(nearest_write[cell])
                    if writes:
                        nearest_write[cell] = row
                    if write == NONE or write == judged or (writes and not forwards):
                        continue
                    judged = write
                    first, second = (write, row) if forwards else (row, write)
                    done = notes[first]["target_done"] if forwards else notes[first]["source_done"]
                    if known(second, int(notes[first]["agent"])) < done and notes[second]["rival"] == NONE:
                        if not is_safe(first, forwards, second, writes or not forwards):
                            notes[second]["rival"] = first
                            count += 1
    return count
