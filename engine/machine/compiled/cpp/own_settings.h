// The headers that differ from one kernel to the next. A precompiled header has only declared what they define.
#include "api/compile_time_args.h"
#if defined(TILESCOPE_HAS_DECLARED_TABLES)
namespace {
#include "chlkc_descriptors.h"
}
#elif __has_include("chlkc_descriptors.h")
#include "chlkc_descriptors.h"
#endif
