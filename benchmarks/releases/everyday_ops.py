"""Eight ops that most programs use. Each must agree with torch."""

import torch
import torch.nn.functional as F
import ttnn

torch.manual_seed(0)
device = ttnn.open_device(device_id=0)
x, y = torch.randn(2, 1, 1, 32, 64).bfloat16().float()


def put(values):
    return ttnn.from_torch(values, dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device)


def check(name, result, expected):
    assert (ttnn.to_torch(result).float() - expected).abs().max() < 0.05 * expected.abs().max(), name


check("add", put(x) + put(y), x + y)
check("exp", ttnn.exp(put(x)), x.exp())
check("gelu", ttnn.gelu(put(x)), F.gelu(x))
check("matmul", put(x) @ put(y.mT), x @ y.mT)
check("softmax", ttnn.softmax(put(x), -1), x.softmax(-1))
check("layer_norm", ttnn.layer_norm(put(x)), F.layer_norm(x, [64]))
check("sum", ttnn.sum(put(x), -1, keepdim=True), x.sum(-1, keepdim=True))
check("untilize", ttnn.to_layout(put(x), ttnn.ROW_MAJOR_LAYOUT), x)
ttnn.close_device(device)
