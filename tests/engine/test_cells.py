"""The race check's cells say exactly which accesses overlap a write."""

import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from engine.checks.loops.cells import note_cells
from engine.checks.loops.rows import NOTE
from engine.events import tables
from engine.events.tables import Act
from engine.hardware.addresses import NODE_COUNT, noc_address

LENGTHS = st.builds(lambda count, shift: count << shift, st.integers(1, 9), st.sampled_from([0, 4, 11, 14]))
ACCESSES = st.tuples(st.booleans(), st.builds(noc_address, st.integers(1170, 1171), LENGTHS), LENGTHS)


@given(st.lists(ACCESSES, min_size=1, max_size=12))
def test_accesses_share_a_cell_just_if_they_overlap(accesses):
    actions, notes = np.zeros(len(accesses), tables.ACTION), np.zeros(len(accesses), NOTE)
    notes["writes"], actions["source"], actions["size"] = zip(*accesses, strict=True)
    notes["reads"], actions["target"] = ~notes["writes"], actions["source"]
    actions["act"] = np.where(notes["writes"], Act.STORE, Act.LOAD)
    count = note_cells(actions, notes, NODE_COUNT)
    cells = [set(range(note["source_first"], note["source_end"])) for note in notes]
    cells = [own | set(range(n["target_first"], n["target_end"])) for own, n in zip(cells, notes, strict=True)]
    assert all(cell < count for own in cells for cell in own)
    for ((writes, start, size), own), ((_, other, length), theirs) in itertools.permutations(
        zip(accesses, cells, strict=True), 2
    ):
        assert not writes or bool(own & theirs) == (start < other + length and other < start + size)
