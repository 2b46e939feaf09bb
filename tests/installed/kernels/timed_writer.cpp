// It waits only for each page to leave. It may first look at the clock, or let some cycles go by.
#include "common.h"

void kernel_main() {
    const auto output = tensor(1);
    volatile uint32_t delay = choice(6);
    if (delay == 1) {
        delay = *reinterpret_cast<volatile uint32_t*>(RISCV_DEBUG_REG_WALL_CLOCK_L);  // clock
    } else if (delay) {
        DeviceZoneScopedN("delay");
        riscv_wait(delay);
    }
    for (uint32_t page = 0; page < page_count(); page++) {
        cb_wait_front(16, 1);
        noc_async_write_page(first_page() + page, output, get_read_ptr(16));
        noc_async_writes_flushed();
        cb_pop_front(16, 1);
    }
    noc_async_write_barrier();
}
