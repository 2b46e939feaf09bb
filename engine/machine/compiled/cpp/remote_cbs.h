// What the firmware does for a launch that has global circular buffers.
#pragma once
#ifdef TILESCOPE_REMOTE_CBS
#include "internal/circular_buffer_init.h"
#endif

inline void set_up_remote_cbs() {
#if defined(TILESCOPE_REMOTE_CBS) && !defined(UCK_CHLKC_MATH)
    auto& launch = GET_MAILBOX_ADDRESS_DEV(launch[0])->kernel_config;
    auto settings = reinterpret_cast<uint32_t*>(launch.kernel_config_base[0] + launch.remote_cb_offset);
#ifdef COMPILE_FOR_BRISC
    // This processor also tells the other side of any pages that a new page size skips.
    noc_local_state_init(noc_index);
    experimental::setup_remote_cb_interfaces<true>(
        settings, launch.min_remote_cb_start_index, noc_index, noc_mode, true, write_at_cmd_buf);
#else
    experimental::setup_remote_cb_interfaces<false>(settings, launch.min_remote_cb_start_index, 0, 0, 0, 0);
#endif
#ifdef ALIGN_LOCAL_CBS_TO_REMOTE_CBS
    ALIGN_LOCAL_CBS_TO_REMOTE_CBS
#endif
#endif
}
