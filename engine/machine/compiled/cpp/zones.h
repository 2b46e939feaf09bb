// In a user's kernel, a zone of the vendor's profiler tells the machine where it begins and ends.
#pragma once

#ifdef TILESCOPE_BY_USER
#include "profiler_macros.h"

namespace tilescope {

struct zone {
    explicit zone(const char* name) { ask(MARK_ZONE, 1, name, std::strlen(name)); }
    ~zone() { ask(MARK_ZONE); }
};

}  // namespace tilescope

#define TILESCOPE_JOINED(first, second) first##second
#define TILESCOPE_ZONE(name, number) tilescope::zone TILESCOPE_JOINED(__zone, number)(name);
#undef DeviceZoneScopedN
#define DeviceZoneScopedN(name) TILESCOPE_ZONE(name, __COUNTER__)
#endif
