"""Finds accesses to the same bytes, one of them a write, that nothing orders."""

from __future__ import annotations

import numpy as np

from engine.checks.loops.order import known
from engine.checks.loops.rows import INCREMENT, LOAD, POLL_BYTES, READ, ROLE_COUNT, SIGNAL_BYTES, STORE, WRITE
from engine.events.tables import BY_FABRIC, NONE
from engine.hardware.addresses import NODE_SHIFT, OFFSET_MASK


def was_seen_to_land(
    notes: np.ndarray, views: np.ndarray, clocks: np.ndarray, first: int, second: int, written_node: int
) -> bool:
    """A wait saw the first transfer, or a signal behind it, and the second access comes after that."""
    witness = int(notes[first]["witness"])
    if witness == NONE:
        return False
    follows_the_wait = known(notes, views, clocks, second, witness) >= witness
    is_at_target = notes[second]["agent"] // ROLE_COUNT == written_node
    knows_it_was_sent = known(notes, views, clocks, second, first) > first
    return follows_the_wait or (is_at_target and witness < second and knows_it_was_sent)


def was_seen_to_arrive(notes: np.ndarray, views: np.ndarray, clocks: np.ndarray, packet: int, second: int) -> bool:
    """Several cores may each wait for a signal behind one packet, and only the first of them is its witness."""
    return NONE != notes[packet]["witness"] < second and known(notes, views, clocks, second, packet) >= packet


def is_sent(write: np.void) -> bool:
    return write["act"] == WRITE or write["act"] == INCREMENT


def share_a_noc(one: np.void, two: np.void) -> bool:
    """What one agent sends to one place on one virtual channel of a NoC arrives in order."""
    return is_sent(one) and is_sent(two) and one["noc"] == two["noc"]


def commute(one: np.void, two: np.void, is_semaphore: bool) -> bool:
    """Whether two writes may come in either order."""
    if one["act"] == INCREMENT or two["act"] == INCREMENT:
        return one["act"] == two["act"]
    are_alike = one["act"] == two["act"]
    set_one_value = one["size"] == two["size"] == 4 and one["value"] == two["value"]
    return is_semaphore and (are_alike or set_one_value)


def is_look_at_a_flag(write: np.void, read: np.void, is_semaphore: bool) -> bool:
    """Looking at a flag while another kernel sets it is how kernels wait for one another."""
    is_signal = (is_sent(write) or write["act"] == STORE) and write["size"] <= SIGNAL_BYTES
    longest_look = POLL_BYTES if read["act"] == READ else SIGNAL_BYTES if is_semaphore else 0
    return is_signal and (read["act"] == LOAD or read["size"] <= longest_look)


# The functions that the loop calls, which are compiled with it.
RULES = (known, was_seen_to_land, was_seen_to_arrive, is_sent, share_a_noc, commute, is_look_at_a_flag)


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
    cores, last_node = clocks.shape[1] // ROLE_COUNT, len(node_numbers) - 1

    def is_safe(first: int, first_writes: bool, second: int, second_writes: bool) -> bool:
        """For two accesses that no barrier and wait put in order."""
        one, two = actions[first], actions[second]
        address = int(one["target"] if first_writes else one["source"])
        node = int(node_numbers[address >> NODE_SHIFT & last_node])
        is_semaphore = node < cores and address & OFFSET_MASK < l1_base
        if was_seen_to_land(notes, views, clocks, first, second, node if first_writes else NONE):
            return True
        if one["noc"] & BY_FABRIC and was_seen_to_arrive(notes, views, clocks, first, second):
            return True
        if first_writes and second_writes:
            by_one_agent = notes[first]["agent"] == notes[second]["agent"]
            return (by_one_agent and share_a_noc(one, two)) or commute(one, two, is_semaphore)
        write, read = (one, two) if first_writes else (two, one)
        return node < cores and is_look_at_a_flag(write, read, is_semaphore)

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
                    if known(notes, views, clocks, second, first) < done and notes[second]["rival"] == NONE:
                        if not is_safe(first, forwards, second, writes or not forwards):
                            notes[second]["rival"] = first
                            count += 1
    return count
