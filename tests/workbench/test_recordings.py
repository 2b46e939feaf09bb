"""A saved recording stands in for the run, and a bad file is refused."""

import json
import struct
import zipfile
from pathlib import Path

import pytest

from engine.explain.why import why_output
from engine.recording import archive
from engine.recording.replay import Replay

VERSION_1 = Path(__file__).with_name("version-1.tsrec")
SCRIPT = """
x = ttnn.from_torch(torch.arange(160.0).reshape(8, 20) + 1, ttnn.bfloat8_b, layout=ttnn.TILE_LAYOUT, device=device)
print("\\x1b[1mhello")
ttnn.reciprocal(ttnn.layer_norm(x) + x[:, :1] * ttnn.softmax(x))
ttnn.reciprocal(x)
"""


@pytest.fixture
def saved(tilescope, script, tmp_path):
    tilescope("run", script(SCRIPT), "--save", "run.tsrec")
    return tmp_path / "run.tsrec"


def test_it_answers_as_the_live_run_did_with_the_script_deleted(tilescope, saved, tmp_path):
    def answers(source):
        questions = (["why"], ["why", "--op", "6", "--at", "3,4", "--all"], ["history", "--op", "1", "--cb", "24"])
        ran = tilescope("run", source, "--json", "out.json")
        return (
            ran.status,
            ran.err,
            (tmp_path / "out.json").read_text(),
            [tilescope(q[0], source, *q[1:]) for q in questions],
        )

    live = answers("repro.py")
    assert tilescope("diff", "repro.py", saved).status == 0
    (tmp_path / "repro.py").unlink()
    assert answers(saved) == live and live[0] == 1 and all(result.status == 0 for result in live[3])
    assert tilescope("run", saved).out == "␛[1mhello\n"


def test_it_does_not_name_the_install(saved):
    recording = archive.load(saved)
    assert all(file.startswith("engine/") or file.endswith("repro.py") for file in recording.sources)
    assert all(text for text in recording.sources.values())


def test_ctrl_c_still_saves(tilescope, script, tmp_path):
    text = """
    import signal
    from engine.runtime.session import current
    x = ttnn.ones((512, 512), layout=ttnn.TILE_LAYOUT, device=device)
    session = current()
    def progress():
        if session.op.launches and session.op.launches[0].steps > 900:
            signal.raise_signal(signal.SIGINT)
    session.on_progress = lambda session: progress()
    ttnn.softmax(x)
    """
    status, _, err = tilescope("run", script(text), "--save", "cut.tsrec")
    op = archive.load(tmp_path / "cut.tsrec").ops[-1]
    assert status == 130 and "interrupted" in err and op.name == "softmax" and op.last_step > 900 and not op.outputs


def test_a_failed_write_leaves_the_old_file(saved, monkeypatch):
    before, recording = saved.read_bytes(), archive.load(saved)
    monkeypatch.setattr(zipfile.ZipFile, "open", lambda *args, **options: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        archive.save(recording, saved)
    assert saved.read_bytes() == before and not list(saved.parent.glob(".*.part"))


def rewritten(path, name, change):
    with zipfile.ZipFile(path) as original:
        members = {member: original.read(member) for member in original.namelist()}
    members[name] = json.dumps(change(json.loads(members[name]))).encode()
    with zipfile.ZipFile(path, "w") as copy:
        for member, content in members.items():
            copy.writestr(member, content)


def claiming_too_much(path):
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.index(b"PK\x01\x02") + 24, 0xF0000000)
    path.write_bytes(content)


DAMAGE = {
    "truncated": (lambda path: path.write_bytes(path.read_bytes()[:-300]), "truncated or damaged"),
    "empty": (lambda path: path.write_bytes(b""), "truncated or damaged"),
    "foreign": (
        lambda path: rewritten(path, "manifest.json", lambda _: ["something else"]),
        "not a tilescope recording",
    ),
    "newer": (lambda path: rewritten(path, "manifest.json", lambda m: m | {"version": 99}), "Upgrade tilescope"),
    "absurd member": (claiming_too_much, "the limit is"),
    "absurd array": (
        lambda path: rewritten(path, "objects.json", lambda _: [["array", "|u1", 0, 1 << 50]]),
        "damaged",
    ),
    "object array": (lambda path: rewritten(path, "objects.json", lambda _: [["array", "|O", 0, 1]]), "damaged"),
    "unknown type": (lambda path: rewritten(path, "objects.json", lambda _: [["Session"]]), "damaged"),
    "not a recording": (lambda path: rewritten(path, "objects.json", lambda objects: objects[:1]), "damaged"),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_a_bad_file_is_refused(tilescope, tmp_path, name):
    path, (damage, words) = tmp_path / "bad.tsrec", DAMAGE[name]
    path.write_bytes(VERSION_1.read_bytes())
    damage(path)
    status, _, err = tilescope("why", path)
    assert status == 2 and words in err


def test_a_version_1_file_opens_whole():
    """The file is kept as it was released: if this fails, write a migration, and do not make the file again."""
    recording = archive.load(VERSION_1)
    assert [finding.kind for finding in recording.findings] == ["shared-exponent", "uninitialized-read", "deadlock"]
    replay = Replay(recording)
    for op in recording.ops:
        for launch in op.launches:
            for snapshot in launch.outputs:
                index = (0,) * len(snapshot.spec.shape)
                hops = why_output(replay, op, snapshot, index)
                assert op.error or hops[0].value == hops[:2][-1].value == snapshot.values()[index]
            assert all(call[1] in recording.sources for thread in launch.threads for call in thread.calls)
