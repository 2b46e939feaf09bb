"""Saved recordings: one zip file of JSON and bytes. Opening one runs nothing from it. See docs/recordings.md."""

import importlib
import json
import os
import zipfile
import zlib
from functools import partial
from pathlib import Path

from engine import limits
from engine.collecting import collecting_afterwards
from engine.files import atomic_write
from engine.recording import graph
from engine.recording.model import Recording
from engine.sources import shown_name

FORMAT, VERSION = "tilescope recording", 1
_MANIFEST, _OBJECTS, _ARRAYS = "manifest.json", "objects.json", "arrays.bin"
_LARGEST = {_MANIFEST: 1 << 20, _OBJECTS: limits.MAX_FILE_BYTES // 8, _ARRAYS: limits.MAX_FILE_BYTES}


class UnreadableRecording(Exception):
    pass


@collecting_afterwards()
def save(recording: Recording, path: str | os.PathLike[str], compress: bool = True) -> None:
    encoder = graph.Encoder(rename=shown_name)
    encoder.encode(recording)
    manifest = {"format": FORMAT, "version": VERSION, "fields": graph.FIELDS}
    parts = {
        _MANIFEST: [json.dumps(manifest).encode()],
        _OBJECTS: [json.dumps(encoder.objects, separators=(",", ":")).encode()],
        _ARRAYS: encoder.blocks,
    }
    method = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    with atomic_write(Path(path)) as stream, zipfile.ZipFile(stream, "w", method, compresslevel=1) as archive:
        for name, blocks in parts.items():
            with archive.open(name, "w", force_zip64=True) as member:
                for block in blocks:
                    member.write(block)


@collecting_afterwards()
def load(path: str | os.PathLike[str]) -> Recording:
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(_read(archive, _MANIFEST)) if _MANIFEST in archive.namelist() else {}
            if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
                raise UnreadableRecording(f"{path} is a zip file, but not a tilescope recording")
            if manifest["version"] > VERSION:
                raise UnreadableRecording(
                    f"{path} has format version {manifest['version']}, and this tilescope reads up to version "
                    f"{VERSION}. Upgrade tilescope to open it."
                )
            entries, blob = _read(archive, _OBJECTS), _read(archive, _ARRAYS)
        recording = graph.decode(manifest["fields"], json.loads(entries), blob)
        _validate(recording)
        expand = importlib.import_module("engine.machine.python.expansion").expand
        for launch in (launch for op in recording.ops for launch in op.launches):
            launch.make_events = partial(expand, launch, recording.chip)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise UnreadableRecording(f"{path} is not a whole recording: it is truncated or damaged ({error})") from None
    except (ValueError, LookupError, TypeError, AttributeError, RuntimeError, ArithmeticError) as error:
        raise UnreadableRecording(f"{path} is a damaged recording ({type(error).__name__}: {error})") from None
    return recording


def _read(archive: zipfile.ZipFile, name: str) -> bytes:
    size = archive.getinfo(name).file_size
    if size > _LARGEST[name]:
        raise UnreadableRecording(f"{archive.filename} claims {size:,} B of {name}; the limit is {_LARGEST[name]:,} B")
    with archive.open(name) as member:
        return member.read(size)


def _validate(recording: Recording) -> None:
    """The sizes and numbers that readers trust."""

    def check(condition: bool, what: str) -> None:
        if not condition:
            raise ValueError(f"{what} does not match the rest")

    recording.chip.with_grid(*recording.chip.grid)
    check(recording.chip.dram_banks <= 64 and recording.chip.l1_size <= 1 << 21, "the chip")
    for number, op in enumerate(recording.ops):
        check(op.index == number and (op.dropped or op.last_step == sum(one.steps for one in op.launches)), "an op")
        for launch in op.launches:
            check(
                launch.op == number and (not launch.ticks or launch.tick_starts[-1] == launch.last_step + 1), "a step"
            )
            check(all(0 < effect.target.size <= limits.MAX_TENSOR_BYTES for effect in launch.effects), "a write")
            check(all(cb.end <= recording.chip.l1_size for gang in launch.gangs for cb in gang.cbs.values()), "a CB")
        for snapshot in (s for holder in (op, *op.launches) for s in holder.inputs + holder.outputs):  # type: ignore[attr-defined]
            shape = (snapshot.spec.page_count, snapshot.spec.page_bytes)
            check(snapshot.pages is None or snapshot.pages.shape == shape, "a tensor")
    check(
        all(finding.op is None or 0 <= finding.op < len(recording.ops) for finding in recording.findings), "a finding"
    )
