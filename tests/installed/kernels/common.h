// Runtime arguments: the first page, the page count, and then what the test chooses.
#pragma once

inline uint32_t first_page() { return get_arg_val<uint32_t>(0); }
inline uint32_t page_count() { return get_arg_val<uint32_t>(1); }
inline uint32_t choice(int number) { return get_arg_val<uint32_t>(2 + number); }

constexpr uint32_t TILE_BYTES = 2048;

#ifndef COMPILE_FOR_TRISC
// Every tensor of these tests is interleaved in DRAM, so they share their compile-time arguments.
inline auto tensor(int number) { return TensorAccessor(TensorAccessorArgs<0>(), get_common_arg_val<uint32_t>(number)); }
#endif
