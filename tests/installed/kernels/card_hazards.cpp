// Two cores. The first choice is the hazard, and with the second it is repaired.
#include "api/dataflow/dataflow_api.h"
#include "common.h"

uint32_t l1, flag;
bool repaired;

volatile uint32_t* words(uint32_t address) { return reinterpret_cast<volatile uint32_t*>(address); }
uint64_t on_second(uint32_t address) { return get_noc_addr(choice(2), choice(3), address); }
uint64_t on_all(uint32_t address) { return get_noc_multicast_addr(choice(2), choice(3), choice(2), choice(3), address); }

void alone(uint32_t hazard) {
    const uint64_t page = tensor(0).get_noc_addr(0);
    if (hazard == 0) {
        words(l1)[0] = *words(l1 + (repaired ? 20 : 22));  // unaligned load
    } else if (hazard == 1) {
        *reinterpret_cast<volatile uint16_t*>(l1 + (repaired ? 2 : 3)) = 1;  // unaligned store
    } else if (hazard == 2) {
        noc_async_read(page, repaired ? l1 : 0x4000, 64);  // read into firmware
    } else if (hazard == 3) {
        *words(repaired ? get_arg_addr(1) : 0x100) = 1;  // store into firmware
    } else if (hazard == 4) {
        noc_async_read_one_packet(get_noc_addr(l1), l1 + 20480, repaired ? 8192 : 20480);  // large packet
    } else if (hazard == 5) {
        noc_async_read(page, l1, repaired);  // empty packet
    } else if (hazard == 6) {
        volatile uint32_t ids[4];
        for (uint32_t n = 0; n < 5u - repaired; n++) {
            ids[n] = 0;  // overrun
        }
    } else if (hazard == 7) {
        std::array<uint32_t, 3> sizes{};
        words(l1)[0] = sizes[repaired ? 2 : 4];  // past a std::array
    } else if (hazard == 8) {
        uint32_t scale;
        if (repaired) {
            scale = 2;
        }
        words(l1)[0] = scale;  // unset
    } else if (hazard == 9 && repaired) {
        words(l1)[0] = 5;
        *reinterpret_cast<volatile uint16_t*>(l1) = 9;
        words(l1)[1] = words(l1)[0];
    } else if (hazard == 9) {
        uint32_t* wide = reinterpret_cast<uint32_t*>(l1);
        uint16_t* narrow = reinterpret_cast<uint16_t*>(l1 + first_page());
        wide[0] = 5;
        narrow[0] = 9;
        wide[1] = wide[0];  // aliased
    }
    noc_async_read_barrier();
}

void send(uint32_t hazard) {
    const uint32_t there = l1 + TILE_BYTES;
    if (hazard == 10) {
        noc_async_write(l1, on_second(there), TILE_BYTES, noc_index, repaired ? NOC_UNICAST_WRITE_VC : 2);
    } else if (hazard <= 13) {
        noc_async_write_multicast(l1, on_all(there), TILE_BYTES, 1, hazard > 11);  // linked
    } else {
        noc_async_write(l1, on_second(there), TILE_BYTES);
    }
    if (hazard > 11 || (hazard == 11 && repaired)) {
        noc_async_write_barrier();
    }
    if (hazard == 13 || (hazard == 12 && repaired)) {
        noc_semaphore_set(words(flag), 1);
        noc_semaphore_set_multicast(flag, on_all(flag), 1, !repaired);  // left open
    } else if (hazard == 15) {
        noc_semaphore_set(words(flag), 1);
        noc_semaphore_set_remote(flag, on_second(flag));
        if (repaired) {
            noc_async_writes_flushed();
        }
        noc_semaphore_set(words(flag), 0);  // reset
    } else if (hazard == 16 && repaired) {
        noc_inline_dw_write<InlineWriteDst::L1>(on_second(flag), 1);
    } else if (hazard == 16) {
        noc_inline_dw_write<InlineWriteDst::REG>(on_second(flag), 1);  // inline
    } else {
        noc_semaphore_inc(on_second(flag), 1);  // signal
    }
    noc_async_write_barrier();
    noc_async_atomic_barrier();
}

void receive(uint32_t hazard) {
    if (hazard == 14 && !repaired) {
        const uint32_t* plain = reinterpret_cast<uint32_t*>(flag);
        while (*plain == 0) {}  // plain poll
    } else {
        while (*words(flag) == 0) {}
    }
    words(l1)[0] = *words(l1 + TILE_BYTES);
}

void kernel_main() {
    l1 = get_write_ptr(0), flag = get_semaphore(0), repaired = choice(1);
    noc_async_read_page(0, tensor(0), l1);
    noc_async_read_barrier();
    if (choice(0) >= 10) {
        (first_page() ? receive : send)(choice(0));
    } else if (!first_page()) {
        alone(choice(0));
    }
}
