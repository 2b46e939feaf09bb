"""A frame comes before the work of other threads."""

import time
from concurrent.futures import ThreadPoolExecutor, wait

from programs import put, recorded, whole_numbers

from engine.recording.replay import Moment
from views.terminal.navigation.scene import Scene
from workbench.tui import right_of_way


def test_another_threads_replay_waits_for_the_frame(monkeypatch):
    monkeypatch.setattr(right_of_way, "_LONGEST_FRAME_SECONDS", 30)
    with recorded() as (recording, device):
        put(whole_numbers(32, 32), device)
    way, (launch,) = right_of_way.RightOfWay(), recording.ops[0].launches
    replay = Scene.of(recording).for_thread(None, way.give_way).replay
    way.claim()
    with ThreadPoolExecutor(1) as thread:
        reading = thread.submit(replay.read, Moment(launch), launch.outputs[0].buffer.page_address(0), 2)
        assert not wait([reading], 0.05).done
        way.release()
        assert (reading.result(10).raw == launch.outputs[0].raw[0, :2]).all()


def test_the_waits_of_one_frame_share_their_time():
    way = right_of_way.RightOfWay()
    with way.lent() as first:
        time.sleep(first)
    with way.lent() as second:
        assert second == 0 < first
    way.release()
    with way.lent() as of_the_next_frame:
        assert of_the_next_frame == first
