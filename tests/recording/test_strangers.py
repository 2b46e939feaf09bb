"""A stranger's recording is refused with status 2, or it works."""

import io
import json
import random
import struct
import zipfile

import pytest
import zstandard
from damage import ask_everything, damaged_version_1, damaged_version_2, rewritten
from hypothesis import given
from hypothesis import strategies as st
from recordings import KEPT

from engine import limits
from engine.recording import archive
from engine.recording.saved import files

SMALL = KEPT / "version-1" / "small.tsrec"
ORIGINAL = archive.load(SMALL)
VERSION_1 = SMALL.read_bytes()
files.write(ORIGINAL, _stream := io.BytesIO())
VERSION_2 = _stream.getvalue()
VERSION_3 = (KEPT / "version-3" / "mesh.tsrec").read_bytes()


@pytest.mark.parametrize("version", [1, 2])
@given(seed=st.integers(0, 1 << 32))
def test_any_one_field_changed(tmp_path_factory, version, seed):
    chance, path = random.Random(seed), tmp_path_factory.getbasetemp() / "changed.tsrec"
    content, _ = damaged_version_1(VERSION_1, chance) if version == 1 else damaged_version_2(ORIGINAL, chance)
    path.write_bytes(content)
    try:
        recording = archive.load(path)
    except archive.UnreadableRecording as refusal:
        assert str(path) in str(refusal)
    else:
        ask_everything(recording, ORIGINAL)


def edited(content, name, change):
    return rewritten(content, name, lambda text: json.dumps(change(json.loads(text))))


def objects(*entries):
    return edited(VERSION_1, "objects.json", lambda _: entries)


def claiming_too_much(content):
    changed = bytearray(content)
    struct.pack_into("<I", changed, changed.index(b"PK\x01\x02") + 24, 0xF0000000)
    return bytes(changed)


def with_no_page_size(entries):
    cb = next(entry for entry in entries if entry[0] == "CircularBuffer")
    cb[4] = 0
    return entries


def with_a_field(document):
    document["root"]["recording"]["ops"][1]["colour"] = "red"
    return document


def a_flipped_bit(content):
    at = zipfile.ZipFile(io.BytesIO(content)).getinfo("blocks/0").header_offset + 200
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


def with_a_bad_frame_of_results(content):
    """Its checksum in the zip file is right, and no table lies in its block."""
    return rewritten(content, "blocks/1", lambda frame: frame[: zstandard.frame_header_size(frame)] + b"\xff" * 40)


DAMAGE = {
    "a bad frame": (lambda: with_a_bad_frame_of_results(VERSION_3), "truncated or damaged"),
    "half words": (lambda: edited(VERSION_3, "manifest.json", lambda m: m | {"word_bytes": 2}), "whole words"),
    "truncated": (lambda: VERSION_2[:-300], "truncated or damaged"),
    "empty": (lambda: b"", "truncated or damaged"),
    "a flipped bit": (lambda: a_flipped_bit(VERSION_2), "truncated or damaged"),
    "foreign": (lambda: edited(VERSION_2, "manifest.json", lambda _: ["other"]), "not a tilescope recording"),
    "newer": (lambda: edited(VERSION_2, "manifest.json", lambda m: m | {"version": 99}), "Upgrade tilescope"),
    "an unknown field": (lambda: edited(VERSION_2, "recording.json", with_a_field), "ops[1]: 'colour' is no field"),
    "absurd member": (lambda: claiming_too_much(VERSION_1), "the limit is"),
    "absurd block": (lambda: claiming_too_much(VERSION_2), "the limit is"),
    "absurd array": (lambda: objects(["array", "|u1", 0, 1 << 50]), "damaged"),
    "object array": (lambda: objects(["array", "|O", 0, 1]), "a bad array"),
    "unknown type": (lambda: objects(["Session"]), "damaged"),
    "not a recording": (lambda: objects(["tuple"]), "not a recording"),
    "no page size": (lambda: edited(VERSION_1, "objects.json", with_no_page_size), "page_size: 0 is not"),
    "a doubled key": (
        lambda: objects(["tuple", 0], *(["tuple", [n], [n]] for n in range(60)), ["dict", [60], 0]),
        "more than",
    ),
    "a deep key": (
        lambda: objects(["tuple"], *(["tuple", [n]] for n in range(300)), ["dict", [300], 0]),
        "nest more than",
    ),
    "deep JSON": (lambda: rewritten(VERSION_2, "recording.json", lambda _: "[" * 50_000), "damaged"),
    "many lists": (lambda: objects(*[[]] * 100_001), "the limit is 100,000"),
    "many objects": (lambda: rewritten(VERSION_2, "recording.json", lambda _: json.dumps([{}] * 100_001)), "limit"),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_a_bad_file_is_refused(tilescope, tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "MAX_FILE_OBJECTS", 100_000)
    make, words = DAMAGE[name]
    (tmp_path / "bad.tsrec").write_bytes(make())
    status, _, err = tilescope("why", "bad.tsrec")
    assert status == 2 and words in err
