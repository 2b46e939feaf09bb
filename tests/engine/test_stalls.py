"""CB state and stalls, where one call makes several CB moves while another thread runs."""

import numpy as np
from cpp_run import cpp_recording

from engine.events import tables
from engine.events.tables import NONE, Act
from engine.explain.moments import core_state
from engine.explain.stalls import stalls_of
from engine.hardware.cores import CoreCoord
from engine.recording.replay import Replay

READER, UNPACK = 0, 1


def test_a_long_calls_push_shows_before_its_use_and_the_stalls_agree_with_the_states():
    recording = cpp_recording()
    launch, replay = recording.ops[0].launches[0], Replay(recording)
    events, launch.steps = launch.events, 4
    events.steps, events.calls = 4, np.array([(n, 0, NONE, 0) for n in (UNPACK, UNPACK, READER, UNPACK)], tables.CALL)
    moves = [(Act.PUSH, 2), (Act.WAIT, 0), (Act.POP, 1), (Act.RESERVE, 2), (Act.PUSH, 2), (Act.WAIT, 3)]
    events.actions = np.array([(act, 0, NONE, 0, call, 0, 0, 0, 1) for act, call in moves], tables.ACTION)
    states = [core_state(replay, launch, CoreCoord(0, 0), step) for step in range(5)]
    assert [state.cbs[0].received - state.cbs[0].acked for state in states] == [0, 1, 0, 1, 1]
    for thread, blocked in ((READER, [0, 1]), (UNPACK, [0, 2])):
        stalls = stalls_of(replay, launch, thread)
        assert [step for step, state in enumerate(states) if state.threads[thread].blocked_on] == blocked
        assert [step for ends in zip(stalls.since, stalls.until, strict=True) for step in range(*ends)] == blocked
