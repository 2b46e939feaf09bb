"""Saved recordings: one zip file of JSON and bytes. Opening one runs nothing from it. See docs/recordings.md."""

import os
import tempfile
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from engine.files import atomic_write
from engine.garbage_collector import collector_paused
from engine.recording.model import Recording
from engine.recording.saved import files
from engine.recording.saved.container import UnreadableRecording, check, parse, read_member, refusing

__all__ = ["UnreadableRecording", "load", "save"]

_MOST_MANIFEST_BYTES = 1 << 20


@collector_paused()
def save(recording: Recording, path: str | os.PathLike[str], is_private: bool = False) -> None:
    """A private file only passes the run to another process of tilescope's, so its paths stay absolute."""
    recording.gather_sources(recording.ops)
    with atomic_write(Path(path)) as stream:
        files.write(recording, stream, is_private)


@collector_paused()
def load(path: str | os.PathLike[str], lazily: bool = False, folder: str = os.curdir) -> Recording:
    """With `lazily`, most events are checked only when first read, which may then raise UnreadableRecording.

    The script's files get absolute paths again if it lies beside the recording, or in `folder`.
    """
    with refusing(path):
        return _open(path, path, lazily, map(os.path.abspath, (os.path.dirname(path), folder)))


def _open(file: str | os.PathLike[str] | IO[bytes], name: object, lazily: bool, near: Iterable[str] = ()) -> Recording:
    archive = zipfile.ZipFile(file)
    has_manifest = files.MANIFEST in archive.NameToInfo
    manifest = parse(read_member(archive, files.MANIFEST, _MOST_MANIFEST_BYTES)) if has_manifest else {}
    if not isinstance(manifest, dict) or manifest.get("format") != files.FORMAT:
        raise UnreadableRecording(f"{name} is a zip file, but not a tilescope recording")
    version = manifest.get("version")
    check(type(version) is int and version >= 1, "it has no format version")
    if manifest["version"] > files.VERSION:
        raise UnreadableRecording(
            f"{name} has format version {version}, and this tilescope reads up to version {files.VERSION}. "
            "Upgrade tilescope to open it."
        )
    if version != 1:
        return files.read(archive, manifest, name, lazily, near)
    from engine.recording.version1.migration import migrate

    # Saving works out its results, and opening what was saved checks all of it.
    migrated = tempfile.TemporaryFile()  # noqa: SIM115  (The recording goes on reading it.)
    files.write(migrate(archive, manifest), migrated, is_private=True)
    return _open(migrated, name, lazily)
