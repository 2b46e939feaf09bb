// It is compiled only to learn where the fabric's tables lie, and that they are laid out as tilescope reads them.
#include <cstddef>
#include <cstdint>

#define ASSERT(...)
#define tt_l1_ptr
#include "core_config.h"
#include "dev_mem_map.h"
#include "hostdevcommon/fabric_common.h"

using tt::tt_fabric::routing_l1_info_t;
using Connection = tt::tt_fabric::fabric_connection_info_t;

// As CONNECTION in fabric_layout.py.
static_assert(sizeof(Connection) == 24 && offsetof(Connection, edm_buffer_base_addr) == 0);
static_assert(offsetof(Connection, edm_connection_handshake_addr) == 4);
static_assert(offsetof(Connection, edm_worker_location_info_addr) == 8);
static_assert(offsetof(Connection, buffer_index_semaphore_id) == 12 && offsetof(Connection, buffer_size_bytes) == 16);
static_assert(offsetof(Connection, edm_direction) == 18 && offsetof(Connection, num_buffers_per_channel) == 21);
// As machine/compiled/routers.py reads a route across a mesh.
static_assert(tt::tt_fabric::Routing2DCodec::ACTION_LOCAL_DELIVER == 32);
static_assert(offsetof(routing_l1_info_t, mesh_y_size) == offsetof(routing_l1_info_t, my_mesh_coord_y) + 2);

// An array's size in clang's listing is the value.
#define LISTED(name, value) \
    struct name {           \
        char bytes[value];  \
    };                      \
    int size_of_##name = sizeof(name)

LISTED(connections, MEM_TENSIX_FABRIC_CONNECTIONS_BASE);
LISTED(coordinates, MEM_TENSIX_ROUTING_TABLE_BASE + offsetof(routing_l1_info_t, my_mesh_coord_y));
LISTED(own_start, MEM_FABRIC_COUNTER_BASE);
LISTED(own_end, MEM_PACKET_HEADER_POOL_BASE + MEM_PACKET_HEADER_POOL_SIZE);
