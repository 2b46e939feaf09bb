// The user's prints work without the vendor's print server.
#if !defined(TILESCOPE_BY_USER) || defined(DEBUG_PRINT_ENABLED) || defined(TILESCOPE_HAS_SLICES)
#include_next "api/debug/dprint.h"
#else
#define TILESCOPE_HAS_SLICES
#include "risc_common.h"
#include "llk_io.h"
#include "api/debug/ring_buffer.h"

// These releases declare slices in terms of their printer, so the printer comes first and the slices are held back.
#ifdef TILESCOPE_PRINTS_BY_STREAM
#pragma push_macro("KERNEL_BUILD")
#undef KERNEL_BUILD
#include_next "api/debug/dprint.h"
#pragma pop_macro("KERNEL_BUILD")
#include "print_stream.h"
#endif

// Slices are empty unless the print server seems to be on.
#define DEBUG_PRINT_ENABLED
#include "api/debug/dprint_tile.h"
#undef DEBUG_PRINT_ENABLED
#include_next "api/debug/dprint.h"
#endif
