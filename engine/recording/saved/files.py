"""Writing a recording into a zip file, and reading it back. A short launch's events are read when they are wanted."""

import os
import zipfile
from collections.abc import Iterable
from dataclasses import fields
from functools import partial
from typing import IO, Any

import numpy as np

from engine import limits
from engine.events.log import Events
from engine.hardware.chips import Chip
from engine.recording.launches import Launch
from engine.recording.model import Recording
from engine.recording.rerun import Rerun
from engine.recording.saved import event_schema, schema, version2
from engine.recording.saved.arrays import Written
from engine.recording.saved.consistency import check_recording
from engine.recording.saved.container import (
    WORD_BYTES,
    BlockReader,
    BlockWriter,
    StoredBytes,
    check,
    parse,
    read_member,
    refusing,
    to_json,
)
from engine.recording.saved.event_consistency import check_events
from engine.recording.saved.kinds import Kind, Places, Reader, Writer
from engine.recording.saved.paths import Paths, RelativePaths, of_the_script
from engine.recording.writes import WriteIndex

FORMAT, VERSION = "tilescope recording", 3
MANIFEST, _CONTENTS = "manifest.json", "recording.json"
_LONG_STEPS, _MANY_WRITES, _KEPT_BYTES = 5000, 100_000, 768 << 20


def write(recording: Recording, stream: IO[bytes], is_private: bool = False) -> None:
    folder = recording.folder or os.getcwd()
    paths = Paths() if is_private else RelativePaths(folder)
    launches = [launch for op in recording.ops for launch in op.launches]
    rerun = Rerun(recording) if any(launch.deferred for launch in launches) else None
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        blocks, places = BlockWriter(archive, is_quick=is_private), Places()
        stored = [_write_launch(launch, Writer(blocks, places, paths), rerun) for launch in launches]
        contents = _document(schema.CONTENTS, schema.Contents(recording, stored), Writer(blocks, places, paths))
        blocks.finish()
        archive.writestr(_CONTENTS, contents)
        manifest = {"format": FORMAT, "version": VERSION, "bytes": blocks.size, "word_bytes": WORD_BYTES}
        manifest["columns"] = event_schema.COLUMNS
        own = of_the_script([paths.stored(file) for file in recording.sources])
        manifest |= {"folder": folder} if is_private else {"script": next(iter(own), "")}
        archive.writestr(MANIFEST, to_json(manifest))


def _write_launch(launch: Launch, writer: Writer, rerun: Rerun | None) -> schema.StoredLaunch:
    events, start, results = launch.events, writer.blocks.size, Written(writer)
    if rerun is not None and launch.deferred is not None:
        made = {"writes": events.writes.copy()}
        rerun.run(launch, made["writes"], results.add)
    else:
        made = events.run_again(results.add)
        if rerun is not None:
            rerun.pass_over(launch)
    if made:
        given: dict[str, Any] = made | {"results": results}
        kept = {field.name: getattr(events, field.name) for field in fields(Events) if field.name not in given}
        events = Events(**kept, **given)
    document = writer.blocks.add(np.frombuffer(_document(event_schema.EVENTS, events, writer), np.uint8))
    return schema.StoredLaunch(start, document, writer.blocks.size, launch.footprint)


def _document(kind: Kind, value: Any, writer: Writer) -> bytes:
    return to_json({"root": kind.write(value, writer), "shared": writer.shared})


def read(
    archive: zipfile.ZipFile, manifest: dict[str, Any], name: object, lazily: bool, near: Iterable[str]
) -> Recording:
    size, word_bytes, columns = manifest["bytes"], manifest.get("word_bytes", 1), manifest["columns"]
    check(type(size) is type(word_bytes) is int, "the manifest gives no size")
    blocks = BlockReader(archive, name, size, word_bytes)
    folder, script = manifest.get("folder", ""), manifest.get("script", "")
    check(type(folder) is str and type(script) is str, "the manifest's paths are not strings")
    folder = folder or next((place for place in near if script and os.path.isfile(os.path.join(place, script))), "")
    paths = RelativePaths(folder)
    text = read_member(archive, _CONTENTS, limits.MAX_FILE_JSON_BYTES)
    recording, stored = _parsed(schema.CONTENTS, text, blocks, columns, min(limits.MAX_FILE_BYTES, blocks.size), paths)
    check_recording(recording)
    recording.folder = folder
    if manifest["version"] == 2:
        version2.complete_recording(recording)
    launches, end = [launch for op in recording.ops for launch in op.launches], 0
    check(len(stored) == len(launches), "the launches do not match their events")
    for launch, place in zip(launches, stored, strict=True):
        check(
            end == place.start <= place.document <= place.end <= blocks.size, "the events of launches do not follow on"
        )
        check(place.end - place.document <= limits.MAX_FILE_JSON_BYTES, "the events of a launch are too large")
        launch.footprint, end = place.footprint, place.end
        launch.make_events = partial(_read_events, blocks, manifest, place, launch, recording.chip, paths)
    _keep_longest(recording, launches)
    if not lazily:
        for launch in launches:
            _ = launch.events
        blocks.check_blocks()
    return recording


def _keep_longest(recording: Recording, launches: list[Launch]) -> None:
    """Reading and indexing one of these would hold up the key that steps into it."""
    room = _KEPT_BYTES
    for launch in sorted(launches, key=lambda launch: -launch.steps):
        if launch.steps < _LONG_STEPS or room <= 0:
            return
        launch.keep_events()
        events = launch.events
        _ = events.calls_by_thread, events.actions_by_thread, events.locals_by_thread
        room -= events.nbytes
        if len(events.writes) >= _MANY_WRITES:
            index = recording.write_indexes[launch] = WriteIndex(launch)
            room -= index.nbytes
            for buffer in filter(None, (snapshot.buffer for snapshot in launch.outputs)):
                index.page_steps(buffer)


def _read_events(
    blocks: BlockReader, manifest: dict[str, Any], place: schema.StoredLaunch, launch: Launch, chip: Chip, paths: Paths
) -> Events:
    with refusing(blocks.name):
        text = blocks.read(place.document, place.end - place.document).tobytes()
        allowance = min(limits.MAX_FILE_BYTES, place.document - place.start)
        events = _parsed(event_schema.EVENTS, text, blocks, manifest["columns"], allowance, paths)
        results = events.results
        is_inside = isinstance(results, StoredBytes) and place.start <= results.start <= place.document - len(results)
        check(is_inside or not len(results), "the results of a launch lie outside its events")
        check_events(events, launch, chip)
        if manifest["version"] == 2:
            version2.complete_events(events)
        return events


def _parsed(kind: Kind, text: bytes, blocks: BlockReader, columns: Any, allowance: int, paths: Paths) -> Any:
    document = parse(text)
    return kind.read(document["root"], Reader(blocks, columns, document["shared"], allowance, paths))
