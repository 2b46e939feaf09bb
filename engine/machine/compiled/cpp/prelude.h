// Makes clang, libc++ and musl look like the gcc and newlib that ttnn's headers expect. It is precompiled.
#pragma once

// In newlib these are longs, and overloads such as std::min(x, 1ul) depend on that.
#define __DEFINED_int32_t
#define __DEFINED_uint32_t
typedef long int32_t;
typedef unsigned long uint32_t;
#define uint musl_uint
#include <sys/types.h>
#undef uint

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <climits>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <new>
#include <optional>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

// Nearly every kernel's arguments need these, and they are slow to instantiate.
namespace tilescope {
constexpr std::pair<std::string_view, uint32_t> named_arguments[] = {{"a", 1}, {"ab", 1u}};
static_assert(named_arguments[0].first != named_arguments[1].first && named_arguments[0].first == "a");
template <size_t... counts>
constexpr size_t total(std::index_sequence<counts...>) { return (std::array<uint32_t, counts + 1>{}[0] + ...); }
static_assert(total(std::make_index_sequence<48>()) == 0);
}  // namespace tilescope

// The vendor's library uses this name for a variable.
#undef M_LN2

// A call from a kernel to the API must stay a call, since it is a step. libc++ spells the attribute another way.
#define always_inline unused

#include "print.h"
#ifdef TILESCOPE_COMPUTE
#include "sfpi.h"
#endif
