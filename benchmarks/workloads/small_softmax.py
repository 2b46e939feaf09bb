"""A first script, whose time is all start-up."""

import torch
import ttnn

device = ttnn.open_device(device_id=0)
values = torch.randn(64, 96)
result = ttnn.softmax(ttnn.from_torch(values, dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device), dim=-1)
assert torch.allclose(ttnn.to_torch(result).float(), values.softmax(-1), atol=0.02)
ttnn.close_device(device)
