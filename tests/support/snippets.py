"""Random calls of ttnn's ops, as text for the namespace of tests/conformance/check.py. `x` is the first operand."""

import math
import random

FLOATS = ["bfloat16", "bfloat16", "float32", "bfloat8_b"]
SIZES = [1, 7, 32, 32, 40, 64, 96]


class Draw(random.Random):
    def shape(self, least=2, most=4):
        return [self.randint(1, 3) for _ in range(self.randint(least, most) - 2)] + self.choices(SIZES, k=2)

    def dim(self, shape):
        return self.randrange(-len(shape), len(shape))

    def tensor(self, shape, dtypes=FLOATS, rows=0.25, shards=0.0):
        """`rows` and `shards` are the chances that it is row-major and that it is sharded."""
        dtype = self.choice(dtypes)
        layout = "RM" if self.random() < rows and dtype != "bfloat8_b" else "TILE"
        memory = self.choice(["DRAM", "DRAM", "L1"])
        if layout == "TILE" and self.random() < shards:
            down, across = math.prod(shape[:-2]) * -(-shape[-2] // 32), -(-shape[-1] // 32)
            kind = self.choice(["HEIGHT", "WIDTH"])
            cores = min(2, down if kind == "HEIGHT" else across)
            tiles = [-(-down // cores), across] if kind == "HEIGHT" else [down, -(-across // cores)]
            memory = f"sharded({kind!r}, {cores}, 1, {[32 * count for count in tiles]})"
        seed = self.randrange(100)
        values = f"randint({shape}, {seed}, 0, 30)" if "int" in dtype else f"rand({shape}, {seed})"
        return f"put({values}, ttnn.{dtype}, {layout}, {memory})"

    def compute_config(self):
        fidelity, wide = self.choice(["LoFi", "HiFi2", "HiFi4"]), self.random() < 0.5
        fields = f"math_fidelity=ttnn.MathFidelity.{fidelity}, fp32_dest_acc_en={wide}, math_approx_mode=False"
        return self.choice(["None", f"ttnn.WormholeComputeKernelConfig({fields}, packer_l1_acc={self.random() < 0.5})"])


def elementwise(draw):
    shape, dtypes = draw.shape(), [*FLOATS, *FLOATS, "int32"]
    other = draw.tensor([size if draw.random() < 0.8 else 1 for size in shape], dtypes)
    call = draw.choice(["add", "subtract", "multiply", "gt", "maximum"]) + f"(x, {draw.choice([other, other, 2])})"
    return draw.tensor(shape, dtypes, shards=0.2), draw.choice([call, call, call, "relu(x)", "neg(x)"])


def movement(draw):
    shape = draw.shape()
    rank = len(shape)
    calls = [
        f"pad(x, {[(0, 0)] * (rank - 2) + [(0, draw.choice([0, 2, 32])) for _ in range(2)]}, 1.0)",
        f"concat([x] * {draw.randint(1, 2)}, {draw.dim(shape)})",
        f"repeat(x, {draw.choices([1, 1, 2], k=rank)})",
        f"permute(x, {draw.sample(range(rank), rank)})",
        f"transpose(x, {draw.dim(shape)}, {draw.dim(shape)})",
        f"reshape(x, {draw.choice([[-1, shape[-1]], [shape[-1], -1], [1, *shape]])})",
        f"slice(x, {[0] * rank}, {[draw.randint(1, size) for size in shape]})",
        f"stack([x, x], {draw.randint(0, rank)})",
        f"tril(x, diagonal={draw.randint(-3, 3)})",
        f"to_layout(x, {draw.choice(['RM', 'TILE'])})",
    ]
    return draw.tensor(shape, [*FLOATS, "int32"]), draw.choice(calls)


def reduction(draw):
    shape = draw.shape()
    name, dim = draw.choice(["sum", "mean", "max", "min", "var"]), draw.dim(shape)
    call = f"{name}(x, {dim}, keepdim={draw.random() < 0.5}, compute_kernel_config={draw.compute_config()})"
    return draw.tensor(shape), draw.choice([call, call, call, f"cumsum(x, {dim})", "argmax(x, -1)"])


def normalisation(draw):
    shape, config = draw.shape(), f"compute_kernel_config={draw.compute_config()}"
    weight = draw.choice(["None", draw.tensor([1, shape[-1]], rows=0)])
    calls = [f"softmax(x, {draw.dim(shape)}, {config})"]
    calls += [f"{name}(x, weight={weight}, {config})" for name in ("layer_norm", "rms_norm")]
    return draw.tensor(shape, rows=0.1), draw.choice(calls)


def matmul(draw):
    shape, columns = draw.shape(), draw.choice(SIZES)
    options = [f"compute_kernel_config={draw.compute_config()}"]
    options += draw.choice([[], [], [f"core_grid=ttnn.CoreGrid(x={draw.randint(1, 4)}, y=2)"]])
    options += draw.choice([[], [f"bias={draw.tensor([1, columns], rows=0)}"]])
    other = draw.tensor(draw.choice([[], shape[:-2]]) + [shape[-1], columns], rows=0.05)
    return draw.tensor(shape, rows=0.05), f"linear(x, {other}, {', '.join(options)})"


def matmul_with_a_program_config(draw):
    rows, depth, columns = (32 * draw.choice([2, 4, 6]) for _ in range(3))
    fields = {
        "compute_with_storage_grid_size": (2, 2),
        "in0_block_w": draw.choice([1, 2, 2, 3]),
        "out_subblock_h": draw.choice([1, 1, 2]),
        "out_subblock_w": draw.choice([1, 1, 2]),
        "per_core_M": rows // draw.choice([64, 64, 32]),
        "per_core_N": draw.choice([columns // 64] * 3 + [1]),
        "transpose_mcast": False,
    }
    config = f"program_config=ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(**{fields})"
    memory = draw.choice(["None", "ttnn.L1_BLOCK_SHARDED_MEMORY_CONFIG"])
    other = draw.tensor([depth, columns], rows=0)
    call = f"matmul(x, {other}, {config}, memory_config={memory}, compute_kernel_config={draw.compute_config()})"
    return draw.tensor([rows, depth], rows=0), call


FAMILIES = [elementwise, movement, reduction, normalisation, matmul, matmul_with_a_program_config]


def snippets(family, count, seed):
    draw = Draw(seed)
    return ["x = {}\nout = ttnn.{}".format(*family(draw)) for _ in range(count)]
