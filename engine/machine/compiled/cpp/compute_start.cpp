// Stands in for the firmware around one thread of a compute kernel.
#include "defines_generated.h"
#include "compute_headers.h"
#include "own_settings.h"
#include "zones.h"

#include "enter_kernel.h"
#if defined(UCK_CHLKC_UNPACK)
#include "chlkc_unpack.cpp"
#elif defined(UCK_CHLKC_MATH)
#include "chlkc_math.cpp"
#else
#include "chlkc_pack.cpp"
#endif
#include "enter_library.h"

#include "profiler_macros.h"
#include "firmware.h"

uint32_t unp_cfg_context, pack_sync_tile_dst_ptr, math_sync_tile_dst_index, gl_alu_format_spec_reg, op_info_offset;

namespace ckernel {
uint32_t cfg_state_id, dest_offset_id;

static volatile uint32_t* registers_at(uint32_t address) { return reinterpret_cast<volatile uint32_t*>(address); }
volatile uint32_t* reg_base = registers_at(0xFFB10000);
volatile uint32_t* regfile = registers_at(REGFILE_BASE);
volatile uint32_t* pc_buf_base = registers_at(PC_BUF_BASE);
volatile uint32_t* mailbox_base[4] = {
    registers_at(TENSIX_MAILBOX0_BASE),
    registers_at(TENSIX_MAILBOX1_BASE),
    registers_at(TENSIX_MAILBOX2_BASE),
    registers_at(TENSIX_MAILBOX3_BASE),
};
}  // namespace ckernel

void start_processor() {
#if defined(UCK_CHLKC_MATH)
    zeroacc();
#elif defined(UCK_CHLKC_UNPACK)
    zerosrc();
    // A kernel may leave a debugging bit set, which changes how DST is addressed.
    *registers_at(RISCV_DEBUG_REG_DBG_FEATURE_DISABLE) = 0;
#endif
}
