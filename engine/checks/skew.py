"""How far the chips of a mesh may be apart. Each takes its launches in turn. Only packets and the host join them."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from engine.placement.allocator import Buffer
from engine.recording.launches import Launch

ENDED = np.iinfo(np.int32).max
_MOST_KEPT = 64


@dataclass(eq=False)
class Past:
    """A launch that some chip may still be running, as far as another can tell."""

    number: int
    launch: Launch
    buffers: list[Buffer]
    agents: np.ndarray  # Of each action.
    witnesses: np.ndarray  # Likewise, the wait that saw it land.
    # For each chip as it starts its next launch, each chip and each agent there: the latest action that is surely over.
    known: np.ndarray


@dataclass
class Skew:
    launches: int = 0
    is_the_scripts: bool = False  # The script has given the running op its semaphores.
    pasts: list[Past] = field(default_factory=list)

    def host_waits_for(self, chips: Collection[int], launches: int | None = None) -> None:
        """By default, for all that they have been given."""
        for past in self.pasts:
            if launches is None or past.number < launches:
                past.known[:, [chip for chip in chips if chip < len(past.known)]] = ENDED
        self._forget()

    def add(self, past: Past, heard: np.ndarray) -> None:
        """`heard` says for each chip which chips it then knew to have begun the launch."""
        for earlier in self.pasts:
            earlier.known = np.stack([earlier.known[chips].max(axis=0) for chips in heard])
        self.pasts.append(past)
        self.launches += 1
        self._forget()

    def _forget(self) -> None:
        self.pasts = [past for past in self.pasts[-_MOST_KEPT:] if past.known.min() < ENDED]
