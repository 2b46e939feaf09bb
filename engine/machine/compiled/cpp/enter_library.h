// What follows is the vendor's API. It is optimised, and a call into it is one step.
#pragma clang optimize on
#pragma clang section text = ""
#define TILESCOPE_IN_LIBRARY

#if defined(TILESCOPE_BY_USER) && defined(ASSERT)
#undef ASSERT
#define ASSERT(...) ((void)0)
#endif
