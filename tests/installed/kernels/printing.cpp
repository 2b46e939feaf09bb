// Each core prints the corners of the faces of a tile, and then signals the other and waits for it.
#include "api/dataflow/dataflow_api.h"
#include "api/debug/dprint.h"

void kernel_main() {
    cb_reserve_back(0, 1);
    noc_async_read_page(0, TensorAccessor(TensorAccessorArgs<0>(), get_common_arg_val<uint32_t>(0)), get_write_ptr(0));
    noc_async_read_barrier();
    DPRINT("{}", TSLICE(0, 0, SliceRange::hw0_32_16(), TSLICE_INPUT_CB, TSLICE_WR_PTR));
    noc_semaphore_inc(get_noc_addr(my_x[0] ^ 1, my_y[0], get_semaphore(0)), 1);
    noc_async_atomic_barrier();
    noc_semaphore_wait(reinterpret_cast<volatile uint32_t*>(get_semaphore(0)), 1);
    cb_push_back(0, 1);
}
