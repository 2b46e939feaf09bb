// The other side of CB 1, for the one fault that needs it.
#include "api/dataflow/dataflow_api.h"
#include "common.h"

void kernel_main() {
    if (choice(0) == 9) {
        cb_reserve_back(1, 1);
        noc_async_read_page(first_page(), tensor(0), get_write_ptr(1));
        noc_async_read_barrier();
        cb_push_back(1, 1);
    }
}
