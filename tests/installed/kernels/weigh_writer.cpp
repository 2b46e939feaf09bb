#include "api/dataflow/dataflow_api.h"
#include "common.h"

void kernel_main() {
    for (uint32_t page = 0; page < page_count(); page++) {
        cb_wait_front(16, 1);
        noc_async_write_page(page, tensor(2), get_read_ptr(16));
        noc_async_write_barrier();
        cb_pop_front(16, 1);
    }
}
