"""A mux keeps its slots in L1 that it has not asked the allocator for. That does harm only where a buffer lies."""

import numpy as np

from engine.checks.evidence import Evidence
from engine.checks.loops.rows import Stray
from engine.checks.scanning import Scan
from engine.events.tables import Act
from engine.hardware.addresses import NODE_SHIFT, OFFSET_MASK


def check_muxes(evidence: Evidence, scan: Scan) -> None:
    """It also takes back the strays that are only a mux's own memory."""
    events, actions, notes = evidence.events, evidence.events.actions, scan.notes
    muxes = [number for number, thread in enumerate(events.threads) if thread.is_mux]
    if not muxes:
        return
    nodes = [evidence.chip.node_of[events.threads[number].core] for number in muxes]
    rows = np.flatnonzero(notes["stray"] == Stray.OUTSIDE)
    places = np.where(notes["strays_at_target"][rows], actions["target"][rows], actions["source"][rows])
    own = rows[np.isin(places >> NODE_SHIFT, nodes)]
    notes["stray"][own], scan.strays = 0, scan.strays - len(own)

    # It clears the header of each slot as it starts.
    in_l1 = [buffer for buffer in evidence.buffers if not buffer.pages.in_dram]
    by_mux = np.isin(events.calls["thread"][actions["call"]], muxes) if in_l1 else np.zeros(len(actions), bool)
    stores = np.flatnonzero(by_mux & (actions["act"] == Act.STORE))
    starts = actions["target"][stores] & OFFSET_MASK
    for buffer in in_l1:
        hits = stores[(starts < buffer.end) & (buffer.address < starts + actions["size"][stores])]
        for row in hits[np.isin(actions["target"][hits] >> NODE_SHIFT, buffer.pages.nodes)][:1].tolist():
            if evidence.is_news((store := evidence.action(row)).line):
                what = (
                    f"The mux on core {store.thread.core} keeps its slots in L1 that the allocator does not know of, "
                    f"and they reach into {buffer.describe()}."
                )
                advice = "Keep that buffer off the mux's core, free L1 above it, or give the mux fewer slots."
                evidence.report(store, "out-of-bounds", what, advice)
