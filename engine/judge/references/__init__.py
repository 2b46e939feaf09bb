"""References for ops whose golden function is missing in some release of ttnn, or is not what the op does.

Importing this imports torch, and fills the table.
"""

from engine.judge.references import moves, pools, reductions, softmax, transformer, undefined  # noqa: F401
