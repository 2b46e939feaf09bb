"""What a file of version 2 leaves unsaid, because its readers then told it from the host and the kernels' language."""

from engine.events.log import Events
from engine.events.tables import NONE
from engine.recording.model import Recording


def complete_recording(recording: Recording) -> None:
    recording.has_unlisted_tensors = recording.ttnn != "builtin"


def complete_events(events: Events) -> None:
    if (events.calls["frame"][:1] != NONE).any():
        events.word_bits = 32
        for thread in events.threads:
            thread.held_to_harm, thread.uses_firmware_memory = not thread.by_user, True
