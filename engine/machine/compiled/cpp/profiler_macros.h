// Kernels use the profiler's macros without including them. The header has moved between versions.
#if __has_include("api/debug/kernel_profiler.hpp")
#include "api/debug/kernel_profiler.hpp"
#else
#include "tools/profiler/kernel_profiler.hpp"
#endif
