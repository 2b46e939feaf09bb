"""A small language model, ported as people do: `tilescope compare planted_port.py -- BUG [HABIT…]`.

It always fuses Q, K and V, keeps a KV cache and decodes token by token. A habit is harmless: `reordered` permutes the
channels of Q and K, and `padded` pads the prompt and the vocabulary past the next tile.
The comment on a line lists the bugs that should be blamed on it.
"""

import sys

import torch
import torch.nn.functional as F
import ttnn

BUG, *HABITS = sys.argv[1:]
PROMPT, STEPS, WIDTH, HEADS, SIZE, WORDS, ROOM = 20 if "padded" in HABITS else 32, 2, 128, 2, 64, 200, 128
ROWS, COLUMNS = (64, 256) if "padded" in HABITS else (PROMPT, WORDS)
torch.manual_seed(0)
tokens = torch.randn(1, 1, PROMPT + STEPS, WIDTH)
weights = {name: torch.randn(WIDTH, WIDTH) * 1.5 / WIDTH**0.5 for name in "qkvo"}
weights["k"] = weights["q"] / 8 + weights["k"] / 2  # A token attends to itself, so its place in the cache matters.
head = torch.randn(WIDTH, WORDS) / WIDTH**0.5


def angles(theta):
    return torch.outer(torch.arange(ROOM), theta ** -(torch.arange(0, SIZE, 2) / SIZE)).repeat(1, 2)[None, None]


def reference():
    keys, values, turns, logits = [], [], angles(1e4), []
    for start, end in [(0, PROMPT), *((at, at + 1) for at in range(PROMPT, PROMPT + STEPS))]:
        x, at = tokens[:, :, start:end], turns[:, :, start:end]
        q, k, v = ((x @ weights[name]).view(1, -1, HEADS, SIZE).transpose(1, 2) for name in "qkv")
        q, k = (t * at.cos() + torch.cat([-t[..., SIZE // 2 :], t[..., : SIZE // 2]], -1) * at.sin() for t in (q, k))
        keys.append(k), values.append(v)
        mixed = F.scaled_dot_product_attention(q, torch.cat(keys, 2), torch.cat(values, 2), is_causal=not start)
        logits.append((x + mixed.transpose(1, 2).reshape(x.shape) @ weights["o"]) @ head)
    return logits


expected = reference()
device = ttnn.open_device(device_id=0)


def put(tensor):
    return ttnn.from_torch(tensor, dtype=ttnn.bfloat16, layout=ttnn.TILE_LAYOUT, device=device)


half = torch.randperm(SIZE // 2) if "reordered" in HABITS else torch.arange(SIZE // 2)
order = torch.cat([half, half + SIZE // 2])
reordered = [weights[name].view(WIDTH, HEADS, SIZE)[..., order].flatten(1) for name in "qk"]
fused, out = put(torch.cat([*reordered, weights["v"]], 1)), put(weights["o"])
words, turns = put(F.pad(head, (0, COLUMNS - WORDS))), angles(1e3 if BUG == "theta" else 1e4)[..., order]
cos, sin = put(turns.cos()), put(turns.sin())
keys, values = (put(torch.zeros(1, HEADS, ROOM, SIZE)) for _ in range(2))


def heads_of(x):
    qkv = ttnn.linear(x, fused)
    return ttnn.experimental.nlp_create_qkv_heads(qkv, num_heads=HEADS, transpose_k_heads=False)


def logits_of(x, mixed):
    x = x + ttnn.linear(ttnn.experimental.nlp_concat_heads(mixed), out)
    return ttnn.to_torch(ttnn.linear(x, words))


def prefill():
    x = put(torch.cat([tokens[:, :, :PROMPT], torch.randn(WIDTH).expand(1, 1, ROWS - PROMPT, WIDTH)], 2))
    q, k, v = heads_of(x)
    q, k = (ttnn.experimental.rotary_embedding(one, cos, sin) for one in (q, k))  # theta
    ttnn.fill_cache(keys, k, 0), ttnn.fill_cache(values, v, 0)
    mask = put(torch.full((1, 1, ROWS, ROWS), -1e9).triu(2 if BUG == "mask" else 1))
    mixed = ttnn.transformer.scaled_dot_product_attention(q, k, v, is_causal=False, attn_mask=mask)  # mask
    return logits_of(x, mixed)[:, :, :PROMPT]


def decode(at):
    x = put(tokens[:, :, at : at + 1])
    q, k, v = heads_of(x)
    turn, row, last = at - 2 * (BUG == "turn"), PROMPT if BUG == "stale" else at, at - (BUG == "position")
    q = ttnn.experimental.rotary_embedding(q, cos, sin, turn)[:, :, :1]  # turn
    k = ttnn.experimental.rotary_embedding(k, cos, sin, at)[:, :, :1]
    ttnn.update_cache(keys, k, row), ttnn.update_cache(values, v, row)  # stale
    q = ttnn.transpose(q, 1, 2)
    mixed = ttnn.transformer.scaled_dot_product_attention_decode(q, keys, values, cur_pos=[last])  # position stale
    return logits_of(x, ttnn.transpose(mixed, 1, 2))


for got, wanted in zip([prefill(), *map(decode, range(PROMPT, PROMPT + STEPS))], expected, strict=True):
    print(f"error {(got[..., :WORDS] - wanted).norm() / wanted.norm():.3f}")
