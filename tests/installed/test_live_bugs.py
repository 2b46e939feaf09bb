"""More bugs that ttnn 0.81.1 has. Each gives ttnn's wrong value and a finding at its cause, and its twin is silent."""

import math

import pytest
import torch


def only_finding(session):
    """The finding, and the name of the call that it is at."""
    (finding,) = session.recording.findings
    launch = session.recording.ops[finding.op].launch_at(finding.step)
    assert finding.kind == "golden-mismatch" and str(finding.kernel_place) in finding.message
    return finding, launch.events.site_of(launch.call_of(finding.step)).name


def test_pad_fills_float32_rows_with_two_bfloat16s(ttnn, put, session):
    def corner(dtype):
        rows = put(torch.ones(1, 1, 12, 8), dtype=dtype, layout=ttnn.ROW_MAJOR_LAYOUT)
        padded = ttnn.pad(rows, [(0, 0), (0, 0), (0, 20), (0, 24)], 3.0, use_multicore=False)
        return ttnn.to_torch(padded)[0, 0, -1, -1]

    assert corner(ttnn.bfloat16) == 3 and session.recording.findings == []
    assert corner(ttnn.float32).view(torch.int32) == 0x40404040
    finding, call = only_finding(session)
    assert call == "store" and "reader_pad" in finding.kernel_file and "a constant" in finding.what


def test_hypot_overflows_in_its_square(ttnn, put, session):
    def hypot(x):
        return ttnn.to_torch(ttnn.hypot(put(torch.tensor([[x]])), put(torch.zeros(1, 1)))).item()

    assert hypot(1e18) == pytest.approx(1e18, rel=0.01) and session.recording.findings == []
    assert hypot(2e19) == math.inf
    assert only_finding(session)[1] == "square_tile"


def test_the_sign_of_nan_is_one(ttnn, put, session):
    def sign(x):
        return ttnn.to_torch(ttnn.sign(put(torch.tensor([[x]]), dtype=ttnn.float32))).item()

    assert sign(math.inf) == 1 and session.recording.findings == []
    assert sign(math.nan) == 1
    finding, call = only_finding(session)
    assert call == "sign_tile" and "through sign(nan) by sign_tile" in finding.what


def test_a_sum_that_narrows_and_a_slice_past_the_end_are_warned_of(ttnn, put, session):
    narrow, wide = put(torch.ones(1, 2)), put(torch.full((1, 2), 2.0**-10), dtype=ttnn.float32)
    column = put(torch.ones(1, 1, 32, 32))[:, :, :, :1]
    assert ttnn.to_torch(ttnn.add(wide, narrow))[0, 0] == 1 + 2.0**-10 and session.recording.findings == []
    assert ttnn.to_torch(ttnn.add(narrow, wide))[0, 0] == 1
    assert column[:, :, :, :3].shape[-1] == 3
    assert [(one.kind, one.is_error) for one in session.recording.findings] == [
        ("precision-loss", False),
        ("padding-leak", False),
    ]
