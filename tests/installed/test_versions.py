"""An older ttnn, which `make test-real` puts in a folder of its own."""

import os
from pathlib import Path

import pytest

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
        """,
        env={"PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[2]), OLDER])},
    )
    assert (ran.status, ran.out, ran.err, ran.report["ttnn"]) == (0, "True\n", "", "0.68.0")
