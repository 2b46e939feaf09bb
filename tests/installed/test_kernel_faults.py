"""Faults in a user's C++ kernels, each beside a repaired twin; and the mutation property."""

import itertools
from pathlib import Path

import pytest
import torch
from cpp_kernels import marked
from programs import only_finding, whole_numbers

X = whole_numbers(128, 32)
TILES = X.reshape(4, 32, 32)
SAME, SECOND, THIRD = [0, 1, 2, 3], [0, 0, 0, 0], [0, 2, 2, 2]

# In the order of faults.cpp: the kind, the comment at its line, words of its message, and the repaired twin's tiles.
FAULTS = {
    "four cores write one page": ("race", "store", "page 0 of", [3, 2, 1, 0]),
    "a shift in place": ("race", None, "reads them in noc_async_read_page", [1, 2, 3, 0]),
    "a receiver skips its wait": ("race", "store", "noc_semaphore_wait on semaphore 1", SECOND),
    "a receiver skips each wait": ("race", None, "noc_semaphore_wait on semaphore 1", THIRD),
    "a sender does not wait for ready": ("race", None, "noc_semaphore_wait on semaphore 0", THIRD),
    "corners in the wrong order": ("out-of-bounds", "multicast", "19, 18, 21, 18", SECOND),
    "a load from the first of 65 reads": ("missing-barrier", "load", "still fetching", SAME),
    "a store into a read": ("missing-barrier", "early store", "still fetching", SAME),
    "a barrier on the other NoC": ("missing-barrier", "store", "is for NoC 1", SAME),
    "a pop with no flush": ("missing-barrier", "early pop", "flushes nothing", SAME),
    "unwritten L1 word by word": ("uninitialized-read", None, "", SAME),
    "a read past its CB": ("out-of-bounds", "overrun", "1024 B past the end of CB 1", SAME),
    "an undeclared semaphore": ("out-of-bounds", "undeclared", "semaphore 2", SAME),
    "a misaligned read": ("misaligned", "misaligned", "modulo 32", SAME),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_and_its_repaired_twin(name, run_kernels, session):
    kind, comment, words, tiles = FAULTS[name]

    def run(repaired):
        files, choices = ("faults.cpp", None, "fill.cpp"), (list(FAULTS).index(name), repaired)
        return run_kernels([X], X, {0: 65, 1: 1}, files, choices, cores=4, semaphores=[0, 0])

    assert torch.equal(run(repaired=1), TILES[tiles])
    assert [finding.message for finding in session.recording.findings] == []
    run(repaired=0)
    finding = only_finding(session.recording, kind)
    assert finding.is_error and words in finding.message
    assert comment is None or (finding.file, finding.line) == marked("faults.cpp", comment)


def test_a_kernel_that_repeats_itself_keeps_its_barriers(run_kernels, session):
    result = run_kernels([X], X, {0: 1}, ("faults.cpp", None, None), (len(FAULTS), 0), cores=4, semaphores=[0])
    assert torch.equal(result, TILES) and session.recording.findings == []


def test_a_signal_before_a_wait_arrives_under_every_schedule(run_kernels, session):
    for seed in range(1, 40):
        session.schedule = seed
        assert run_kernels([X], X, {}, ("gathering.cpp", None, None), (3,), cores=4, semaphores=[0, 0]) is not None
    assert session.recording.findings == []


def test_reserve_and_push_inside_unpack(run_kernels, session):
    assert run_kernels([X, X], X, {0: 1, 16: 1}, (None, "idle.cpp", "mutant_writer.cpp"), (1, 0, 0, 0)) is None
    finding = only_finding(session.recording, "deadlock")
    assert "do nothing on the unpack thread" in finding.message
    assert (finding.file, finding.line) == marked("idle.cpp", "idle")


def test_idle_calls_are_found_in_a_kernel_that_is_not_utf8(run_kernels, session, tmp_path):
    original = Path(marked("idle.cpp", "idle")[0])
    text = original.read_bytes().replace(b'#include "common.h"', b"// caf\xe9")
    (kernel := tmp_path / "idle.cpp").write_bytes(text)
    assert run_kernels([X, X], X, {0: 1, 16: 1}, (None, kernel, "mutant_writer.cpp"), (1, 0, 0, 0)) is None
    assert "do nothing on the unpack thread" in only_finding(session.recording, "deadlock").message


@pytest.mark.parametrize("block, depth", [(1, 1), (2, 2), (1, 6)])
def test_a_mutant_is_never_silently_wrong(block, depth, run_kernels, session):
    a, b = (whole_numbers(192, 32, seed=seed) for seed in (1, 2))
    files, pages = [f"mutant_{role}.cpp" for role in ("reader", "compute", "writer")], block * depth

    def is_right(site, change, when):
        result = run_kernels([a, b], 0 * a, dict.fromkeys((0, 1, 16, 24), pages), files, (block, site, change, when))
        return result is not None and torch.equal(result.reshape(a.shape), a + b)

    assert is_right(0, 0, 0) and session.recording.findings == []
    silent = []
    for mutation in itertools.product(range(1, 27), range(4), (0, 2)):
        first = len(session.recording.ops)
        if not is_right(*mutation) and not any(op.faulty for op in session.recording.ops[first:]):
            silent.append(mutation)
    assert not silent, str(silent)
