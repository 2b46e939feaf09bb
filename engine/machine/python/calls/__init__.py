"""Every kernel call, by family. Importing this fills the table."""

from engine.machine.python.calls import (  # noqa: F401
    arguments,
    buffers,
    configuration,
    dst,
    fpu,
    language,
    local,
    multicast,
    noc,
    packer,
    semaphores,
    sfpu,
    sfpu_forms,
)
