"""What each agent is sure of at each action: the latest row of every other agent that must have come before it.

These are vector clocks. Most order is between the three kernels of a core, so a view holds just those three rows and
the number of a whole clock, which is shared until a signal comes from another core.
"""

from __future__ import annotations

import numpy as np

from engine.checks.loops.rows import (
    AWAIT_AT_LEAST,
    AWAIT_EQUAL,
    INCREMENT,
    LOAD,
    POLL_BYTES,
    READ,
    READ_BARRIER,
    ROLE_COUNT,
    SIGNAL_BYTES,
    STORE,
    WRITE,
)
from engine.events.tables import BY_FABRIC, NONE
from engine.hardware.addresses import CHIP_SHIFT, NODE_SHIFT

CLOCK = ROLE_COUNT  # The column of a view that names its whole clock.
_LARGEST_STEP = 1 << 31  # A greater increment is a decrement.

# `earlier` links a write to its agent's last on the same route, and a short read to the last that is in flight.
# A write to one word also has the write that it came on top of, and a lower bound of what the word then held.
TRAIL = np.dtype([("earlier", "i4"), ("under", "i4"), ("taken_by", "i4"), ("word", "u4")])


def known(notes: np.ndarray, views: np.ndarray, clocks: np.ndarray, row: int, earlier: int) -> int:
    """The latest row of the agent of `earlier` that must have come before `row`."""
    agent, other, view = int(notes[row]["agent"]), int(notes[earlier]["agent"]), int(notes[row]["view"])
    if other // ROLE_COUNT != agent // ROLE_COUNT:
        return int(clocks[views[view, CLOCK], other])
    return row if other == agent else int(views[view, other % ROLE_COUNT])


def note_views(
    actions: np.ndarray,
    notes: np.ndarray,
    node_numbers: np.ndarray,
    cells: int,
    views: np.ndarray,
    clocks: np.ndarray,
    trails: np.ndarray,
    steps: int,
) -> bool:
    """Returns False if `clocks` has too few rows. View 0 and clock 0 know nothing."""
    agents, last_node = clocks.shape[1], len(node_numbers) - 1
    cores = agents // ROLE_COUNT
    views[0, :CLOCK], views[0, CLOCK], clocks[0] = NONE, 0, NONE
    used = np.ones(2, np.int64)  # The rows of `views` and of `clocks`.
    view_of, last_look = np.zeros(agents, np.int64), np.full(agents, NONE, np.int64)
    last_write = np.full(cells, NONE, np.int32)
    last_on_route = np.zeros((agents, 2, cores), np.int32)  # Plus one.
    last_packet = np.zeros((agents, (last_node >> CHIP_SHIFT) + 1), np.int32)  # The same, to each chip.

    def learn(agent: int, giver: int, view: int, oldest_own_clock: int) -> None:
        """Adds to a fresh view all that was known at the row `giver`."""
        other, theirs = int(notes[giver]["agent"]), int(notes[giver]["view"])
        own_clock, their_clock = int(views[view, CLOCK]), int(views[theirs, CLOCK])
        own_first, their_first = agent - agent % ROLE_COUNT, other - other % ROLE_COUNT
        if own_first == their_first:
            for role in range(ROLE_COUNT):
                views[view, role] = max(views[view, role], giver if own_first + role == other else views[theirs, role])
            ahead = behind = 0
            if own_clock != their_clock:
                for each in range(agents):
                    ahead += clocks[own_clock, each] > clocks[their_clock, each]
                    behind += clocks[own_clock, each] < clocks[their_clock, each]
            if not ahead:
                views[view, CLOCK] = their_clock
            must_merge = ahead > 0 and behind > 0
        else:
            must_merge = clocks[own_clock, other] < giver
        if must_merge:
            merged = own_clock
            if own_clock < oldest_own_clock:
                merged = views[view, CLOCK] = min(used[1], len(clocks) - 1)
                used[1] += 1
            for each in range(agents):
                clocks[merged, each] = max(clocks[own_clock, each], clocks[their_clock, each])
            for role in range(ROLE_COUNT):
                known = giver if their_first + role == other else views[theirs, role]
                clocks[merged, their_first + role] = max(clocks[merged, their_first + role], known)
                views[view, role] = max(views[view, role], clocks[merged, own_first + role])

    def first_needed(action: np.void, write: int, agent: int) -> int:
        """A wait does not depend on the writes that came after the word had first reached its value."""
        while write != NONE and trails[write]["under"] != NONE and trails[write]["taken_by"] != agent:
            under = int(trails[write]["under"])
            # A sender sets its own flag only in order to multicast it, and then waits for the copy that loops back.
            held = int(trails[under]["word"]) if notes[under]["agent"] != agent else 0
            is_met = action["act"] == AWAIT_AT_LEAST and action["value"] <= held
            is_met = is_met or (action["act"] == AWAIT_EQUAL and action["value"] == held == trails[write]["word"])
            if not (is_met and 0 < held < _LARGEST_STEP):
                break
            write = under
        return write

    givers = np.empty(len(actions) + 1, np.int32)
    for row in range(len(actions)):
        action, note = actions[row], notes[row]
        act, agent = int(action["act"]), int(note["agent"])
        count, look = 0, NONE
        awaits = (act == AWAIT_EQUAL or act == AWAIT_AT_LEAST) and action["call"] < steps
        if note["giver"] != NONE:
            givers[0], count = note["giver"], 1
        elif awaits or act == LOAD:
            look = row
        elif act == READ_BARRIER:
            look, last_look[agent] = int(last_look[agent]), NONE
        elif act == READ and action["size"] <= POLL_BYTES:
            if 0 <= node_numbers[action["source"] >> NODE_SHIFT & last_node] < cores:
                trails[row]["earlier"], last_look[agent] = last_look[agent], row

        while look != NONE:
            for cell in range(notes[look]["source_first"], notes[look]["source_end"]):
                write = first_needed(action, int(last_write[cell]), agent)
                while write != NONE and trails[write]["taken_by"] != agent:
                    kind = actions[write]["act"]
                    if kind != WRITE and kind != INCREMENT and kind != STORE:
                        break
                    if not awaits and actions[write]["size"] > SIGNAL_BYTES:
                        break
                    givers[count], trails[write]["taken_by"] = write, agent
                    count += 1
                    # What one agent sends to one core on one virtual channel of a NoC arrives in order.
                    arrived = NONE if kind == STORE else write
                    while arrived != NONE:
                        if actions[arrived]["noc"] == actions[write]["noc"]:
                            if notes[arrived]["witness"] != NONE:
                                break
                            notes[arrived]["witness"] = row
                        arrived = int(trails[arrived]["earlier"])
                    write = int(trails[write]["under"]) if kind == INCREMENT else NONE
            look = NONE if look == row else int(trails[look]["earlier"])

        oldest_own_clock, view = int(used[1]), NONE
        for giver in givers[:count]:
            if notes[giver]["agent"] != agent:
                if view == NONE:
                    view = int(used[0])
                    used[0] += 1
                    for column in range(CLOCK + 1):
                        views[view, column] = views[view_of[agent], column]
                    view_of[agent] = view
                learn(agent, int(giver), view, oldest_own_clock)
        if used[1] > len(clocks):
            return False
        note["view"] = view_of[agent]

        if note["writes"]:
            trail = trails[row]
            trail["earlier"] = trail["under"] = trail["taken_by"] = NONE
            trail["word"] = 0
            if action["size"] == 4 and (act == WRITE or act == INCREMENT or act == STORE):
                under = trail["under"] = last_write[note["target_first"]]
                before = int(trails[under]["word"]) if under != NONE and act == INCREMENT else 0
                trail["word"] = min(before + (int(action["value"]) & 0xFFFFFFFF), _LARGEST_STEP)
            node = node_numbers[action["target"] >> NODE_SHIFT & last_node]
            if action["noc"] & BY_FABRIC:
                # The packets that one router is given for one chip land in order, wherever they go there.
                chip = int(action["target"]) >> NODE_SHIFT + CHIP_SHIFT
                trail["earlier"], last_packet[agent, chip] = last_packet[agent, chip] - 1, row + 1
            elif (act == WRITE or act == INCREMENT) and 0 <= node < cores:
                trail["earlier"] = last_on_route[agent, action["noc"] & 1, node] - 1
                last_on_route[agent, action["noc"] & 1, node] = row + 1
            for cell in range(note["target_first"], note["target_end"]):
                last_write[cell] = row
    return True
