"""The loaded values from which a kernel worked out where to take an element from, or where to put it."""

import numpy as np

from engine.explain.derivations import Origins
from engine.hardware.formats import DataType
from engine.recording.writes import Write

_WORDS = {1: DataType.UINT8, 2: DataType.UINT16}


def loaded_word(address: int, width: int, before: int) -> Origins:
    return Origins(np.array([address]), np.array([0]), _WORDS.get(width, DataType.UINT32), before)


def indices_of(write: Write, address: int) -> list[tuple[str, Origins]]:
    """Each with what it chose: the `source` or the `target`."""
    events, call = write.launch.events, int(write.row["issued"])
    if call < 0 or events.calls["frame"][call] < 0 or not len(rows := events.indices):
        return []
    rows = rows[events.calls["thread"][rows["call"]] == events.calls["thread"][call]]
    in_call = (rows["call"] == call) & (rows["at"] <= write.number)
    chosen = {"target": rows[in_call & _covers(rows, address)]}
    if write.is_copy:
        # A processor's load may be an earlier step than its store.
        reading = _covers(rows, write.copied_from(address))
        at_the_load = reading & (rows["at"] == write.sources[0].before)
        chosen["source"] = rows[at_the_load if at_the_load.any() else reading & in_call]
    latest = ((side, found[-1]) for side, found in chosen.items() if len(found))
    return [(side, loaded_word(*row[["address", "width", "before"]].item())) for side, row in latest]


def _covers(rows: np.ndarray, address: int) -> np.ndarray:
    return (rows["place"] <= address) & (address < rows["place"] + rows["size"])
