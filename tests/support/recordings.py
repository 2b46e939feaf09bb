"""The recordings that releases saved, and digests of what they replay."""

import hashlib
import json
import re
from pathlib import Path

from engine.explain.why import why_output
from engine.recording.replay import Replay
from engine.recording.writes import Write
from engine.timing.estimates import Profiler
from views.data.answers import hop_answer
from views.report import findings_text, run_summary
from views.terminal.navigation.cursor import Cursor
from views.terminal.navigation.scene import Scene
from views.terminal.state_report import state_at
from views.timing.answers import profile_answer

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


def answers(recording):
    """All that the commands say of it, for every op and chip. Files go by their bare names."""
    recording.gather_sources(recording.ops)
    replay, scene, profile = Replay(recording), Scene.of(recording), Profiler().profile(recording)
    found = {"report": findings_text(recording), "run": run_summary(recording), "time": profile_answer(profile)}
    for op in (one.on_chip(chip) for one in recording.ops for chip in [part.chip for part in one.parts] or [0]):
        for output in op.outputs[:1]:
            index = tuple(size // 2 for size in output.spec.shape)
            found["why", op.index, op.chip] = list(map(hop_answer, why_output(replay, op, output, index)))
            found["values", op.index, op.chip] = hashlib.sha256(output.raw).hexdigest()
        for launch in op.launches:
            for core in [core for core in launch.events.cores if core.chip == op.chip][:1]:
                step = launch.first_step + launch.steps // 2
                found["show", op.index, step, core] = state_at(scene.at(Cursor(op.index, step, core)))
    return {key: re.sub(r"[\w./-]*/(?=[\w-]+\.\w)", "", json.dumps(answer)) for key, answer in found.items()}
