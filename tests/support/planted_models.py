"""Small models beside their torch references: `tilescope compare planted_models.py -- MODEL BUG`.

A bug is planted in layer 1. The comment on a line lists the bugs that should be blamed on it.
"""

import sys

import torch
import torch.nn.functional as F
import ttnn
from torch import nn

MODEL, BUG = sys.argv[1:]
LAYERS, SEQUENCE, WIDTH, HEADS = 3, 32, 64, 2
torch.manual_seed(0)
device = ttnn.open_device(device_id=0, l1_small_size=32768)


def put(tensor, dtype=ttnn.bfloat16):
    return ttnn.from_torch(tensor.detach(), dtype=dtype, layout=ttnn.TILE_LAYOUT, device=device)


def has(bug, layer):
    return layer == 1 and bug == BUG


def mlp():
    """The reference runs first, on modules, with autograd on."""
    layers = [nn.Sequential(nn.Linear(WIDTH, 96), nn.GELU(), nn.Linear(96, WIDTH)) for _ in range(LAYERS)]
    expected = values = torch.randn(SEQUENCE, WIDTH)
    for modules in layers:
        expected = expected + modules(expected)
    x = first = put(values)
    for layer, (up, _, down) in enumerate(layers):
        weight = (layers[0][0] if has("weight", layer) else up).weight.T
        bias = None if has("bias", layer) else put(up.bias[None])
        weight = put(weight, ttnn.bfloat8_b if BUG == "narrow" else ttnn.bfloat16)
        hidden = ttnn.linear(x, weight, bias=bias)  # weight bias
        hidden = ttnn.typecast(hidden, ttnn.bfloat4_b) if has("cast", layer) else hidden  # cast
        activation = ttnn.relu if has("relu", layer) else ttnn.silu if has("silu", layer) else ttnn.gelu
        hidden = hidden if has("linear", layer) else activation(hidden)  # relu silu
        if BUG == "detour":
            hidden = put(ttnn.to_torch(hidden).float() * 1.0)
        product = ttnn.matmul(hidden, put(down.weight.T), dtype=ttnn.bfloat16)  # linear
        branch = ttnn.add(product, put(down.bias[None]))
        x = ttnn.add(first if has("residual", layer) else x, branch)  # residual
    return ttnn.to_torch(x), expected


def encoder():
    """The reference is torch's own layer, run afterwards in inference mode. The model fuses nothing."""
    options = {"dropout": 0.0, "activation": "gelu", "batch_first": True}
    layers = [nn.TransformerEncoderLayer(WIDTH, HEADS, 128, **options).eval() for _ in range(LAYERS)]
    values = torch.randn(2, SEQUENCE, WIDTH)
    x = put(values)

    def heads(tensor):
        return ttnn.permute(ttnn.reshape(tensor, (2, SEQUENCE, HEADS, -1)), (0, 2, 1, 3))

    for layer, modules in enumerate(layers):
        weights = [put(part.T) for part in modules.self_attn.in_proj_weight.chunk(3)]
        q, k = heads(x @ weights[0]), heads(x @ weights[1])
        v = heads(ttnn.matmul(x, ttnn.transpose(weights[2], 0, 1) if has("weight", layer) else weights[2]))  # weight
        scores = ttnn.matmul(q, ttnn.transpose(q if has("keys", layer) else k, -2, -1))  # keys
        scores = scores * (1 / 8 if has("scale", layer) else (WIDTH // HEADS) ** -0.5)  # scale
        mixed = ttnn.softmax(scores, dim=-2 if has("axis", layer) else -1) @ v  # axis
        mixed = ttnn.reshape(mixed if has("heads", layer) else ttnn.permute(mixed, (0, 2, 1, 3)), values.shape)
        mixed = ttnn.linear(mixed, put(modules.self_attn.out_proj.weight.T))  # heads
        middle = ttnn.layer_norm(x + mixed, epsilon=1e-5)
        hidden = ttnn.linear(middle, put(modules.linear1.weight.T), bias=put(modules.linear1.bias[None]))
        hidden = ttnn.relu(hidden) if has("relu", layer) else ttnn.gelu(hidden)  # relu
        hidden = ttnn.linear(hidden, put(modules.linear2.weight.T), bias=put(modules.linear2.bias[None]))
        x = ttnn.add(x if has("residual", layer) else middle, hidden)  # residual
        x = ttnn.layer_norm(x, epsilon=1e-5)
    got = ttnn.to_torch(x)
    with torch.inference_mode():
        return got, nn.Sequential(*layers)(values)


def decoder():
    """The model fuses what the reference does not, and its branches are small beside the residual."""
    shapes = dict.fromkeys("qkvo", (WIDTH, WIDTH)) | {"gate": (WIDTH, 128), "up": (WIDTH, 128), "down": (128, WIDTH)}
    layers = [{name: torch.randn(shape) * 0.04 for name, shape in shapes.items()} for _ in range(LAYERS)]
    expected = values = torch.randn(1, SEQUENCE, WIDTH)
    for w in layers:
        normed = F.rms_norm(expected, (WIDTH,), eps=1e-5)
        q, k, v = ((normed @ w[name]).view(1, SEQUENCE, HEADS, -1).transpose(1, 2) for name in "qkv")
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        expected = expected + mixed.transpose(1, 2).flatten(2) @ w["o"]
        normed = F.rms_norm(expected, (WIDTH,), eps=1e-5)
        expected += (F.silu(normed @ w["gate"]) * (normed @ w["up"])) @ w["down"]
    x = put(values)
    for layer, w in enumerate(layers):
        fused = torch.cat([w["q"], w["k"], (layers[2] if has("weight", layer) else w)["v"]], 1)
        qkv = ttnn.linear(ttnn.rms_norm(x, epsilon=1e-5), put(fused))  # weight
        q, k, v = ttnn.transformer.split_query_key_value_and_split_heads(qkv, num_heads=HEADS, transpose_key=False)
        mixed = ttnn.transformer.scaled_dot_product_attention(q, k, v, is_causal=not has("mask", layer))  # mask
        x = x + ttnn.linear(ttnn.transformer.concatenate_heads(mixed), put(w["o"]))
        normed = (ttnn.layer_norm if has("norm", layer) else ttnn.rms_norm)(x, epsilon=1e-5)  # norm
        gate = ttnn.linear(normed, put(w["gate"]))
        gate = ttnn.gelu(gate) if has("gelu", layer) else ttnn.silu(gate)  # gelu
        down = (layers[0] if has("down", layer) else w)["down"]
        x = x + ttnn.linear(gate * ttnn.linear(normed, put(w["up"])), put(down))  # down
    return ttnn.to_torch(x), expected


@torch.no_grad()
def convnet():
    """Channels come last in the model, and batch norm is folded into its weights."""
    side, channels = 8, 32
    layers = [(nn.Conv2d(channels, channels, 3, padding=1), nn.BatchNorm2d(channels).eval()) for _ in range(LAYERS)]
    expected = values = torch.randn(2, channels, side, side)
    for conv, norm in layers:
        norm.running_mean.normal_(0, 0.3), norm.running_var.uniform_(0.2, 1), norm.bias.normal_(0, 0.3)
        expected = norm(conv(expected)).add_(expected).relu_()
    x = first = put(values.permute(0, 2, 3, 1).reshape(1, 1, -1, channels))
    sizes = {"in_channels": channels, "out_channels": channels, "input_height": side, "input_width": side}
    sizes |= {"batch_size": 2, "kernel_size": (3, 3), "padding": (1, 1), "device": device}
    for layer, (conv, norm) in enumerate(layers):
        scale = (norm.running_var + norm.eps).rsqrt()
        weight, bias = conv.weight * scale[:, None, None, None], (conv.bias - norm.running_mean) * scale + norm.bias
        weight = ttnn.from_torch(weight.mT.contiguous() if has("weight", layer) else weight, ttnn.bfloat16)
        bias = ttnn.from_torch(bias.reshape(1, 1, 1, -1), ttnn.bfloat16)
        y = ttnn.conv2d(input_tensor=x, weight_tensor=weight, bias_tensor=bias, **sizes)  # weight
        y = ttnn.to_memory_config(y, ttnn.DRAM_MEMORY_CONFIG)
        y = ttnn.add(y, first if has("residual", layer) else x)  # residual
        x = ttnn.gelu(y) if has("gelu", layer) else ttnn.relu(y)  # gelu
    return ttnn.to_torch(x).reshape(2, side, side, channels).permute(0, 3, 1, 2), expected


got, expected = globals()[MODEL]()
print("correlation", torch.corrcoef(torch.stack([got.float().flatten(), expected.detach().flatten()]))[0, 1].item())
