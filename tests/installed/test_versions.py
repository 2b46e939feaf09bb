"""An older ttnn, which `make test-real` puts in a folder of its own."""

import os
from pathlib import Path

import pytest
from reports import has_no_findings

OLDER = os.environ.get("TILESCOPE_TEST_OLDER_TTNN")


@pytest.mark.skipif(not OLDER, reason="TILESCOPE_TEST_OLDER_TTNN does not name a folder that holds ttnn 0.68.0")
def test_ttnn_0_68(run):
    ran = run(
        """
        x = torch.rand(40, 64).bfloat16()
        a = ttnn.from_torch(x, layout=ttnn.TILE_LAYOUT, device=device)
        print(torch.allclose(ttnn.to_torch(ttnn.exp(a) + a), x.exp() + x, rtol=0.03))
        # This version's sums over rows set a debugging bit that changes how DST is addressed.
        ttnn.layer_norm(a)
        # Its integer division calls the vendor's compiler directly.
        whole = torch.arange(1, 1025, dtype=torch.int32).view(32, 32)
        b, c = (ttnn.from_torch(one, layout=ttnn.TILE_LAYOUT, device=device) for one in (-whole**2, whole % 7 + 2))
        assert torch.equal(ttnn.to_torch(ttnn.remainder(b, c)), -whole**2 % (whole % 7 + 2))
        """,
        env={"PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[2]), OLDER])},
    )
    assert (ran.status, ran.out, ran.report["ttnn"]) == (0, "True\n", "0.68.0") and has_no_findings(ran.err)
