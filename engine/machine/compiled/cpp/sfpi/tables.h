// Piecewise linear functions, whose slopes and intercepts lie in fixed registers of the vector unit.
#pragma once

namespace sfpi {

enum class LutSign { Update = 0, Retain = 4 };

namespace impl_ {

// A sign, a 3-bit exponent that counts down from 1, and 4 bits of fraction. All ones stands for zero.
constexpr uint32_t table_byte(float value) {
    const uint32_t bits = std::bit_cast<uint32_t>(value) + (1 << 18), exponent = bits >> 23 & 255;
    return exponent < 120 ? 0xFF : bits >> 31 << 7 | (127 - exponent) << 4 | (bits >> 19 & 15);
}

// As float16, but the largest exponent stands for zero.
constexpr uint32_t table_half(float value) {
    const uint32_t bits = std::bit_cast<uint32_t>(value) + (1 << 12), exponent = bits >> 23 & 255;
    return exponent < 112 ? 0x7C00 : bits >> 31 << 15 | (exponent - 112) << 10 | (bits >> 13 & 0x3FF);
}

template <int tag>
struct TableHalves : vVal {
    explicit TableHalves(Handle handle) : vVal(handle) {}
    TableHalves(float first, float second) : vVal(constant(table_half(second) << 16 | table_half(first))) {}
};

// The first three entries go to registers 0 to 2 and the others to 4 to 6. Register 3 takes the input and the result.
inline vFloat look_up(uint32_t word, vFloat v, std::initializer_list<vVal> entries) {
    unsigned number = 0;
    for (const vVal& entry : entries) {
        l_reg[LRegs(number)] = entry;
        number += number == 2 ? 2 : 1;
    }
    l_reg[LRegs::LReg3] = v;
    issue(word);
    return ask<READ>(3);
}

inline uint32_t wide_table(unsigned kind, LutSign sign) { return SFPLUTFP32 << 24 | 3 << 4 | kind | unsigned(sign); }

}  // namespace impl_

struct vLut8si : impl_::vVal {
    explicit vLut8si(impl_::Handle handle) : vVal(handle) {}
    vLut8si(float slope, float intercept) : vVal(impl_::constant(impl_::table_byte(slope) << 8 | impl_::table_byte(intercept))) {}
};
using vLut16ss = impl_::TableHalves<0>;
using vLut16ii = impl_::TableHalves<1>;

inline vFloat lut(vFloat v, impl_::vVal a, impl_::vVal b, impl_::vVal c, LutSign sign = LutSign::Retain) {
    return impl_::look_up(impl_::SFPLUT << 24 | 3 << 20 | unsigned(sign) << 16, v, {a, b, c});
}
inline vFloat lut_sign(vFloat v, vUInt a, vUInt b, vUInt c) { return lut(v, a, b, c, LutSign::Update); }

inline vFloat lut(vFloat v, vLut16ss s01, vLut16ii i01, vLut16ss s23, vLut16ii i23, vLut16ss s45, vLut16ii i45, LutSign sign = LutSign::Retain) {
    return impl_::look_up(impl_::wide_table(2, sign), v, {s01, s23, s45, i01, i23, i45});
}

template <impl_::Vector T> vFloat lut2(vFloat v, T a0, T a1, T a2, T b0, T b1, T b2, int mode = 1, LutSign sign = LutSign::Retain) {
    const unsigned kind = std::is_same_v<T, vFloat> ? 0 : mode == 1 ? 2 : 3;
    return impl_::look_up(impl_::wide_table(kind, sign), v, {a0, a1, a2, b0, b1, b2});
}
template <impl_::Vector T> vFloat lut2_sign(vFloat v, T a0, T a1, T a2, T b0, T b1, T b2, int mode = 1) {
    return lut2(v, a0, a1, a2, b0, b1, b2, mode, LutSign::Update);
}

}  // namespace sfpi
