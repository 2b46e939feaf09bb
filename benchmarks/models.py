"""Seconds and memory for two models on the installed ttnn, and how well each agrees with torch.

    tilescope run --ttnn installed benchmarks/models.py -- block
    tilescope run --ttnn installed benchmarks/models.py -- resnet WEIGHTS

`block` is a transformer block of 197 × 768. `resnet` is a ResNet-18 at batch 1, and WEIGHTS is the file
model.safetensors of timm/resnet18.a1_in1k, which needs the package safetensors. A second run leaves out the time to
compile kernels.
"""

import resource
import sys
import time

import torch
import torch.nn.functional as F
import ttnn

torch.manual_seed(0)
device = ttnn.open_device(device_id=0, l1_small_size=32768)


def put(values, layout=ttnn.TILE_LAYOUT):
    return ttnn.from_torch(values, dtype=ttnn.bfloat16, layout=layout, device=device)


def block():
    x = torch.randn(1, 197, 768)
    sizes = ((768, 2304), (768, 768), (768, 3072), (3072, 768))
    qkv, mix, up, down = (torch.randn(size) / size[0] ** 0.5 for size in sizes)
    q, k, v = (F.layer_norm(x, [768]) @ qkv).view(1, 197, 3, 12, 64).permute(2, 0, 3, 1, 4)
    wanted = x + F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2) @ mix
    wanted = wanted + F.gelu(F.layer_norm(wanted, [768]) @ up) @ down

    x = put(x)
    fused = ttnn.linear(ttnn.layer_norm(x, epsilon=1e-5), put(qkv))
    q, k, v = ttnn.transformer.split_query_key_value_and_split_heads(fused, num_heads=12)
    attended = ttnn.matmul(ttnn.softmax(ttnn.multiply(ttnn.matmul(q, k), 0.125), dim=-1), v)
    x = ttnn.add(x, ttnn.linear(ttnn.transformer.concatenate_heads(attended), put(mix)))
    hidden = ttnn.gelu(ttnn.linear(ttnn.layer_norm(x, epsilon=1e-5), put(up)))
    return ttnn.to_torch(ttnn.add(x, ttnn.linear(hidden, put(down)))), wanted


def resnet(file):
    from safetensors.torch import load_file

    weights = load_file(file)

    def convolve(name, norm, x, wanted, stride=1):
        """On both sides, with the batch norm folded in."""
        kernel = weights[f"{name}.weight"]
        scale = weights[f"{norm}.weight"] / (weights[f"{norm}.running_var"] + 1e-5).sqrt()
        kernel, bias = (
            kernel * scale.view(-1, 1, 1, 1),
            weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale,
        )
        size, side = kernel.shape[-1], wanted.shape[-1]
        x = ttnn.conv2d(
            input_tensor=x,
            weight_tensor=ttnn.from_torch(kernel, ttnn.bfloat16),
            bias_tensor=ttnn.from_torch(bias.view(1, 1, 1, -1), ttnn.bfloat16),
            device=device,
            in_channels=kernel.shape[1],
            out_channels=kernel.shape[0],
            batch_size=1,
            input_height=side,
            input_width=side,
            kernel_size=(size, size),
            stride=(stride, stride),
            padding=(size // 2, size // 2),
        )
        return ttnn.to_memory_config(x, ttnn.DRAM_MEMORY_CONFIG), F.conv2d(wanted, kernel, bias, stride, size // 2)

    wanted = torch.randn(1, 3, 224, 224)
    x, wanted = convolve("conv1", "bn1", put(wanted.permute(0, 2, 3, 1), ttnn.ROW_MAJOR_LAYOUT), wanted, 2)
    x = ttnn.max_pool2d(ttnn.relu(x), 1, 112, 112, 64, [3, 3], [2, 2], [1, 1], [1, 1])
    x = ttnn.to_layout(ttnn.to_memory_config(x, ttnn.DRAM_MEMORY_CONFIG), ttnn.TILE_LAYOUT)
    wanted = F.max_pool2d(wanted.relu(), 3, 2, 1)
    for stage, layer in ((stage, layer) for stage in range(4) for layer in range(2)):
        name, stride = f"layer{stage + 1}.{layer}", 2 if stage and not layer else 1
        skip, wanted_skip = (
            convolve(f"{name}.downsample.0", f"{name}.downsample.1", x, wanted, stride) if stride == 2 else (x, wanted)
        )
        x, wanted = convolve(f"{name}.conv1", f"{name}.bn1", x, wanted, stride)
        x, wanted = convolve(f"{name}.conv2", f"{name}.bn2", ttnn.relu(x), wanted.relu())
        x, wanted = ttnn.relu(ttnn.add(x, skip)), (wanted + wanted_skip).relu()
    matrix, bias = weights["fc.weight"].T, weights["fc.bias"][None]
    logits = ttnn.linear(ttnn.mean(x, dim=2, keepdim=True), put(matrix), bias=put(bias))
    return ttnn.to_torch(logits), wanted.mean((2, 3)) @ matrix + bias


start = time.process_time()
got, wanted = {"block": block, "resnet": resnet}[sys.argv[1]](*sys.argv[2:])
correlation = torch.corrcoef(torch.stack([got.float().flatten(), wanted.flatten()]))[0, 1]
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
print(f"{time.process_time() - start:.1f} CPU s, {peak:.1f} GiB at most, correlation {correlation:.4f}")
