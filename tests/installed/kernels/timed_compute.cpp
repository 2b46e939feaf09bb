// Each tile is multiplied by itself so many times, or else has its exponential taken so many times.
#include "api/compute/common.h"
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/eltwise_unary/exp.h"
#include "api/compute/matmul.h"
#include "api/compute/tile_move_copy.h"
#include "common.h"

void kernel_main() {
    const uint32_t products = choice(4), exponentials = choice(5);
    compute_kernel_hw_startup(0, 0, 16);
    if (products) {
        matmul_init(0, 0);
    } else {
        copy_init(0);
        exp_tile_init();
    }
    for (uint32_t page = 0; page < page_count(); page++) {
        cb_wait_front(0, 1);
        tile_regs_acquire();
        for (uint32_t n = 0; n < products; n++) {
            matmul_tiles(0, 0, 0, 0, 0);
        }
        if (!products) {
            copy_tile(0, 0, 0);
        }
        for (uint32_t n = 0; n < exponentials; n++) {
            exp_tile(0);  // exponential
        }
        tile_regs_commit();
        cb_reserve_back(16, 1);
        tile_regs_wait();
        pack_tile(0, 16);
        tile_regs_release();
        cb_push_back(16, 1);
        cb_pop_front(0, 1);
    }
}
