import textwrap

import pytest

PREAMBLE = "import torch, ttnn; device = ttnn.open_device(device_id=0)\n"


@pytest.fixture
def script(tmp_path):
    """Writes a script whose own text starts on line 2."""

    def write(text, name="repro.py"):
        path = tmp_path / name
        path.write_text(PREAMBLE + textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    return write
