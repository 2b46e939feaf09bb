"""What ttnn demands of a matmul's program config."""

from engine.errors import require
from engine.hardware.addresses import ceil_div
from engine.hosts.builtin.ops.configs import require_grid
from engine.hosts.builtin.ops.matmul_configs import (
    MatmulProgramConfig,
    Multicast1D,
    Multicast2D,
    Multicasting,
    OnAGrid,
    Problem,
    Reuse,
    shard_tiles,
)
from engine.placement.config import (
    BLOCK_SHARDED,
    HEIGHT_SHARDED,
    INTERLEAVED,
    WIDTH_SHARDED,
    BufferType,
    MemoryConfig,
    TensorMemoryLayout,
)


class _Checks:
    def __init__(self, config: MatmulProgramConfig, problem: Problem) -> None:
        self.config, self.problem = config, problem
        self.blocks_down = ceil_div(problem.rows_under(config), config.per_core_M or 1)
        self.blocks_across = ceil_div(problem.n, config.per_core_N or 1)

    def that(self, condition: object, message: str) -> None:
        require(condition, f"{type(self.config).__name__}: {message}")

    def divides(self, part: str, whole: str, size: int | None = None) -> None:
        """Both are fields of the config, unless the whole's size is given."""
        divisor, size = getattr(self.config, part), getattr(self.config, whole) if size is None else size
        self.that(divisor, f"{part} is 0, which is not valid")
        self.that(size % divisor == 0, f"{whole} ({size}) must be divisible by {part} ({divisor})")

    def equals(self, field: str, what: str, size: int) -> None:
        self.that(
            getattr(self.config, field) == size, f"{field} ({getattr(self.config, field)}) must equal {what} ({size})"
        )

    def layout(self, who: str, memory: MemoryConfig, *allowed: TensorMemoryLayout, when: str = "") -> None:
        names = " or ".join(kind.name for kind in allowed)
        self.that(
            memory.memory_layout in allowed,
            f"{who} must be {names}{when}, got: TensorMemoryLayout::{memory.memory_layout.name}",
        )

    def sharded_a(self, row_wise: bool | None = True) -> None:
        a, out = self.problem.a.memory, self.problem.memory
        assert a.shard_spec is not None
        self.that(getattr(self.config, "fuse_batch", True), "fuse_batch must be enabled when input A is sharded")
        self.that(
            row_wise in (None, a.shard_spec.row_wise),
            f"input A shard orientation must be {'ROW' if row_wise else 'COL'}_MAJOR",
        )
        self.equals("per_core_M", "input A's shard height in tiles", shard_tiles(self.problem.a)[0])
        self.divides("in0_block_w", "input A's shard width in tiles", shard_tiles(self.problem.a)[1])
        self.that(
            out.interleaved or (a.memory_layout, a.buffer_type) == (out.memory_layout, out.buffer_type),
            f"input A and output memory layouts must match, got input: {a.memory_layout.name} vs output: "
            f"{out.memory_layout.name}",
        )

    def subblocks_fill_shards(self, config: OnAGrid) -> None:
        for kind in ("out_subblock", "out_block") if isinstance(config, Multicasting) else ("out_subblock",):
            height, width = getattr(config, f"{kind}_h"), getattr(config, f"{kind}_w")
            self.that(
                width == config.per_core_N or height == 1,
                f"{kind}_w ({width}) must equal per_core_N ({config.per_core_N}) or {kind}_h ({height}) must be 1",
            )

    def common(self) -> None:
        config, problem = self.config, self.problem
        for field in ("per_core_M", "per_core_N"):
            self.that(getattr(config, field), f"{field} is 0, which is not valid")
        self.divides("in0_block_w", "Kt", problem.k)
        if not isinstance(config, OnAGrid):
            return
        require_grid(type(config).__name__, config.compute_with_storage_grid_size, problem.chip)
        for side, per_core in (("h", "per_core_M"), ("w", "per_core_N")):
            block = f"out_block_{side}" if isinstance(config, Multicasting) else per_core
            self.divides(block, per_core)
            self.divides(f"out_subblock_{side}", block)
        self.that(
            config.out_subblock_h * config.out_subblock_w <= problem.compute.dst_capacity,
            f"out_subblock_w {config.out_subblock_w} times out_subblock_h {config.out_subblock_h} needs to be at most "
            f"{problem.compute.dst_capacity} to fit in hardware",
        )
        self.that(
            not getattr(config, "fuse_batch", False) or problem.batches[1] == 1,
            "Matmul with fused batch requires input tensors of shapes BCMK*11KN=BCMN or equivalent. Please change "
            "the second input tensor or adjust the program config.",
        )

    def multicast_1d(self, config: Multicast1D) -> None:
        problem, (x, y) = self.problem, config.compute_with_storage_grid_size
        kind = WIDTH_SHARDED if config.mcast_in0 else HEIGHT_SHARDED
        if problem.a.memory.is_sharded():
            when = " when mcast_in0 or gather_in0 is set" if config.mcast_in0 else ""
            self.layout("input A", problem.a.memory, kind, when=when)
            self.sharded_a()
        if problem.memory.is_sharded():
            self.layout(
                "output memory layout", problem.memory, kind, *([BLOCK_SHARDED] if problem.memory.shard_spec else [])
            )
            if config.mcast_in0:
                self.equals("per_core_M", "M", problem.rows_under(config))
            else:
                self.equals("per_core_N", "N", problem.n)
            self.subblocks_fill_shards(config)
        if config.mcast_in0 and problem.b.memory.is_sharded() and problem.b.memory.buffer_type is BufferType.L1:
            self.layout("input B in L1", problem.b.memory, WIDTH_SHARDED)
            self.equals("per_core_N", "input B's shard width in tiles", shard_tiles(problem.b)[1])
        elif not config.mcast_in0:
            self.layout("input B", problem.b.memory, INTERLEAVED)
        blocks = self.blocks_down * self.blocks_across
        self.that(blocks <= x * y, f"Number of blocks exceeds number of cores: {blocks} blocks > {x * y} cores")
        if config.mcast_in0:
            rows = problem.rows_under(config)
            self.that(self.blocks_down == 1, f"mcast_in0 requires M ({rows}) to fit within a single per_core_M block")
        else:
            self.that(
                self.blocks_across == 1, f"mcast_in1 requires N ({problem.n}) to fit within a single per_core_N block"
            )

    def multicast_2d(self, config: Multicast2D) -> None:
        problem, a = self.problem, self.problem.a.memory
        if a.is_sharded() and a.shard_spec:
            self.layout("input A", a, BLOCK_SHARDED, HEIGHT_SHARDED)
            if a.memory_layout is HEIGHT_SHARDED:
                self.that(not config.transpose_mcast, "Transpose MCAST not supported with HEIGHT_SHARDED layout")
                self.equals("in0_block_w", "K", problem.k)
                self.that(
                    a.shard_spec.grid.bounding_box().grid_size().x == 1,
                    "HEIGHT_SHARDED input A must have a single-column shard grid",
                )
            self.sharded_a(not config.transpose_mcast if a.memory_layout is BLOCK_SHARDED else None)
        if problem.b.memory.is_sharded():
            self.that(not config.transpose_mcast, "Transpose MCAST not supported when input B is sharded")
            self.layout("input B", problem.b.memory, WIDTH_SHARDED, HEIGHT_SHARDED)
            if problem.b.memory.buffer_type is BufferType.L1:
                self.layout("input B in L1", problem.b.memory, WIDTH_SHARDED)
                self.layout("input A", a, INTERLEAVED, HEIGHT_SHARDED, when=" with input B sharded in L1")
                self.equals("per_core_N", "input B's shard width in tiles", shard_tiles(problem.b)[1])
        if problem.memory.is_sharded():
            self.layout("Output memory layout", problem.memory, BLOCK_SHARDED)
            self.subblocks_fill_shards(config)
        rows = problem.rows_under(config)
        self.that(config.per_core_M <= rows, f"per_core_M ({config.per_core_M}) exceeds Mt ({rows}). Reduce it.")
        counts = (self.blocks_across, self.blocks_down)[:: -1 if config.transpose_mcast else 1]
        for axis, lines, count, most in zip(
            "xy", ("columns", "rows"), counts, config.compute_with_storage_grid_size, strict=True
        ):
            self.that(
                count <= most,
                f"Num output blocks along {axis} ({count}) must be smaller than or equal to the number of {lines} in "
                f"compute grid ({most})!",
            )

    def reuse(self, config: Reuse) -> None:
        problem, (a, b) = self.problem, (self.problem.a.memory, self.problem.b.memory)
        larger, smaller = sorted((config.per_core_M, problem.m), reverse=True)
        self.that(
            larger % smaller == 0,
            f"per_core_M, {config.per_core_M}, must divide M, {problem.m}, or be a multiple of it",
        )
        self.divides("per_core_M", "input a total height", problem.total_m)
        self.equals("per_core_N", "N", problem.n)
        self.divides("out_subblock_h", "M", problem.m)
        self.that(
            problem.batches[0] == problem.batches[1],
            "Batch broadcasting is not supported for the chosen program config",
        )
        for who, memory in (("input A", a), ("input B", b), ("output", problem.memory)):
            self.layout(who, memory, INTERLEAVED, HEIGHT_SHARDED, BLOCK_SHARDED)
        if a.is_sharded() and a.shard_spec:
            self.sharded_a(None)
            self.that(
                self.blocks_down % a.shard_spec.num_cores() == 0,
                f"num_output_blocks ({self.blocks_down}) must be evenly divisible by the number of cores in the input "
                f"shard grid ({a.shard_spec.num_cores()})",
            )
            self.equals("in0_block_w", "K", problem.k)
        if b.is_sharded():
            self.that(
                config.per_core_M % problem.m == 0,
                f"per_core_M must be a multiple of M ({problem.m}) when input B is sharded",
            )
            self.that(shard_tiles(problem.b)[0] % problem.k == 0, "Input B's shard height must be divisible by K")
            self.equals("per_core_N", "input B's shard width in tiles", shard_tiles(problem.b)[1])
        if a.shard_spec and b.shard_spec:
            places = {
                (m.memory_layout, m.buffer_type, s.grid, s.orientation)
                for m, s in ((a, a.shard_spec), (b, b.shard_spec))
            }
            self.that(len(places) == 1, "input A and B must have matching memory layouts, shard grids and orientations")
        if problem.memory.is_sharded():
            self.subblocks_fill_shards(config)

    def dram_sharded(self) -> None:
        problem = self.problem
        for who, memory in (("Input A", problem.a.memory), ("Input B", problem.b.memory), ("Output", problem.memory)):
            self.layout(f"{who} memory layout", memory, WIDTH_SHARDED)
        self.that(problem.total_m == 1, "currently only support in0 tensor height of tile height")
        self.sharded_a()


def check(config: MatmulProgramConfig | None, problem: Problem) -> None:
    """None stands for ttnn's plainest program, which makes one tile at a time."""
    if config is None:
        memories = (problem.a.memory, problem.b.memory, problem.memory)
        require(all(memory.interleaved for memory in memories), "With these shards, matmul needs a program config")
        return
    checks = _Checks(config, problem)
    checks.common()
    if isinstance(config, Multicast1D):
        checks.multicast_1d(config)
    elif isinstance(config, Multicast2D):
        checks.multicast_2d(config)
    elif isinstance(config, Reuse):
        checks.reuse(config)
    else:
        checks.dram_sharded()
