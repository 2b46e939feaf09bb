"""Notices that a file of the run has been saved with another text."""

import os

from engine.recording.model import Recording
from engine.recording.source_text import read_source
from workbench.tui.controls.control import Control

LOOK_SECONDS = 0.5


class EditControl(Control):
    _recording: Recording | None = None
    _states: dict[str, tuple[int, int]]

    def look(self) -> None:
        """A file is read only when its date or size has changed."""
        recording, edited = self.scene.recording, set(self.debugger.edited)
        if recording is not self._recording:
            self._recording, self._states = recording, {}
        for file in filter(os.path.isabs, recording.sources):
            try:
                status = os.stat(file)
            except OSError:
                continue  # An editor may remove a file while it saves it.
            if self._states.get(file) != (state := (status.st_size, status.st_ctime_ns)):
                self._states[file] = state
                is_same = read_source(file) == recording.source(file, len(recording.ops))
                (edited.discard if is_same else edited.add)(file)
        if edited != self.debugger.edited:
            self.debugger.edited = edited
            self.debugger.changed()
