"""The ends of a launch's transfers, as both the exact facts and the time model read them."""

from typing import NamedTuple

import numpy as np

from engine.events.log import Events
from engine.events.tables import Act
from engine.hardware.addresses import MOST_CHIPS, NODE_COUNT, NODE_SHIFT, OFFSET_MASK
from engine.hardware.chips import Chip


class Ends(NamedTuple):
    """One entry for each action."""

    threads: np.ndarray
    moves: np.ndarray  # Whether it is a transfer.
    sources: np.ndarray  # These two are nodes.
    targets: np.ndarray
    repeats: np.ndarray  # It is a further target of the multicast in the row before.


def ends_of(chip: Chip, events: Events, work: np.ndarray) -> Ends:
    actions = events.actions
    act, calls, source, target = (np.ascontiguousarray(actions[name]) for name in ("act", "call", "source", "target"))
    threads, moves = events.calls["thread"].take(calls), (act >= Act.READ) & (act <= Act.INCREMENT)
    own = np.array([chip.node_of[thread.core] for thread in events.threads], np.int64).take(threads)
    repeats = moves & (act != Act.READ)
    repeats[:1] = False
    for column in (act, calls, source, target & OFFSET_MASK):
        repeats[1:] &= column[1:] == column[:-1]
    # A processor that did anything between two rows has made two requests.
    repeats[work["before"][work["before"] < len(act)]] = False
    # Compiled loops index by these, and a saved file may hold any address.
    nodes = np.stack([np.where(act == Act.READ, source >> NODE_SHIFT, own), target >> NODE_SHIFT])
    sources, targets = nodes % (MOST_CHIPS * NODE_COUNT)
    return Ends(threads, moves, sources, targets, repeats)
