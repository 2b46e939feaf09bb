// Prints as releases with a stream do.
#include "api/dataflow/dataflow_api.h"
#include "api/debug/dprint.h"

void kernel_main() {
    DPRINT << "n=" << SETW(4) << 255 << ' ' << HEX() << 255 << ' ' << BF16(0x3FC0) << ENDL();
    DPRINT << FIXED() << SETPRECISION(2) << 0.5f << ENDL();
}
