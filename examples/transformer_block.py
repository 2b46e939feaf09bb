"""One encoder block of a vision transformer, against torch. Run: tilescope run transformer_block.py"""

import torch
import torch.nn.functional as F
import ttnn

SEQUENCE, WIDTH, HEADS = 197, 768, 12
HEAD = WIDTH // HEADS


def block_in_ttnn(x, p):
    normed = ttnn.layer_norm(x, epsilon=1e-5, weight=p["norm1"], bias=p["shift1"])
    qkv = ttnn.linear(normed, p["qkv"], bias=p["qkv_bias"])
    q, k, v = (
        ttnn.permute(ttnn.reshape(part, (1, SEQUENCE, HEADS, HEAD)), (0, 2, 1, 3))
        for part in ttnn.split(qkv, WIDTH, dim=2)
    )
    weights = ttnn.softmax(ttnn.matmul(q, ttnn.transpose(k, -2, -1)) * HEAD**-0.5, dim=-1)
    heads = ttnn.reshape(ttnn.permute(ttnn.matmul(weights, v), (0, 2, 1, 3)), (1, SEQUENCE, WIDTH))
    x = x + ttnn.linear(heads, p["out"], bias=p["out_bias"])
    normed = ttnn.layer_norm(x, epsilon=1e-5, weight=p["norm2"], bias=p["shift2"])
    hidden = ttnn.gelu(ttnn.linear(normed, p["up"], bias=p["up_bias"]))
    return x + ttnn.linear(hidden, p["down"], bias=p["down_bias"])


def block_in_torch(x, p):
    qkv = F.layer_norm(x, (WIDTH,), p["norm1"], p["shift1"]) @ p["qkv"] + p["qkv_bias"]
    q, k, v = (part.reshape(1, SEQUENCE, HEADS, HEAD).transpose(1, 2) for part in qkv.split(WIDTH, dim=2))
    heads = F.scaled_dot_product_attention(q, k, v).transpose(1, 2).reshape(1, SEQUENCE, WIDTH)
    x = x + heads @ p["out"] + p["out_bias"]
    hidden = F.gelu(F.layer_norm(x, (WIDTH,), p["norm2"], p["shift2"]) @ p["up"] + p["up_bias"])
    return x + hidden @ p["down"] + p["down_bias"]


def random_parameters():
    sizes = {"qkv": (WIDTH, 3 * WIDTH), "out": (WIDTH, WIDTH), "up": (WIDTH, 4 * WIDTH), "down": (4 * WIDTH, WIDTH)}
    parameters = {name: torch.randn(size) / size[0] ** 0.5 for name, size in sizes.items()}
    parameters |= {f"{name}_bias": torch.randn(size[1]) / 10 for name, size in sizes.items()}
    parameters |= {f"norm{n}": 1 + torch.randn(WIDTH) / 10 for n in (1, 2)}
    return parameters | {f"shift{n}": torch.randn(WIDTH) / 10 for n in (1, 2)}


if __name__ == "__main__":
    torch.manual_seed(0)
    tokens, parameters = torch.randn(1, SEQUENCE, WIDTH), random_parameters()
    with ttnn.manage_device(device_id=0) as device:

        def put(values):
            return ttnn.from_torch(values, dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device)

        result = ttnn.to_torch(block_in_ttnn(put(tokens), {name: put(p) for name, p in parameters.items()}))
    expected = block_in_torch(tokens, parameters)
    error = ((result - expected).abs().max() / expected.abs().max()).item()
    print(f"largest error: {error:.2%} of the largest value")
    assert error < 0.02
