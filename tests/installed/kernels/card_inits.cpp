// The first choice is the mistake, and with the second it is repaired. Results go to CB 16, which nothing reads.
#include "api/compute/bcast.h"
#include "api/compute/common.h"
#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/eltwise_binary.h"
#include "api/compute/eltwise_unary/recip.h"
#include "api/compute/eltwise_unary/rsqrt.h"
#include "api/compute/eltwise_unary/sqrt.h"
#include "api/compute/eltwise_unary/negative.h"
#include "api/compute/pack_untilize.h"
#include "api/compute/reduce.h"
#include "api/compute/tile_move_copy.h"
#include "api/compute/tilize.h"
#include "api/compute/transpose.h"
#include "common.h"

void emit() {
    tile_regs_commit();
    tile_regs_wait();
    pack_tile<true>(0, 16, 0);
    tile_regs_release();
}

void before(uint32_t mistake, bool repaired) {
    if (mistake == 7) {
        reduce_init<PoolType::SUM, ReduceDim::REDUCE_COL>(0, 0, 16);
        tile_regs_acquire();
        reduce_tile<PoolType::AVG, ReduceDim::REDUCE_COL>(0, 0, 0, 0, 0);
        emit();
        if (repaired) reduce_uninit();
    } else if (mistake == 8) {
        tilize_init(0, 1, 16);
        tilize_block(0, 1, 16);
        if (repaired) tilize_uninit(0, 16);
    } else if (mistake == 9) {
        pack_untilize_init<1>(0, 16);
        pack_untilize_block<1>(0, 1, 16);
        if (repaired) pack_untilize_uninit(16);
    }
}

void kernel_main() {
    const uint32_t mistake = choice(0), repaired = choice(1);
    compute_kernel_hw_startup(0, 0, 16);
    cb_wait_front(0, 1);
    cb_reserve_back(16, 1);
    before(mistake, repaired);
    tile_regs_acquire();
    if (mistake <= 2) {
        if (mistake == 1) add_init(0, 0);
        if (mistake == 2) mul_bcast_rows_init(0, 0);
        if (repaired) mul_init(0, 0);
        mul_tiles(0, 0, 0, 0, 0);  // multiply
    } else if (mistake == 3) {
        copy_init(0, repaired, repaired);
        transpose_tile(0, 0, 0);  // transpose
    } else {
        copy_init(0);
        copy_tile(0, 0, 0);  // copy
    }
    if (mistake >= 4 && mistake <= 6) {
        if (mistake == 5 || (mistake == 4 && repaired)) rsqrt_tile_init();
        if (mistake == 6 && repaired) sqrt_tile_init();
        negative_tile_init();
        if (mistake > 4 && !repaired) recip_tile_init();
        negative_tile(0);
        rsqrt_tile(0);  // rsqrt
    }
    tile_regs_commit();
    tile_regs_wait();
    pack_tile<true>(0, 16, 0);  // last pack
    if (mistake == 10) {
        if (repaired) PACK(tensix_sync());
        PACK(*reinterpret_cast<volatile uint32_t*>(get_local_cb_interface(16).fifo_wr_ptr << 4) = 0);  // store
    }
    tile_regs_release();
    cb_pop_front(0, 1);
}
