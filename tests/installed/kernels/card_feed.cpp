// It brings one tile to CB 0.
#include "api/dataflow/dataflow_api.h"
#include "common.h"

void kernel_main() {
    cb_reserve_back(0, 1);
    noc_async_read_page(0, tensor(0), get_write_ptr(0));
    noc_async_read_barrier();
    cb_push_back(0, 1);
}
