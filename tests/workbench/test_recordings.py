"""A saved recording stands in for the run, and a bad file is refused."""

import zipfile

import pytest

from engine.recording import archive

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
            (tmp_path / "out.json").read_text().replace(f"{tmp_path}/", ""),  # Its folder is not saved.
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
        if session.running_steps > 900:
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


def test_options_that_a_recording_would_ignore_are_refused(tilescope, saved):
    for words in (
        ["diff", saved, "repro.py", "--schedule", "1"],
        ["diff", saved, saved, "--grid", "2x2"],
        ["run", saved, "--chip", "wormhole"],
    ):
        ran = tilescope(*words)
        assert ran.status == 2 and f"{words[-2]} cannot be used" in ran.err
