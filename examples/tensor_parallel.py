"""A Llama-style layer, tensor-parallel over a line of chips. It needs the real ttnn.

Run: tilescope compare tensor_parallel.py -- 8
"""

import sys

import torch
import torch.nn.functional as F
import ttnn

torch.manual_seed(0)
CHIPS = int(sys.argv[1]) if len(sys.argv) > 1 else 2
SEQUENCE, WIDTH, HEADS, HEAD, HIDDEN = 32, 256, 8, 32, 512
shapes = dict.fromkeys("qkvo", (WIDTH, WIDTH)) | {
    "gate": (WIDTH, HIDDEN),
    "up": (WIDTH, HIDDEN),
    "down": (HIDDEN, WIDTH),
}
weights = {name: torch.randn(1, 1, *shape) / shape[0] ** 0.5 for name, shape in shapes.items()}
gain, tokens = 1 + torch.randn(WIDTH) / 10, torch.randn(1, 1, SEQUENCE, WIDTH)

normed = F.rms_norm(tokens, (WIDTH,), gain, 1e-5)
heads = [(normed @ weights[name]).reshape(1, SEQUENCE, HEADS, HEAD).transpose(1, 2) for name in "qkv"]
attended = F.scaled_dot_product_attention(*heads, is_causal=True).transpose(1, 2).reshape(tokens.shape)
residual = tokens + attended @ weights["o"]
normed = F.rms_norm(residual, (WIDTH,), gain, 1e-5)
expected = residual + (F.silu(normed @ weights["gate"]) * (normed @ weights["up"])) @ weights["down"]

ttnn.set_fabric_config(ttnn.FabricConfig.FABRIC_1D)
mesh = ttnn.open_mesh_device(ttnn.MeshShape(1, CHIPS))
chunks = ttnn.SDPAProgramConfig(compute_with_storage_grid_size=(2, 2), q_chunk_size=32, k_chunk_size=32)


def put(tensor, dim=None):
    mapper = ttnn.ReplicateTensorToMesh(mesh) if dim is None else ttnn.ShardTensorToMesh(mesh, dim)
    return ttnn.to_device(ttnn.from_torch(tensor, ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, mesh_mapper=mapper), mesh)


# Each chip gets its own heads' columns of all three projections, side by side.
by_chip = zip(*(weights[name].chunk(CHIPS, 3) for name in "qkv"), strict=True)
w_qkv = put(torch.cat([piece for pieces in by_chip for piece in pieces], 3), dim=3)
w_out = put(weights["o"], dim=2)
w_gate = put(weights["gate"], dim=3)
w_up = put(weights["up"], dim=3)
w_down = put(weights["down"], dim=2)
gamma = put(gain.reshape(1, 1, 1, WIDTH))

x = put(tokens)
qkv = ttnn.linear(ttnn.rms_norm(x, epsilon=1e-5, weight=gamma), w_qkv)
own = HEADS // CHIPS
q, k, v = ttnn.experimental.nlp_create_qkv_heads(qkv, num_heads=own, num_kv_heads=own, transpose_k_heads=False)
mixed = ttnn.transformer.scaled_dot_product_attention(q, k, v, is_causal=True, program_config=chunks)
out = ttnn.linear(ttnn.experimental.nlp_concat_heads(mixed), w_out)
out = ttnn.all_reduce(out)
x = ttnn.add(x, out)
n = ttnn.rms_norm(x, epsilon=1e-5, weight=gamma)
gated = ttnn.mul(ttnn.silu(ttnn.linear(n, w_gate)), ttnn.linear(n, w_up))
down = ttnn.linear(gated, w_down)
down = ttnn.reduce_scatter(down, dim=3)
down = ttnn.all_gather(down, dim=3)
x = ttnn.add(x, down)

for result in ttnn.to_torch(x, mesh_composer=ttnn.ConcatMeshToTensor(mesh, dim=0)):
    assert torch.corrcoef(torch.stack([result.float().flatten(), expected.flatten()]))[0, 1] > 0.999
ttnn.close_mesh_device(mesh)
