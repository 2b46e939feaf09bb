// What follows is kernel code. It keeps its lines and locals, and its section tells it from the library.
#ifndef TILESCOPE_OPTIMISED
#pragma clang optimize off
#endif
#pragma clang section text = ".kernel"
#undef TILESCOPE_IN_LIBRARY

// The user's own assertions and prints work without the vendor's watcher and print server.
#ifdef TILESCOPE_BY_USER
#ifdef ASSERT
#undef ASSERT
#define ASSERT(condition, ...) ((condition) ? (void)0 : (tilescope::ASSERT)(#condition))
#endif
#ifdef DEVICE_PRINT
#undef DEVICE_PRINT
#define DEVICE_PRINT(...) (tilescope::DPRINT)(__VA_ARGS__)
#endif
#endif
