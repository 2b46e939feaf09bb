// Each other core signals the first and waits, with no barrier between. The first answers when it has heard them all.
#include "api/dataflow/dataflow_api.h"
#include "common.h"

void kernel_main() {
    const uint32_t others = choice(0), first_x = my_x[0] - first_page();
    if (first_page()) {
        noc_semaphore_inc(get_noc_addr(first_x, my_y[0], get_semaphore(0)), 1);
        noc_semaphore_wait(reinterpret_cast<volatile uint32_t*>(get_semaphore(1)), 1);
    } else {
        noc_semaphore_wait(reinterpret_cast<volatile uint32_t*>(get_semaphore(0)), others);
        for (uint32_t n = 1; n <= others; n++) noc_semaphore_inc(get_noc_addr(first_x + n, my_y[0], get_semaphore(1)), 1);
    }
    noc_async_atomic_barrier();
}
