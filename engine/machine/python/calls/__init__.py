"""Every kernel call, by family. Importing this fills the table."""

from engine.machine.python.calls import (
    arguments,
    buffers,
    configuration,
    dst,
    fpu,
    local,
    noc,
    packer,
    semaphores,
    sfpu,
)

__all__ = ["arguments", "buffers", "configuration", "dst", "fpu", "local", "noc", "packer", "semaphores", "sfpu"]
