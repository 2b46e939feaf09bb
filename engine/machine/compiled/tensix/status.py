"""A core's DST sections and settings, each as one word, so that a change is cheap to notice and to log."""

from engine.events import states
from engine.events.states import DstState
from engine.hardware.addresses import DST_SLOTS
from engine.hardware.formats import FORMATS, DataType
from engine.machine.compiled.records.core import Core
from engine.machine.compiled.tensix import config as settings
from engine.machine.compiled.tensix.config import config, unpacker_config
from engine.machine.compiled.tensix.dst import INTEGER, NARROW, WIDE
from engine.native.compiling import inlined

MATH_TO_PACK = 1  # The semaphore that counts the sections of DST that wait to be packed.
DATA_TYPES = {
    settings.FLOAT32: DataType.FLOAT32,
    settings.TF32: DataType.FLOAT32,
    settings.BFLOAT16: DataType.BFLOAT16,
    settings.BFLOAT8: DataType.BFLOAT8_B,
    settings.BFLOAT4: DataType.BFLOAT4_B,
    settings.INT32: DataType.INT32,
    settings.INT16: DataType.UINT16,
    settings.INT8: DataType.UINT8,
}
# For each of the chip's codes, a position in DataType.
POSITIONS = tuple(FORMATS.index(DATA_TYPES[code]) if code in DATA_TYPES else -1 for code in range(16))
_KINDS = {
    NARROW: DataType.FLOAT32,
    WIDE: DataType.FLOAT32,
    NARROW | INTEGER: DataType.INT32,
    WIDE | INTEGER: DataType.INT32,
}
_FORMAT_KEYS = (states.SRC_A, states.SRC_B, states.PACK)
_SWITCH_KEYS = (states.L1_ACCUMULATION, states.TILIZE, states.REDUCE_MASK)
SETTING_KEYS = _FORMAT_KEYS + _SWITCH_KEYS


@inlined
def dst_word(core: Core) -> int:
    word = core.computing | core.packing << 1 | core.pack_half << 2 | min(core.semaphores[MATH_TO_PACK], 3) << 3
    for slot in range(DST_SLOTS):
        word |= core.slot_kinds[slot] << 8 + 3 * slot
    return word


def dst_state(word: int) -> DstState:
    computing, half = word & 1, word >> 2 & 1
    sections = tuple((half + later) % 2 * DST_SLOTS // 2 for later in range((word >> 3 & 3) + computing))
    formats = tuple(_KINDS.get(word >> 8 + 3 * slot & 7) for slot in range(DST_SLOTS))
    return DstState(sections, bool(computing), bool(word & 2), formats)


@inlined
def packer_masks(core: Core) -> bool:
    return config(core, settings.EDGE_MASKS) != 0xFFFF and config(core, settings.PACK_ADDRESS) != 0


@inlined
def settings_word(core: Core) -> int:
    """Four bits for each of SETTING_KEYS."""
    return (
        config(core, settings.UNPACK_INPUT_FORMAT)
        | unpacker_config(core, 1, settings.UNPACK_INPUT_FORMAT) << 4
        | config(core, settings.PACK_OUTPUT_FORMAT) << 8
        | config(core, settings.PACK_ACCUMULATES) << 12
        | config(core, settings.TILIZES) << 16
        | packer_masks(core) << 20
    )


def setting_text(key: str, code: int) -> str:
    if key in _SWITCH_KEYS:
        return "on" if code else ""
    return DATA_TYPES[code].label if code in DATA_TYPES else f"format {code}"
