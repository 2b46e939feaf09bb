"""Rewrites the forms in ttnn's headers that only the vendor's compiler takes, and that mending.py cannot mend.

No repair adds or removes a line, so that lines still match the header that the user sees.
"""

import re

Repairs = tuple[tuple[bytes, bytes], ...]

OF_THE_API: Repairs = (
    # A function template is passed by its bare name.
    (rb"::ckernel::sfpu::FN,", rb"[](auto... given) { ::ckernel::sfpu::FN(given...); },"),
    # An attribute stands before a lambda's parameters. Every kernel would meet this one.
    (rb"\] __attribute__\(\(always_inline\)\) ?\(", rb"]("),
    # The replay buffer cannot hold SFPI code, whose vectors have no registers here. So that code becomes a function.
    (rb"inline constexpr int MAC_REPLAY_SLOT = 0;", rb"\g<0> inline void (*recorded_sfpi)();"),
    (rb"lltt::record<lltt::NoExec>\(MAC_REPLAY_SLOT.*((?:\n .*)*)", rb"recorded_sfpi = [] {\1 };"),
    (rb"lltt::replay\(MAC_REPLAY_SLOT.*", rb"recorded_sfpi();"),
    # In ttnn 0.68, the API includes the firmware's header that includes the kernel, a typedef is made short, and
    # the macro for an instruction has another name.
    (rb'#include "chlkc_list.h"', rb""),
    (rb"std::uint32_t short", rb"unsigned short"),
    (rb"(#define INSTRUCTION_WORD\(x\)).*", rb"\1 void(*(volatile unsigned long*)0xFFE40000 = unsigned(x))"),
    # It also has forms that later versions of SFPI dropped.
    (rb"sfpi::vInt _sfpu_is_fp16_zero_", rb"sfpi::vBool _sfpu_is_fp16_zero_"),
    (rb"sfpi::s2vFloat16::Format format = sfpi::s2vFloat16::fp16a;", rb""),
    (rb"s2vFloat16\((\w+), format\)", rb"s2vFloat16a(\1)"),
    (rb"s2vFloat16\((\w+)\)", rb"s2vFloat16b(\1)"),
    (rb"(lut\(\w+, l0, l1), imm2\)", rb"\1, sfpi::vUInt(imm2))"),
    (rb"val = (setsgn\(val - 1, 0\))", rb"val = reinterpret<vUInt>(\1)"),
    (rb"(sfpu::calculate_sfpu_(?:gcd|lcm)),", rb"\1<>,"),
)
OF_OPS: Repairs = (
    # clang matches no function template with an array of no elements, even in a branch that is never taken.
    (rb"(using \w+ = \w+\[)(\w+)\];", rb"\1\2 ? \2 : 1];"),
)
# The vendor's C library does not define these, so kernels use the names for constants of their own.
FREE_NAMES = (
    *("M_E", "M_LOG2E", "M_LOG10E", "M_LN10", "M_SQRT2", "M_SQRT1_2"),
    *("M_PI", "M_PI_2", "M_PI_4", "M_1_PI", "M_2_PI", "M_2_SQRTPI"),
)
ALL = OF_THE_API, OF_OPS, FREE_NAMES  # What was built with other repairs is built again.


def repaired(text: bytes, repairs: Repairs) -> bytes:
    for pattern, replacement in repairs:
        text = re.sub(pattern, replacement, text)
    return text
