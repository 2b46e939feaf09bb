"""Who made each action, which memory it touches, and which barrier ends it."""

import numpy as np

from engine.checks.loops.rows import (
    ATOMIC_BARRIER,
    FLUSH,
    INCREMENT,
    LOAD,
    NEVER,
    PACK,
    READ,
    READ_BARRIER,
    SIGNAL_BYTES,
    STORE,
    UNPACK,
    WRITE,
    WRITE_BARRIER,
)
from engine.events.tables import BY_FABRIC, NONE
from engine.hardware.addresses import NODE_SHIFT, ROUTER_ROW

_TRANSACTIONS = 16


def start_notes(actions: np.ndarray, calls: np.ndarray, agents: np.ndarray, notes: np.ndarray) -> int:
    """Returns how many transfers no barrier ends. `agents` has the agent of each thread."""
    # The next barrier of each agent, NoC, kind and transaction. The last column is for all transactions.
    coming = np.full((agents.max() + 1, 2, 4, _TRANSACTIONS + 1), NEVER, np.int32)
    endless = 0
    for row in range(len(actions) - 1, -1, -1):
        action, note = actions[row], notes[row]
        act, agent, noc = int(action["act"]), int(agents[calls[action["call"]]["thread"]]), int(action["noc"]) & 1
        column = _TRANSACTIONS if action["transaction"] < 0 else int(action["transaction"]) % _TRANSACTIONS
        source_done = target_done = row
        if READ_BARRIER <= act <= ATOMIC_BARRIER:
            coming[agent, noc, act - READ_BARRIER, column] = row
        elif action["noc"] & BY_FABRIC:
            target_done = NEVER
        elif READ <= act <= INCREMENT:
            kind = (READ_BARRIER if act == READ else WRITE_BARRIER if act == WRITE else ATOMIC_BARRIER) - READ_BARRIER
            source_done = target_done = min(coming[agent, noc, kind, column], coming[agent, noc, kind, _TRANSACTIONS])
            if act == WRITE:
                kind = FLUSH - READ_BARRIER
                flush = min(coming[agent, noc, kind, column], coming[agent, noc, kind, _TRANSACTIONS])
                source_done = min(source_done, flush)
            if source_done == NEVER:
                endless += 1
        is_copy = (act == READ or act == WRITE) and action["source"] > 0
        reads = is_copy or act == LOAD or act == UNPACK
        writes = READ <= act <= INCREMENT or act == STORE or act == PACK
        note["agent"] = agent
        note["reads"] = reads and action["size"] > 0
        # The sender's own share of a loopback multicast may copy bytes onto themselves, which only a flag makes known.
        is_idle = is_copy and action["source"] == action["target"] and action["size"] > SIGNAL_BYTES
        # What a router is given counts as written where its packet arrives.
        is_idle = is_idle or action["target"] >> NODE_SHIFT + 6 & 63 == ROUTER_ROW
        note["writes"] = writes and action["size"] > 0 and not is_idle
        note["source_done"], note["target_done"] = source_done, target_done
        note["giver"] = note["witness"] = note["rival"] = note["partner"] = NONE
        note["stray"] = note["breach"] = 0
    return endless
