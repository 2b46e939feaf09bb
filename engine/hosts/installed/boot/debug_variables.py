"""Hides from ttnn the variables that turn on its own debugging tools.

Each tool builds code into every kernel, and most poll the chip from a thread, which would start a launch half written.
"""

import os
from typing import Any

_PRINTING = "TT_METAL_DPRINT_"
_TOOLS = (
    *(_PRINTING, "TT_METAL_DEVICE_PRINT", "TT_METAL_WATCHER", "TT_METAL_NOC_DEBUG", "TT_METAL_CHECKPOINT"),
    *("TT_METAL_LIGHTWEIGHT_KERNEL_ASSERTS", "TT_METAL_LLK_ASSERTS", "TT_METAL_LLK_SANITIZER"),
    *("TT_METAL_DEVICE_PROFILER", "TT_METAL_STREAMING_PROFILER", "TT_METAL_PROFILE", "TT_METAL_TRACE_PROFILER"),
    *("TT_METAL_RECORD_NOC_TRANSFER_DATA", "TT_METAL_TRACE_ALLOC", "TT_METAL_READ_DEBUG_DELAY"),
    *("TT_METAL_WRITE_DEBUG_DELAY", "TT_METAL_ATOMIC_DEBUG_DELAY"),
    # These would time a launch, fill all of memory, build kernels elsewhere, or choose the grid.
    *("TT_METAL_OPERATION_TIMEOUT", "TT_METAL_CLEAR_", "TT_METAL_CCACHE", "TT_METAL_JIT_SERVER", "TT_METAL_CORE_GRID"),
)


def hide() -> None:
    """Those that choose whose prints are shown are kept under names of ours, which child processes inherit."""
    for name in [name for name in os.environ if name.startswith(_TOOLS)]:
        value = os.environ.pop(name)
        if name.startswith(_PRINTING):
            os.environ[name.replace("TT_METAL_", "TILESCOPE_")] = value
    put = os.putenv

    def put_unless_hidden(name: Any, value: Any) -> None:
        if not os.fsdecode(name).startswith(_TOOLS):
            put(name, value)

    # A script may set one at any time before ttnn first looks. Then only Python sees it.
    os.putenv = put_unless_hidden
