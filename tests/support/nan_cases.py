"""Calls that compare values, with ttnn 0.81.1's answers for NaN, -NaN, inf and -inf. Both hosts are held to them."""

from math import inf, nan

import torch

ANSWERS = {
    "ttnn.minimum(x, 1.0)": [1, -nan, 1, -inf],
    "ttnn.maximum(x, ttnn.ones_like(x))": [nan, 1, inf, 1],
    "ttnn.clamp(x, -1.0, 1.0)": [1, -1, 1, -1],
    "ttnn.gt(ttnn.clamp(x, max=1.0), -inf)": [1, 1, 1, 1],
    "ttnn.relu(x)": [nan, 0, inf, 0],
    "ttnn.relu6(x)": [6, 0, 6, 0],
    "ttnn.hardsigmoid(x)": [1, 0, 1, 0],
    "ttnn.threshold(x, 1.0, 5.0)": [nan, 5, inf, 5],
    "ttnn.sign(x)": [1, -1, 1, -1],
    "ttnn.max(x, 0, True)": [nan, 1, inf, 1],
    "ttnn.min(x, 0, True)": [1, -nan, 1, -inf],
    "ttnn.relu(ttnn.sqrt(ttnn.clamp(x, -1.0, 1.0)))": [1, nan, 1, nan],
}


def assert_answer(ttnn, device, call, dtype):
    """The packer turns a bfloat16 NaN into the inf of its sign."""
    values, wanted = torch.ones(32, 32), torch.tensor(ANSWERS[call], dtype=torch.float32)
    values[0, :4] = torch.tensor([nan, -nan, inf, -inf])
    if dtype is torch.bfloat16:
        values = (values.view(torch.int32) >> 16).short().view(dtype)
        wanted = wanted.nan_to_num(inf, inf, -inf).copysign(wanted)
    x = ttnn.from_torch(values, layout=ttnn.TILE_LAYOUT, device=device)
    got = ttnn.to_torch(eval(call, {"ttnn": ttnn, "x": x, "inf": inf}))[0, :4].float()
    torch.testing.assert_close(got, wanted, rtol=0, atol=0, equal_nan=True)
    assert got.signbit().tolist() == wanted.signbit().tolist()
