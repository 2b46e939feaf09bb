// What the firmware of every processor owns, and the entry point.
#pragma once
#include "array_bounds.h"
#include "internal/circular_buffer_interface.h"
#include "remote_cbs.h"

#define DEFINE_AS_DECLARED(name) decltype(name) name

CBInterface cb_interface[NUM_CIRCULAR_BUFFERS];
uint32_t *rta_l1_base, *crta_l1_base, *sem_l1_base[ProgrammableCoreType::COUNT];
uint8_t my_x[2], my_y[2], my_logical_x_, my_logical_y_, my_relative_x_, my_relative_y_;

// This is the only piece of libc++ that is not in a header.
void std::__libcpp_verbose_abort(const char*, ...) noexcept { __builtin_trap(); }

void start_processor();

extern "C" {
extern void (*__init_array_start[])(), (*__init_array_end[])();

void _start() {
    for (auto construct = __init_array_start; construct != __init_array_end; construct++) {
        (*construct)();
    }
    start_processor();
    set_up_remote_cbs();
    tilescope::ask(tilescope::READY);
    kernel_main();
    tilescope::ask(tilescope::EXIT);
}
}
