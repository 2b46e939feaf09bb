// Choices: the mistake, the scaler as two bfloat16s, the reader's own count of pages, and the step between weights.
#include "api/dataflow/dataflow_api.h"
#include "common.h"

void kernel_main() {
    const uint32_t scaler = choice(1), step = choice(3);
    const uint32_t rounds = get_arg_val<uint32_t>(4);
    const auto weights = TensorAccessor(TensorAccessorArgs<2>(), get_common_arg_val<uint32_t>(1));
    cb_reserve_back(2, 1);
    volatile uint32_t* words = reinterpret_cast<volatile uint32_t*>(get_write_ptr(2));
    for (uint32_t n = 0; n < TILE_BYTES / 4; n++) words[n] = scaler;
    cb_push_back(2, 1);
    for (uint32_t page = 0; page < rounds; page++) {  // loop
        cb_reserve_back(0, 1);
        cb_reserve_back(1, 1);
        noc_async_read_page(page, tensor(0), get_write_ptr(0));
        noc_async_read_page(page * step, weights, get_write_ptr(1));  // weights
        noc_async_read_barrier();
        cb_push_back(0, 1);
        cb_push_back(1, 1);
    }
}
