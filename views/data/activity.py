"""What one core does over the steps of a launch: each thread's calls and stalls, and how full each CB is."""

from typing import NamedTuple

import numpy as np

from engine.explain.core_log import core_log
from engine.explain.moments import threads_on
from engine.explain.stalls import Stalls, stalls_of
from engine.hardware.cores import CoreCoord
from engine.recording.launches import Launch
from engine.recording.replay import Replay


class Track(NamedTuple):
    thread: int
    steps: np.ndarray  # Those at which it makes a call.
    stalls: Stalls


class Fill(NamedTuple):
    """From each of `steps` on, a CB holds that many `pages`."""

    steps: np.ndarray
    pages: np.ndarray


def tracks_of(replay: Replay, launch: Launch, core: CoreCoord) -> dict[str, Track]:
    """By the thread's label."""
    events = launch.events
    return {
        events.threads[n].label: Track(n, launch.step_of_call(events.calls_by_thread[n]), stalls_of(replay, launch, n))
        for n in threads_on(events, core)
    }


def fills_of(launch: Launch, core: CoreCoord) -> dict[int, Fill]:
    return {
        index: Fill(launch.step_of_call(np.append(-1, log.calls)), log.pushed - log.popped)
        for index, log in core_log(launch.events, core).cbs.items()
    }
