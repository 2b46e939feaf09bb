// The first core sends a tensor's pages through a global CB, and the second writes them to another tensor.
#include "api/dataflow/dataflow_api.h"
#include "api/remote_circular_buffer.h"

void kernel_main() {
    constexpr uint32_t remote = 31, page_bytes = 2048;
    const bool sends = get_arg_val<uint32_t>(0) == 0;
    const auto tensor = TensorAccessor(TensorAccessorArgs<0>(), get_common_arg_val<uint32_t>(!sends));
    for (uint32_t page = 0; page < get_arg_val<uint32_t>(sends ? 2 : 3); page++) {
        if (sends) {
            noc_async_read_page(page, tensor, get_write_ptr(0));
            noc_async_read_barrier();
            experimental::remote_cb_reserve_back(remote, 1);
            experimental::remote_cb_push_back_and_write_pages<false>(remote, get_write_ptr(0), 1, 1, 1, page_bytes);
            noc_async_write_barrier();
        } else {
            experimental::remote_cb_wait_front(remote, 1);
            noc_async_write_page(page, tensor, get_remote_receiver_cb_interface(remote).fifo_rd_ptr);
            noc_async_write_barrier();
            experimental::remote_cb_pop_front(remote, 1);
        }
    }
    experimental::update_remote_cb_config_in_l1(remote);
    noc_async_atomic_barrier();
}
