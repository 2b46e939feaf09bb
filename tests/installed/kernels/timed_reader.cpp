// It reads its pages in batches, in pieces of a chosen size.
#include "common.h"

void kernel_main() {
    const uint32_t batch = choice(0), waits_for_each = choice(1), stride = choice(2), piece = choice(3);
    const auto input = tensor(0);
    for (uint32_t page = 0; page < page_count(); page += batch) {
        DeviceZoneScopedN("one batch");
        cb_reserve_back(0, batch);
        const uint32_t place = get_write_ptr(0);
        for (uint32_t n = 0; n < batch; n++) {
            const uint64_t source = input.get_noc_addr((first_page() + page + n) * stride);
            for (uint32_t at = 0; at < TILE_BYTES; at += piece) {
                noc_async_read(source + at, place + n * TILE_BYTES + at, piece);  // read
            }
            if (waits_for_each) {
                noc_async_read_barrier();
            }
        }
        noc_async_read_barrier();  // barrier
        cb_push_back(0, batch);
    }
}
