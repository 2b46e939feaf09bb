// One fault for each value of choice(0), which choice(1) repairs. first_page() is the core's number.
#include "api/dataflow/dataflow_api.h"
#include "common.h"

using Word = volatile tt_l1_ptr uint32_t*;

uint64_t on_core(uint32_t number, uint32_t address) { return get_noc_addr(18 + number, 18, address); }

void fetch(uint32_t page, int from = 0) {
    noc_async_read_page(page, tensor(from), get_write_ptr(0));
    noc_async_read_barrier();
}

void store(uint32_t page) {
    noc_async_write_page(page, tensor(1), get_write_ptr(0));  // store
    noc_async_write_barrier();
}

void one_page(uint32_t me, bool repaired) {
    fetch(me);
    store(repaired ? 3 - me : 0);
}

void shift(uint32_t me, bool repaired) {
    fetch((me + 1) % 4, 1);
    if (repaired) {
        noc_semaphore_inc(on_core((me + 1) % 4, get_semaphore(0)), 1);
        noc_semaphore_wait((Word)get_semaphore(0), 1);
    }
    store(me);
}

void broadcast(uint32_t me, uint32_t laps, bool waits_for_ready, bool waits_for_data, bool in_order) {
    const uint32_t ready = get_semaphore(0), sent = get_semaphore(1), page = get_write_ptr(0);
    const uint64_t others = in_order ? get_noc_multicast_addr(19, 18, 21, 18, 0) : get_noc_multicast_addr(21, 18, 19, 18, 0);
    for (uint32_t lap = 0; lap < laps; lap++) {
        if (me == 0) {
            fetch(lap);
            if (waits_for_ready) {
                noc_semaphore_wait((Word)ready, 3);
                noc_semaphore_set((Word)ready, 0);
            }
            noc_async_write_multicast(page, others | page, TILE_BYTES, 3);  // multicast
            noc_semaphore_set((Word)sent, 1);
            noc_semaphore_set_multicast(sent, others | sent, 3);
            noc_async_write_barrier();
        } else {
            noc_semaphore_set((Word)sent, 0);
            noc_semaphore_inc(on_core(0, ready), 1);
            if (waits_for_data) {
                noc_semaphore_wait((Word)sent, 1);
            }
            store(me);
        }
    }
}

void many_reads(bool repaired) {
    for (uint32_t page = 0; page < 65; page++) {
        noc_async_read_page(page % 4, tensor(0), get_write_ptr(0) + page * TILE_BYTES);
    }
    if (repaired) {
        noc_async_read_barrier();
    }
    *(Word)get_write_ptr(1) = *(Word)get_write_ptr(0);  // load
    noc_async_read_barrier();
}

void early_store(bool repaired) {
    noc_async_read_page(0, tensor(0), get_write_ptr(0));
    *(Word)get_write_ptr(repaired ? 1 : 0) = 1;  // early store
    noc_async_read_barrier();
}

void other_noc(uint32_t me, bool repaired) {
    noc_async_read_page(me, tensor(0), get_write_ptr(0), 0, 0);
    noc_async_read_barrier(repaired ? 0 : 1);
    store(me);
}

void no_flush(uint32_t me, bool repaired) {
    cb_wait_front(1, 1);
    noc_async_write_page(me, tensor(1), get_read_ptr(1));
    noc_semaphore_inc(on_core(0, get_semaphore(0)), 1);
    if (repaired) {
        noc_async_writes_flushed();
    }
    cb_pop_front(1, 1);  // early pop
    noc_async_write_barrier();
}

void word_by_word(uint32_t me, bool repaired) {
    if (repaired) {
        noc_async_read_page(me, tensor(0), get_write_ptr(1));
        noc_async_read_barrier();
    }
    for (uint32_t word = 0; word < TILE_BYTES / 4; word++) {
        ((Word)get_write_ptr(0))[word] = ((Word)get_write_ptr(1))[word];
    }
    store(me);
}

void past_the_cb(bool repaired) {
    noc_async_read(tensor(0).get_noc_addr(0), get_write_ptr(1) + (repaired ? 0 : 1024), TILE_BYTES);  // overrun
    noc_async_read_barrier();
}

void undeclared(bool repaired) {
    noc_semaphore_inc(on_core(0, get_semaphore(repaired ? 1 : 2)), 1);  // undeclared
    noc_async_atomic_barrier();
}

void misaligned(bool repaired) {
    noc_async_read(tensor(0).get_noc_addr(0, repaired ? 32 : 8), get_write_ptr(0), 64);  // misaligned
    noc_async_read_barrier();
}

// Nothing new is loaded or fetched here, which must not make the barriers count for less.
void the_same_again(uint32_t me) {
    for (uint32_t lap = 0; lap < 4; lap++) {
        fetch(me + *(Word)get_semaphore(0) + *(Word)get_semaphore(0) + *(Word)get_semaphore(0));
    }
    store(me);
}

void kernel_main() {
    const uint32_t me = first_page();
    const bool repaired = choice(1);
    switch (choice(0)) {
        case 0: return one_page(me, repaired);
        case 1: return shift(me, repaired);
        case 2: return broadcast(me, 1, true, repaired, true);
        case 3: return broadcast(me, 3, true, repaired, true);
        case 4: return broadcast(me, 3, repaired, true, true);
        case 5: return broadcast(me, 1, true, true, repaired);
        case 6: return many_reads(repaired);
        case 7: return early_store(repaired);
        case 8: return other_noc(me, repaired);
        case 9: return no_flush(me, repaired);
        case 10: return word_by_word(me, repaired);
        case 11: return past_the_cb(repaired);
        case 12: return undeclared(repaired);
        case 13: return misaligned(repaired);
        default: return the_same_again(me);
    }
}
