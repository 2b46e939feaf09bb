"""A run too large for the recording keeps the ops that were chosen."""

import pytest
from programs import put, recorded, whole_numbers

from engine import limits, ttnn
from engine.explain.why import why_output
from engine.recording import archive
from engine.recording.replay import Replay


@pytest.fixture(autouse=True)
def small_cap(monkeypatch):
    monkeypatch.setattr(limits, "RECORDING_BYTES", 1 << 20)


def run(keep):
    with recorded(keep=keep) as (recording, device):
        x = put(whole_numbers(128, 128), device)
        for _ in range(40):
            x = ttnn.neg(x)
    return recording, [op.index for op in recording.ops if not op.dropped]


def test_chosen_ops_outlast_newer_ones(tmp_path):
    recording, whole = run(range(3, 6))
    assert whole == [3, 4, 5, *range(whole[3], 41)] and whole[3] > 20 and "but for ops 3 to 5" in recording.notes[0]
    archive.save(recording, tmp_path / "run.tsrec")
    opened = archive.load(tmp_path / "run.tsrec")
    hops = why_output(Replay(opened), opened.ops[5], opened.ops[5].outputs[0], (9, 9))
    assert {hop.op for hop in hops} == {3, 4, 5} and "dropped to save memory" in hops[-1].text


def test_a_range_that_is_itself_too_large_keeps_its_start():
    recording, whole = run(range(3, 39))
    end = max(number for number in whole if number < 30) + 1
    assert end > 10 and whole == [*range(3, end), 40] and f"from {end} on did not fit" in recording.notes[0]


def test_the_option(tilescope, tmp_path):
    text = "import ttnn\nx = ttnn.ones((256, 256), layout=ttnn.TILE_LAYOUT, device=ttnn.open_device(device_id=0))\n"
    (tmp_path / "long.py").write_text(text + "for _ in range(12):\n    x = ttnn.neg(x)\n")
    statuses = [tilescope("why", "long.py", "--ttnn=builtin", "--op=2", *w).status for w in ([], ["--keep", "1-2"])]
    assert statuses == [2, 0] and tilescope("run", "long.py", "--keep", "5-2").status == 2
