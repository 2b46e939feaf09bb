#include "api/dataflow/dataflow_api.h"
#include "mutant.h"

void kernel_main() {
    Mutant mutant;
    for (uint32_t first = first_page(); first < first_page() + page_count(); first += choice(0)) {
        AT(24, cb_wait_front(16, pages));
        for (uint32_t n = 0; n < choice(0); n++) {
            noc_async_write_page(first + n, tensor(2), get_read_ptr(16) + n * TILE_BYTES);
        }
        AT(25, noc_async_write_barrier());
        AT(26, cb_pop_front(16, pages));
    }
}
