// It adds into CB 24, and copies that to the output, so that one CB has both its sides in this kernel.
#include "api/compute/common.h"
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/eltwise_binary.h"
#include "api/compute/tile_move_copy.h"
#include "mutant.h"

void pack_block(Mutant& mutant, uint32_t site, uint32_t cb) {
    AT(site, tile_regs_commit());
    AT(site + 1, cb_reserve_back(cb, pages));
    AT(site + 2, tile_regs_wait());
    for (uint32_t n = 0; n < choice(0); n++) {
        pack_tile(n, cb);
    }
    AT(site + 3, tile_regs_release());
    AT(site + 4, cb_push_back(cb, pages));
}

void kernel_main() {
    Mutant mutant;
    compute_kernel_hw_startup(0, 1, 16);
    for (uint32_t done = 0; done < page_count(); done += choice(0)) {
        add_init(0, 1);
        AT(6, cb_wait_front(0, pages));
        AT(7, cb_wait_front(1, pages));
        AT(8, tile_regs_acquire());
        for (uint32_t n = 0; n < choice(0); n++) {
            add_tiles(0, 1, n, n, n);
        }
        AT(9, cb_pop_front(0, pages));
        AT(10, cb_pop_front(1, pages));
        pack_block(mutant, 11, 24);

        copy_init(24);
        AT(16, cb_wait_front(24, pages));
        AT(17, tile_regs_acquire());
        for (uint32_t n = 0; n < choice(0); n++) {
            copy_tile(24, n, n);
        }
        AT(18, cb_pop_front(24, pages));
        pack_block(mutant, 19, 16);
    }
}
