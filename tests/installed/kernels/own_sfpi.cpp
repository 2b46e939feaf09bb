// The user's own vector code: a - b where a is the smaller, and a * b + 1 elsewhere.
#include "api/compute/common.h"
#include "api/compute/eltwise_unary/eltwise_unary.h"
#include "api/compute/tile_move_copy.h"
#include "common.h"

#ifdef TRISC_MATH
#include "llk_math_eltwise_unary_sfpu_params.h"

void combine() {
    for (int row = 0; row < 8; row++) {
        sfpi::vFloat a = sfpi::dst_reg[0], b = sfpi::dst_reg[32], result = a * b + 1.0f;
        v_if(a < b) { result = a - b; }
        v_endif;
        sfpi::dst_reg[0] = result;
        sfpi::dst_reg++;
    }
    if (choice(4)) TTI_SFPLOADMACRO(0, 0, 0, 0);  // unmodelled
}
#endif

void kernel_main() {
    init_sfpu(0, 16);
    cb_wait_front(0, 1);
    cb_wait_front(1, 1);
    cb_reserve_back(16, 1);
    tile_regs_acquire();
    copy_tile(0, 0, 0);
    copy_tile(1, 0, 1);
    MATH((_llk_math_eltwise_unary_sfpu_params_(combine, 0, VectorMode::RC)));  // vector code
    tile_regs_commit();
    tile_regs_wait();
    pack_tile(0, 16);
    tile_regs_release();
    cb_push_back(16, 1);
    cb_pop_front(0, 1);
    cb_pop_front(1, 1);
}
