// In a user's kernel, the compiler calls this before an access with an index that lies outside its array.
#pragma once

extern "C" void __ubsan_handle_out_of_bounds(const void* description, uint32_t index) {
    tilescope::ask(tilescope::INDEX_PAST_ARRAY, index, description);
}
