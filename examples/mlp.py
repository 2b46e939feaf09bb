"""Four MLP blocks beside their torch reference, with a slip in the third: `tilescope compare mlp.py`."""

import torch
import ttnn
from torch import nn

torch.manual_seed(0)
blocks = [nn.Sequential(nn.LayerNorm(64), nn.Linear(64, 256), nn.GELU(), nn.Linear(256, 64)) for _ in range(4)]
expected = values = torch.randn(32, 64)
for block in blocks:
    expected = expected + block(expected)


def put(tensor):
    return ttnn.from_torch(tensor.detach(), dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device)


device = ttnn.open_device(device_id=0)
x = put(values)
for layer, (_, up, _, down) in enumerate(blocks):
    hidden = ttnn.linear(ttnn.layer_norm(x, epsilon=1e-5), put(up.weight.T), bias=put(up.bias[None]))
    hidden = ttnn.relu(hidden) if layer == 2 else ttnn.gelu(hidden)
    x = x + ttnn.linear(hidden, put(down.weight.T), bias=put(down.bias[None]))
print("largest difference:", (ttnn.to_torch(x) - expected).abs().max().item())
