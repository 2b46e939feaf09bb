// The first word of the first tensor says which page of the second to copy to the third.
#include "api/dataflow/dataflow_api.h"
#include "common.h"

void kernel_main() {
    const uint32_t place = get_write_ptr(0);
    noc_async_read_page(0, tensor(0), place);
    noc_async_read_barrier();
    const uint32_t wanted = *reinterpret_cast<volatile uint32_t*>(place);
    noc_async_read_page(wanted, tensor(1), place);
    noc_async_read_barrier();
    noc_async_write_page(0, tensor(2), place);
    noc_async_write_barrier();
}
