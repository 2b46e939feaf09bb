"""Where each setting lies: its word, lowest bit and width on Wormhole, and then the same on Blackhole."""

from engine.machine.compiled.records.core import CONFIG_WORDS, Core, Pipe, core_at
from engine.machine.compiled.records.thread import Thread
from engine.machine.compiled.records.world import world_at
from engine.native.compiling import compiled, inlined

Field = tuple[int, int, int, int, int, int]


def _at(wormhole: int, blackhole: int, lowest: int = 0, width: int = 32) -> Field:
    return wormhole, lowest, width, blackhole, lowest, width


# The chip's codes for number formats.
FLOAT32, TF32, BFLOAT16, BFLOAT8, BFLOAT4, INT32, INT16, INT8 = 0, 4, 5, 6, 7, 8, 9, 14

# Those of a core.
SRC_A_OVERRIDE, DST_OVERRIDE = _at(0, 0, 0, 5), _at(0, 0, 10, 5)  # A format, and above it whether it counts.
STOCHASTIC_ROUNDING = _at(1, 1, 0, 3)
UNSIGNED_SOURCES = _at(1, 1, 15, 2)
SRC_A_FORMAT, SRC_B_FORMAT, DST_FORMAT = _at(1, 1, 17, 4), _at(1, 1, 21, 4), _at(1, 1, 25, 4)
WIDE_DST, WIDE_VECTORS, INTEGER_MATH = _at(1, 1, 29, 1), _at(1, 1, 30, 1), _at(1, 1, 31, 1)
KEEPS_SUBNORMALS = _at(2, 2, 0, 1)
RELU_MODE, RELU_THRESHOLD = _at(2, 2, 2, 2), _at(2, 2, 6, 16)
DST_WRITE_BASE = _at(6, 6, 0, 16)
PACK_Y_STRIDE, PACK_Z_STRIDE, PACK_W_STRIDE = (8, 12, 12, 12, 16, 16), (9, 0, 12, 13, 0, 16), (9, 12, 16, 13, 16, 16)
PACK_OUTPUT_Y_STRIDE = (10, 12, 12, 14, 16, 16)
PACK_READS_WIDE, PACK_READS_UNSIGNED, PACK_READS_RAW = _at(14, 18, 0, 1), _at(14, 18, 1, 1), _at(14, 18, 2, 1)
EDGE_BY_FACE, EDGE_ROW_SETS = _at(15, 19, 8, 1), _at(16, 20)
EDGE_MASKS, EDGE_IS_LOWEST, EDGE_ROW_SET_CHOICE = _at(20, 24, 0, 16), _at(20, 24, 16, 1), _at(20, 24, 17, 8)
PACK_ROWS_A_FACE = _at(24, 28, 8, 8)
FORCED_EXPONENT, ADDS_OUTPUT_COUNTER = _at(41, 50, 0, 8), _at(41, 50, 8, 1)
UNPACK_Y_STRIDE, UNPACK_Z_STRIDE = (44, 12, 12, 56, 16, 16), (45, 0, 12, 57, 0, 16)
PACK_FIRST_ROW = _at(152, 180, 0, 12)
SEED = _at(164, 186)
SCRATCH, CLEARS_ABSOLUTE_TILES = _at(209, 209), _at(220, 220, 3, 1)

# Those of the first packer.
EXPONENT_SECTION, PACK_ADDRESS = _at(56, 68, 16, 16), _at(57, 69)
PACK_OUTPUT_FORMAT, PACK_INPUT_FORMAT = _at(58, 70, 4, 4), _at(58, 70, 8, 4)
PACK_HAS_NO_HEADER, PACKS_FROM_L1, DOWNSAMPLING = _at(58, 70, 15, 1), _at(58, 70, 16, 1), _at(59, 71, 0, 19)
EXPONENT_THRESHOLD_ON, EXPONENT_THRESHOLD = _at(59, 71, 20, 1), _at(59, 71, 24, 8)
PACK_ACCUMULATES = (59, 21, 1, 71, 19, 1)
PACKER_OFFSETS = (0, 28, 40, 68)

# Those of the first unpacker. Where there are two contexts, the second's follows the first's.
UNPACK_INPUT_FORMAT, TILE_X = _at(52, 64, 0, 4), _at(52, 64, 16, 16)
TILE_Y, TILE_Z = _at(53, 65, 0, 8), _at(53, 65, 16, 8)
UNPACK_OUTPUT_FORMAT, TRANSPOSES, TILIZES = _at(60, 72, 0, 4), _at(60, 72, 8, 1), _at(60, 72, 9, 1)
UPSAMPLING, ROW_STRIDE = _at(60, 72, 12, 4), _at(60, 72, 16, 12)
UNCOMPRESSED, UNPACKS_TO_DST, FORCES_EXPONENT = _at(61, 73, 0, 2), _at(61, 73, 4, 2), _at(61, 73, 8, 1)
UNPACK_ADDRESS, UNPACK_OFFSET = _at(64, 76), _at(80, 92, 0, 16)
OUTPUT_STARTS, TILE_XS = _at(72, 84), _at(74, 86)

# Those of a thread.
DST_OFFSET = _at(1, 1, 0, 12)
SECOND_ADDRESS_MODES, STATED_FORMATS = (
    _at(2, 2, 0, 1),
    _at(2, 2, 0, 1),
)  # The first on Wormhole, the second on Blackhole.
KEEPS_SOURCES, FIRST_PHASE, CONTEXTS = _at(5, 7, 0, 2), _at(6, 11, 0, 2), _at(39, 41, 0, 16)
SOURCE_STEPS, DST_STEPS, PACK_STEPS, BIAS_STEPS = _at(7, 12), _at(23, 28), _at(31, 37), _at(48, 47)


@inlined
def _place(core: Core, field: Field) -> tuple[int, int, int]:
    return (field[3], field[4], field[5]) if core.blackhole else (field[0], field[1], field[2])


@inlined
def choose_bank(core: Core, pipe: Pipe) -> None:
    """A core has two banks of settings, and each thread says which of them its instructions use."""
    core.config_start = CONFIG_WORDS * (pipe.settings[0] & 1)


@inlined
def config(core: Core, field: Field, words_on: int = 0) -> int:
    word, lowest, width = _place(core, field)
    return core.config[core.config_start + word + words_on] >> lowest & (1 << width) - 1


@inlined
def unpacker_config(core: Core, unpacker: int, field: Field, words_on: int = 0) -> int:
    return config(core, field, unpacker * (48 if core.blackhole else 40) + words_on)


@inlined
def setting(core: Core, pipe: Pipe, field: Field, words_on: int = 0) -> int:
    word, lowest, width = _place(core, field)
    return pipe.settings[word + words_on] >> lowest & (1 << width) - 1


@inlined
def is_float(code: int) -> bool:
    """With an exponent of eight bits, as all of ttnn's floats have."""
    return code == FLOAT32 or TF32 <= code <= BFLOAT4


@inlined
def element_bits(code: int) -> int:
    return 4 if code == BFLOAT4 else 32 >> (code & 3)


@inlined
def next_random(state: int) -> int:
    """One step of a lane's shift register. It also works on a vector."""
    return ~(state >> 31 ^ state >> 21 ^ state >> 1 ^ state) << 31 & 0xFFFFFFFF | state >> 1


@compiled
def write_config(thread: Thread, index: int, value: int) -> None:
    core, world = core_at(thread.core), world_at(thread.world)
    core.config[index] = value
    index %= CONFIG_WORDS
    # From here on, the two banks are one.
    if index >= _place(core, PACK_FIRST_ROW)[0]:
        core.config[index] = core.config[CONFIG_WORDS + index] = value
    world.status_changed = world.pending = 1
    if index == _place(core, SEED)[0]:
        for step in range(96):
            value = next_random(value)
            if step > 32 and step & 1:
                core.random_lanes[47 - step // 2] = value
