#include "api/dataflow/dataflow_api.h"
#include "mutant.h"

void kernel_main() {
    Mutant mutant;
    for (uint32_t first = first_page(); first < first_page() + page_count(); first += choice(0)) {
        for (uint32_t cb = 0; cb < 2; cb++) {
            AT(1 + cb, cb_reserve_back(cb, pages));
            for (uint32_t n = 0; n < choice(0); n++) {
                noc_async_read_page(first + n, tensor(cb), get_write_ptr(cb) + n * TILE_BYTES);
            }
        }
        AT(3, noc_async_read_barrier());
        AT(4, cb_push_back(0, pages));
        AT(5, cb_push_back(1, pages));
    }
}
