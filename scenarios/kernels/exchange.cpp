// One worker's share of an exchange of tiles between two neighbouring chips.
#include "api/dataflow/dataflow_api.h"
#include "tt_metal/fabric/hw/inc/linear/addrgen_api.h"
#include "tt_metal/fabric/hw/inc/linear/api.h"

using namespace tt::tt_fabric;
using namespace tt::tt_fabric::linear::experimental;

constexpr bool ALWAYS_SIGNALS = get_compile_time_arg_val(0);
constexpr uint32_t CB = 0, TILE_BYTES = 2048, ONE_HOP = 1;

void kernel_main() {
    constexpr auto layout = TensorAccessorArgs<1>();
    size_t next = 0;
    const auto input = TensorAccessor(layout, get_arg_val<uint32_t>(next++), TILE_BYTES);
    const auto output = TensorAccessor(layout, get_arg_val<uint32_t>(next++), TILE_BYTES);
    const uint32_t arrived = get_arg_val<uint32_t>(next++);
    const uint32_t first = get_arg_val<uint32_t>(next++), count = get_arg_val<uint32_t>(next++);
    auto link = WorkerToFabricEdmSender::build_from_args<ProgrammableCoreType::TENSIX>(next);
    auto header = PacketHeaderPool::allocate_header();
    const uint32_t tile = get_write_ptr(CB);
    link.open();
    for (uint32_t page = first; page < first + count; page++) {
        noc_async_read_page(page, input, tile);
        noc_async_read_barrier();
        const uint64_t target = linear::addrgen_detail::get_noc_address(output, page, 0);
        fabric_unicast_noc_unicast_write(&link, header, tile, TILE_BYTES, {target}, ONE_HOP);
        noc_async_writes_flushed();
    }
    if (count > 0 || ALWAYS_SIGNALS) {
        const uint64_t twin = safe_get_noc_addr(my_x[0], my_y[0], arrived, 0);
        fabric_unicast_noc_unicast_atomic_inc(&link, header, {twin, 1}, ONE_HOP);
    }
    link.close();
    noc_semaphore_wait(reinterpret_cast<volatile uint32_t*>(arrived), 1);
    noc_async_write_barrier();
}
