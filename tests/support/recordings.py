"""The recordings that releases saved, and digests of what they replay."""

import hashlib
from pathlib import Path

from engine.recording.replay import Replay
from engine.recording.writes import Write

KEPT = Path(__file__).parents[1] / "recording"


def all_writes(op):
    return [Write(launch, number) for launch in op.launches for number in range(len(launch.events.writes))]


def digests(recording):
    """For each op, its name and a hash of the address, step, bytes and marks of every write."""
    replay, found = Replay(recording), []
    for op in recording.ops:
        digest = hashlib.sha256()
        for write in all_writes(op):
            raw, marks = replay.result(write)
            digest.update(f"{write.address} {write.step}".encode() + raw.tobytes() + marks.tobytes())
        found.append(f"{op.name} {digest.hexdigest()[:16]}")
    return found
