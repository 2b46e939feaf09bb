"""What a file of version 2 leaves unsaid, because its readers then told it from the host and the kernels' language."""

from engine.events.log import Events
from engine.events.tables import NONE
from engine.recording.model import AGREES, DIFFERS, UNJUDGED, Recording


def complete_recording(recording: Recording) -> None:
    recording.has_unlisted_tensors = recording.ttnn != "builtin"
    for op in recording.ops:
        if op.golden is not None:
            op.verdict = AGREES if op.golden.wrong is None and not op.faulty else DIFFERS
            op.reason = "by the looser tolerances of an earlier release"
        elif op.dropped or any(launch.name != "host write" for launch in op.launches):
            op.verdict, op.reason = UNJUDGED, "it was recorded with no verdict"


def complete_events(events: Events) -> None:
    if (events.calls["frame"][:1] != NONE).any():
        events.word_bits = 32
        for thread in events.threads:
            thread.held_to_harm, thread.uses_firmware_memory = not thread.by_user, True
