// The vendor's tile slices are empty unless its print server is on. The user's prints work without that.
#if defined(TILESCOPE_BY_USER) && !defined(DEBUG_PRINT_ENABLED) && !defined(TILESCOPE_HAS_SLICES)
#define TILESCOPE_HAS_SLICES
#include "risc_common.h"
#include "llk_io.h"
#include "api/debug/ring_buffer.h"
#define DEBUG_PRINT_ENABLED
#include "api/debug/dprint_tile.h"
#undef DEBUG_PRINT_ENABLED
#endif
#include_next "api/debug/dprint.h"
