#include "api/compute/common.h"
#include "api/compute/compute_kernel_hw_startup.h"
#include "common.h"

void kernel_main() {
    compute_kernel_hw_startup(0, 16);
    UNPACK((cb_reserve_back(16, 1)));  // idle
    UNPACK((cb_push_back(16, 1)));
}
