#include "api/compute/common.h"
#include "api/debug/dprint.h"

void kernel_main() {
    cb_wait_front(0, 1);
    DPRINT_UNPACK("{}", TSLICE(0, 0, SliceRange{.h0 = 1, .h1 = 2, .hs = 1, .w0 = 0, .w1 = 3, .ws = 1}));
    cb_pop_front(0, 1);
}
