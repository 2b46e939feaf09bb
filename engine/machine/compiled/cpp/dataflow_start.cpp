// Stands in for the firmware around a reader or a writer. The loader fills in the variables by name.
#include "dataflow_headers.h"
#include "own_settings.h"
#include "zones.h"

#include "enter_kernel.h"
#include <kernel_includes.hpp>
#include "enter_library.h"

#include "firmware.h"

DEFINE_AS_DECLARED(dram_bank_to_noc_xy);
DEFINE_AS_DECLARED(l1_bank_to_noc_xy);
DEFINE_AS_DECLARED(bank_to_dram_offset);
DEFINE_AS_DECLARED(bank_to_l1_offset);
DEFINE_AS_DECLARED(worker_logical_col_to_virtual_col);
DEFINE_AS_DECLARED(worker_logical_row_to_virtual_row);
DEFINE_AS_DECLARED(noc_reads_num_issued);
DEFINE_AS_DECLARED(noc_nonposted_writes_num_issued);
DEFINE_AS_DECLARED(noc_nonposted_writes_acked);
DEFINE_AS_DECLARED(noc_nonposted_atomics_acked);
DEFINE_AS_DECLARED(noc_posted_writes_num_issued);

void start_processor() {
    if constexpr (NOC_MODE == DM_DEDICATED_NOC) {
        noc_init(MEM_NOC_ATOMIC_RET_VAL_ADDR);
    } else {
        dynamic_noc_init();
        dynamic_noc_local_state_init();
    }
}
