import textwrap

import pytest

from workbench import sources
from workbench.sources import Request

PREAMBLE = """import torch, ttnn, torch.nn.functional as F
torch.manual_seed(0); device = ttnn.open_device(device_id=0)
put = lambda t, dtype=ttnn.bfloat16: ttnn.from_torch(t, dtype=dtype, layout=ttnn.TILE_LAYOUT, device=device)
a, w = torch.randn(32, 64), torch.randn(3, 64, 64) / 8
"""


@pytest.fixture
def write(tmp_path):
    def write(text, name="model.py"):
        (tmp_path / name).write_text(PREAMBLE + textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def compared(write):
    def run(text, *arguments, compare=True):
        request = Request(str(write(text)), arguments=arguments, compare=compare)
        recording = sources.load(request, echo=lambda: False)
        assert recording.failure is None or "AssertionError" in recording.failure, recording.failure
        return recording

    return run


@pytest.fixture
def blamed():
    """The op that a recording blames, by its name and the comment on its line."""

    def of(recording):
        if recording.comparison.first is None:
            return None
        op = recording.ops[recording.comparison.first]
        return f"{op.name} {recording.source_line(*op.line).partition('# ')[2]}".strip()

    return of
