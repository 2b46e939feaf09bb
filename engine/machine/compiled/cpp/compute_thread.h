// ttnn defines one of these just before a compute kernel. A precompiled header needs it sooner.
#if defined(UCK_CHLKC_UNPACK)
#define TRISC_UNPACK
#elif defined(UCK_CHLKC_MATH)
#define TRISC_MATH
#elif defined(UCK_CHLKC_PACK)
#define TRISC_PACK
#endif
#include "enter_library.h"
