"""What the coprocessor's entry points can be asked, and why they may refuse."""

from engine.machine.compiled.records.thread import Thread
from engine.machine.compiled.state import UNMODELLED_INSTRUCTION, fail
from engine.native.compiling import inlined

RESUME = 1  # Go on with the instructions that were waiting.

# The requests of cpp/sfpi/machine.h, and then a Tensix instruction for the vector unit.
LANEWISE, MAD, MULTIPLY, ADD, SUBTRACT, NEGATE, ASSIGN, CONSTANT, COMPARE, NARROW, LOAD, STORE, READ, WRITE = range(14)
ROUND, ROUNDED_PRODUCT, INSTRUCTION = range(14, 17)  # See products.py for the first two.

REASONS = (
    "",
    "in this mode",
    "on this number format",
    "with stochastic rounding",
    "with more than 32,768 instructions",
    "while the replay buffer records SFPI code",
    "with more vectors than the stack can hold",
    "with conditions nested deeper than the chip allows",
)
AT_ALL, MODE, FORMAT, STOCHASTIC, TOO_LONG, RECORDING_SFPI, TOO_MANY_VECTORS, NESTING = range(len(REASONS))


@inlined
def refuse(thread: Thread, word: int, reason: int) -> int:
    return fail(thread, UNMODELLED_INSTRUCTION, word, reason)
