// The functions of the API that need the most vectors at once. The vendor's compiler builds them all.
#include "api/compute/atan2.h"
#include "api/compute/binary_remainder.h"
#include "api/compute/common.h"
#include "api/compute/compute_kernel_api.h"
#include "api/compute/div_int32_floor.h"
#include "api/compute/eltwise_binary_sfpu.h"
#include "api/compute/eltwise_unary/eltwise_unary.h"
#include "api/compute/eltwise_unary/erfinv.h"
#include "api/compute/eltwise_unary/exp.h"
#include "api/compute/eltwise_unary/gelu.h"
#include "api/compute/eltwise_unary/i1.h"
#include "api/compute/eltwise_unary/trigonometry.h"
#include "api/compute/tile_move_copy.h"

#define RUN(name, ...) name##_init(), name(__VA_ARGS__)

void kernel_main() {
    init_sfpu(0, 16);
    cb_wait_front(0, 1);
    cb_wait_front(1, 1);
    cb_reserve_back(16, 1);
    tile_regs_acquire();
    copy_tile(0, 0, 0);
    copy_tile(1, 0, 1);
    RUN(asin_tile, 0), RUN(acos_tile, 0), RUN(tan_tile, 0), RUN(sinh_tile, 0), RUN(asinh_tile, 0), RUN(exp_tile, 0);
    RUN(tanh_tile, 0), RUN(erfinv_tile, 0), RUN(i1_tile, 0), RUN(gelu_tile, 0), RUN(log_tile, 0), RUN(expm1_tile, 0);
    RUN(power_tile, 0, 0x3FC00000), RUN(power_binary_tile, 0, 1, 0), RUN(atan2_binary_tile, 0, 1, 0);
    RUN(div_int32_floor_tile, 0, 1, 0), RUN(remainder_int32_tile, 0, 1, 0);
    tile_regs_commit();
    tile_regs_wait();
    pack_tile(0, 16);
    tile_regs_release();
    cb_push_back(16, 1);
    cb_pop_front(0, 1);
    cb_pop_front(1, 1);
}
