// The choices are: the block size, the site to change, the change, and at which use it applies (0 for every use).
#pragma once
#include "common.h"

enum Change { REMOVE, TWICE, ONE_MORE, ONE_LESS };

struct Mutant {
    uint32_t uses = 0;

    // How often to make the call at a site, and with how many pages.
    void plan(uint32_t site, uint32_t& times, uint32_t& pages) {
        times = 1, pages = choice(0);
        if (site == choice(1) && (++uses == choice(3) || choice(3) == 0)) {
            times = choice(2) == REMOVE ? 0 : choice(2) == TWICE ? 2 : 1;
            pages += choice(2) == ONE_MORE ? 1 : choice(2) == ONE_LESS ? -1 : 0;
        }
    }
};

#define AT(site, call)                    \
    do {                                  \
        uint32_t times, pages;            \
        mutant.plan(site, times, pages);  \
        for (; times; times--) call;      \
    } while (0)
