"""How the elements of a C++ compute kernel's results come from its operands: the meaning of the LINK table.

DST and the two source registers have places above L1, with four bytes an element and 16 elements a row.
"""

from dataclasses import dataclass

from engine.effects.effect import Rule
from engine.hardware.formats import DataType

SRC_BASE, SRC_BANK_BYTES = 0x300000, 0x1000

# The patterns. Unless one says otherwise, `count` elements at `target` come from as many at `first` and `second`.
(
    UNPACK,  # From L1, where `format` is a position in DataType. For a block float, `second` is the first's number.
    UNPACK_TRANSPOSED,
    UNPACK_ROWS_OF_16,  # From rows in L1 that lie `second` bytes apart.
    UNPACK_ROWS_OF_32,
    PACK,  # From DST, whose rows lie `second` bytes apart, to L1.
    PACK_ADDING,
    ZERO,
    MOVE,
    TRANSPOSE,  # One face, in place.
    ADD,
    SUBTRACT,
    MULTIPLY,
    DOT,  # Each row at `second` times the face at `first`.
    MAXIMUM,  # Of each column of the face at `first`.
    VECTOR,  # Every other element of four rows, from one such set or, where `second` is not zero, two.
) = range(15)

# For the patterns from MOVE on, `format` holds these flags.
SAME_COLUMN = 1  # The last operand's first column serves every column.
SAME_ROW = 2
ACCUMULATES = 4  # What the target held is an operand too.
CONTINUES = 8  # The link before this one has more operands of the same instruction.
MIXES_LANES = 16


@dataclass(frozen=True)
class Linked(Rule):
    """A write to DST, or by the packer. Its operands are found through the links."""

    result: DataType

    @property
    def output(self) -> DataType:
        return self.result
