"""Pools are judged, although ttnn's golden functions for them cannot run."""

import pytest
import torch

from engine.hosts.installed.own_goldens import OWN
from engine.hosts.installed.pool_goldens import POOLS

CALLS = {
    "max_pool2d": ([3, 3], [2, 2], [1, 1, 1, 1], [1, 1], True),
    "avg_pool2d": ([3, 3], [2, 2], [1, 1], True, False),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_pool_agrees_with_its_golden_and_not_with_another(ttnn, put, session, monkeypatch, name):
    values = torch.randn(1, 1, 2 * 6 * 4, 32, generator=torch.Generator().manual_seed(0))
    images = put(values, layout=ttnn.ROW_MAJOR_LAYOUT)
    getattr(ttnn, name)(images, 2, 6, 4, 32, *CALLS[name])
    assert session.recording.ops[-1].golden is not None
    assert not any(finding.is_error for finding in session.recording.findings)
    monkeypatch.setitem(OWN, name, lambda images, *args: POOLS[name](images.flip(2), *args))
    getattr(ttnn, name)(images, 2, 6, 4, 32, *CALLS[name])
    assert session.recording.ops[-1].faulty
