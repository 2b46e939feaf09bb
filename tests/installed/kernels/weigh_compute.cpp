// Gives x * (the scaled sum of its row) + w, or else x @ w. The first choice says which, and with what mistake.
#include "api/compute/bcast.h"
#include "api/compute/common.h"
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/eltwise_binary.h"
#include "api/compute/matmul.h"
#include "api/compute/reconfig_data_format.h"
#include "api/compute/reduce.h"
#include "common.h"

enum { RIGHT, ROWS_FOR_COLUMNS, NO_POP, MATMUL, MATMUL_SWAPPED, MATMUL_REVERSED };

void emit(uint32_t cb) {
    tile_regs_commit();
    cb_reserve_back(cb, 1);
    tile_regs_wait();
    pack_tile(0, cb);  // pack
    tile_regs_release();
    cb_push_back(cb, 1);
}

void weigh() {
    reconfig_data_format(0, 2);
    pack_reconfig_data_format(24);
    reduce_init<PoolType::SUM, ReduceDim::REDUCE_ROW>(0, 2, 24);
    tile_regs_acquire();
    reduce_tile<PoolType::SUM, ReduceDim::REDUCE_ROW>(0, 2, 0, 0, 0);
    emit(24);
    reduce_uninit();
    cb_wait_front(24, 1);
    reconfig_data_format(0, 24);
    pack_reconfig_data_format(25);
    tile_regs_acquire();
    if (choice(0) == ROWS_FOR_COLUMNS) {
        mul_bcast_rows_init(0, 24);
        mul_tiles_bcast_rows(0, 24, 0, 0, 0);  // rows
    } else {
        mul_bcast_cols_init(0, 24);
        mul_tiles_bcast_cols(0, 24, 0, 0, 0);
    }
    emit(25);
    cb_pop_front(24, 1);
    cb_wait_front(25, 1);
    reconfig_data_format(25, 1);
    add_init(25, 1);
    tile_regs_acquire();
    add_tiles(25, 1, 0, 0, 0);
    emit(16);
    cb_pop_front(25, 1);
}

void kernel_main() {
    if (choice(0) == MATMUL_SWAPPED) {
        compute_kernel_hw_startup(1, 0, 16);
    } else if (choice(0) == MATMUL_REVERSED) {
        compute_kernel_hw_startup<SrcOrder::Reverse>(0, 1, 16);
    } else {
        compute_kernel_hw_startup(0, 1, 16);
    }
    if (choice(0) >= MATMUL) matmul_init(0, 1);
    cb_wait_front(2, 1);
    for (uint32_t page = 0; page < page_count(); page++) {
        cb_wait_front(0, 1);
        if (choice(0) == NO_POP) {
            cb_pop_front(0, 1);
            continue;
        }
        cb_wait_front(1, 1);
        if (choice(0) >= MATMUL) {
            tile_regs_acquire();
            matmul_tiles(0, 1, 0, 0, 0);  // matmul
            emit(16);
        } else {
            weigh();
        }
        cb_pop_front(0, 1);
        cb_pop_front(1, 1);
    }
}
