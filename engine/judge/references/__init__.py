"""References for ops whose golden function is missing in some release of ttnn, or is not what the op does.

Importing this imports torch, and fills the table.
"""

from engine.judge.references import (  # noqa: F401
    attention,
    backward,
    caches,
    casts,
    collectives,
    convolutions,
    creation,
    elementwise,
    experts,
    fourier,
    heads,
    indexing,
    matmuls,
    moves,
    norms,
    optimizers,
    pools,
    reductions,
    resampling,
    rotary,
    scans,
    softmax,
    undefined,
)
