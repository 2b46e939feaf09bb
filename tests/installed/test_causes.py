"""A fault is explained down to its cause, and the advice that comes with it cures it."""

import contextlib
import math
import re

import pytest
import torch
from cpp_kernels import KERNELS, marked
from programs import launch, only_finding, whole_numbers

from engine.compare.comparing import comparing
from engine.explain.inside import look_inside
from engine.explain.why import why_output
from engine.recording.replay import Replay

RIGHT, ROWS_FOR_COLUMNS, NO_POP, MATMUL, MATMUL_SWAPPED, MATMUL_REVERSED = range(6)
PAGES = 4
X, W = (whole_numbers(32 * PAGES, 32, seed=seed) / 32 for seed in (1, 2))
ONE_32ND, ONE_8TH = 0x3D003D00, 0x3E003E00


@pytest.fixture
def weigh(ttnn, put, session):
    """Runs the kernels, with an assert as the only reference. It gives the findings of that run."""

    def run(mode=RIGHT, scaler=ONE_32ND, rounds=PAGES, step=1, cbs=()):
        formats = dict.fromkeys((0, 2, 16, 25), (ttnn.bfloat16, 1, 2048))
        formats |= {1: (ttnn.bfloat8_b, 1, 1088), 24: (ttnn.float32, 1, 4096), **dict(cbs)}
        files = [str(KERNELS / f"weigh_{role}.cpp") for role in ("reader", "compute", "writer")]
        products = X.view(PAGES, 32, 32) @ W.view(PAGES, 32, 32)
        expected = products.view(X.shape) if mode >= MATMUL else X * X.mean(1, keepdim=True) + W
        session.forget_findings()
        with contextlib.suppress(AssertionError, RuntimeError), comparing(session):
            inputs, choices = [put(X), put(W, dtype=ttnn.bfloat8_b)], (mode, scaler, rounds, step)
            result = launch(inputs, put(0 * X), formats, *files, choices=choices, ttnn=ttnn, fp32_dest_acc_en=True)
            torch.testing.assert_close(ttnn.to_torch(result).float(), expected, atol=0.05, rtol=0.02)
            assert not session.recording.findings
            return "right"

    return run


def place(finding):
    return finding.file, finding.line


def chain(session, finding):
    op = session.recording.ops[finding.op]
    return why_output(Replay(session.recording), op, op.outputs[0], finding.index)


def test_a_wrong_scaler_leads_on_to_its_argument(weigh, session):
    assert weigh() == "right" and not weigh(scaler=ONE_8TH)
    finding = only_finding(session.recording, "golden-mismatch")
    assert "0.125, a constant" in finding.what and "runtime argument 3, 0x3e003e00 <2×bf16 0.125>" in finding.what


def test_a_wrong_broadcast_is_followed_to_the_zero_that_it_took(weigh, session):
    assert not weigh(ROWS_FOR_COLUMNS)
    finding = only_finding(session.recording, "golden-mismatch")
    assert place(finding) == marked("weigh_compute.cpp", "rows") and "outside a reduction's results" in finding.what


def test_a_wrong_page_is_blamed_on_its_read_and_the_chain_is_of_a_wrong_element(weigh, session):
    assert not weigh(step=0)
    finding = only_finding(session.recording, "golden-mismatch")
    assert place(finding) == marked("weigh_reader.cpp", "weights") and finding.index[0] == 32
    origin = chain(session, finding)[-1]
    assert origin.is_misplaced and origin.value == W[0, finding.index[1]]


def test_a_cb_of_another_format_than_its_tensor(weigh, session, ttnn):
    assert not weigh(cbs={1: (ttnn.bfloat16, 1, 2048)})
    finding = only_finding(session.recording, "stale-config")
    cb, dtype, size = re.fullmatch(r"Give CB (\d+) the format (\w+), with pages of (\d+) B.", finding.advice).groups()
    assert weigh(cbs={int(cb): (getattr(ttnn, dtype), 1, int(size))}) == "right"


def test_a_page_that_is_smaller_than_its_tile(weigh, session, ttnn):
    assert not weigh(cbs={24: (ttnn.float32, 1, 2048)})
    finding = only_finding(session.recording, "out-of-bounds")
    cb, size, total = map(int, re.findall(r"\d+", finding.advice))
    assert weigh(cbs={cb: (ttnn.float32, total // size, size)}) == "right"


def test_sources_in_the_wrong_order(weigh, session):
    assert not weigh(MATMUL)
    finding = only_finding(session.recording, "stale-config")
    assert place(finding) == marked("weigh_compute.cpp", "matmul")
    assert "Swap the two CBs in compute_kernel_hw_startup" in finding.advice and weigh(MATMUL_SWAPPED) == "right"
    assert "<SrcOrder::Reverse>" in finding.advice and weigh(MATMUL_REVERSED) == "right"


@pytest.mark.parametrize("rounds, words", [(0, "ran 0 times"), (PAGES - 1, "pushed 3")])
def test_a_loop_that_ends_too_soon_names_its_argument(weigh, session, rounds, words):
    assert not weigh(rounds=rounds)
    finding = only_finding(session.recording, "deadlock")
    assert words in finding.what and f"rounds is runtime argument 4, which is {rounds}" in finding.what
    assert rounds or place(finding) == marked("weigh_reader.cpp", "loop")


def test_a_cycle_of_waits_names_the_cb_that_does_not_balance(weigh, session):
    assert not weigh(NO_POP)
    finding = only_finding(session.recording, "deadlock")
    assert finding.cb == 1 and "wait for CB 1 and pop it" in finding.advice


def test_a_chain_goes_inside_a_function_to_the_first_inf(ttnn, put, session):
    ttnn.pow(put(torch.full((32, 32), 0.9), dtype=ttnn.float32), 100.0)
    assert session.recording.findings == []
    ttnn.pow(put(torch.linspace(0.05, 0.45, 32).expand(32, 32), dtype=ttnn.float32), 1000.0)
    finding = only_finding(session.recording, "golden-mismatch")
    function = next(hop for hop in chain(session, finding) if hop.calculates)
    values = look_inside(session.recording, function)
    first = next(one for one in values if one.spoils)
    assert not math.isfinite(first.value) and str(first.line) in finding.what and "sfpu" in first.line.file


def test_a_chain_follows_the_index_that_chose_a_wrong_place(ttnn, put, session):
    def scatter(length):
        rows, at = ttnn.ROW_MAJOR_LAYOUT, torch.tensor([[length - 1, 3]], dtype=torch.int32)
        zeros, ones = (put(one, layout=rows) for one in (torch.zeros(1, length, 1), torch.ones(1, 2, 1)))
        ttnn.tosa_scatter(zeros, put(at, dtype=ttnn.uint32, layout=rows), ones)

    scatter(64)
    assert session.recording.findings == []
    scatter(2**16 + 32)
    finding = only_finding(session.recording, "golden-mismatch")
    assert "chosen by the index 31" in finding.what and "31, a uint16 that the host wrote" in finding.what


def test_every_wrong_element_is_counted(ttnn, put, session):
    values = 1e7 + 58_613 * torch.arange(1024.0).view(32, 32)
    wrong = ttnn.to_torch(ttnn.remainder(put(values, dtype=ttnn.float32), 3.0)) != values.remainder(3.0)
    assert only_finding(session.recording, "golden-mismatch").what.startswith(f"{wrong.sum()} of 1,024")
