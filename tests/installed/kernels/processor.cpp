// What a processor does by itself. The test chooses one of these, and the page is then copied word by word.
#include "api/dataflow/dataflow_api.h"
#include "api/debug/assert.h"
#include "api/debug/dprint.h"
#include "common.h"

uint32_t descend(uint32_t depth) {
    return descend(depth + 1) + 1;  // recursion
}

void misbehave(uint32_t how) {
    if (how == 1) descend(0);
    if (how == 2) for (uint32_t round = 0;; round++) {}  // endless
    if (how == 3) *reinterpret_cast<volatile uint32_t*>(0xFFB90000) = 1;  // register
    if (how == 4) ASSERT(page_count() == 7);  // assertion
    if (how == 5) get_arg_val<uint32_t>(9);  // argument
    if (how == 6) DPRINT("{} pages, {:#x}, {}\n", page_count(), 255u, -1.5f);
}

void kernel_main() {
    misbehave(choice(0));
    const uint32_t source = get_write_ptr(0), target = get_write_ptr(1);
    const auto copy = [&](int shift) {
        for (uint32_t word = 0; word < TILE_BYTES / 4; word++) {
            reinterpret_cast<volatile uint32_t*>(target)[word] = reinterpret_cast<volatile uint32_t*>(source)[word];
        }
        noc_async_write_page(first_page(), tensor(1), target);  // in a lambda
    };
    noc_async_read_page(first_page(), tensor(0), source);
    noc_async_read_barrier();
    copy(-3);
    noc_async_write_barrier();
}
