// Piecewise linear functions, whose slopes and intercepts lie in fixed registers of the vector unit.
#pragma once

namespace sfpi {

enum class LutSign { Update = 0, Retain = 4 };
enum class LutMode { Fp8x3, Fp16x3, Fp32x3, Fp16x6_HWM3, Fp16x6_HWM4 };

namespace impl_ {

// A sign, a 3-bit exponent that counts down from 1, and 4 bits of fraction. All ones stands for zero.
constexpr uint32_t table_byte(float value) {
    const uint32_t bits = std::bit_cast<uint32_t>(value) + (1 << 18), exponent = bits >> 23 & 255;
    return exponent < 120 ? 0xFF : bits >> 31 << 7 | (exponent > 127 ? 15 : (127 - exponent) << 4 | (bits >> 19 & 15));
}

// As float16, but the largest exponent stands for zero.
constexpr uint32_t table_half(float value) {
    const uint32_t bits = std::bit_cast<uint32_t>(value) + (1 << 12), exponent = bits >> 23 & 255;
    return exponent < 112 ? 0x7C00 : bits >> 31 << 15 | (exponent > 142 ? 0x7BFF : (exponent - 112) << 10 | (bits >> 13 & 0x3FF));
}

// Which two numbers share a word: a piece's slope and intercept, or the slopes or the intercepts of two pieces.
enum Pairing { PIECE, SLOPES, INTERCEPTS };

template <unsigned width, Pairing pairing>
struct ScalarPair {
    explicit constexpr ScalarPair(std::integral auto first, std::integral auto second)
        : bits(pairing == PIECE ? uint32_t(first) << width | second : uint32_t(second) << width | first) {}
    constexpr ScalarPair(float first, float second) : ScalarPair(code(first), code(second)) {}
    template <std::same_as<ScalarPair<width, PIECE>> Piece>
    constexpr ScalarPair(Piece first, Piece second) : ScalarPair(part(first.bits), part(second.bits)) {}
    constexpr uint32_t get() const { return bits; }
    static constexpr uint32_t code(float value) { return width == 8 ? table_byte(value) : table_half(value); }
    static constexpr uint32_t part(uint32_t piece) { return pairing == SLOPES ? piece >> 16 : piece & 0xFFFF; }
    uint32_t bits;
};

template <unsigned width, Pairing pairing>
struct VectorPair : vVal {
    explicit VectorPair(Handle handle) : vVal(handle) {}
    explicit VectorPair(ScalarPair<width, pairing> pair) : vVal(constant(pair.bits)) {}
    VectorPair(auto first, auto second) : VectorPair(ScalarPair<width, pairing>(first, second)) {}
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

inline vFloat look_up_wide(LutMode mode, LutSign sign, vFloat v, std::initializer_list<vVal> entries) {
    const unsigned kind = mode == LutMode::Fp32x3 ? 0 : mode == LutMode::Fp16x6_HWM3 ? 2 : mode == LutMode::Fp16x6_HWM4 ? 3 : 10;
    // With three pieces of 16 bits, the chip takes the number of the result's register from register 7.
    if (mode == LutMode::Fp16x3) l_reg[LRegs::LReg7] = vUInt(3);
    return look_up(SFPLUTFP32 << 24 | 3 << 4 | kind | unsigned(sign), v, entries);
}

}  // namespace impl_

using sLut8si = impl_::ScalarPair<8, impl_::PIECE>;
using sLut16si = impl_::ScalarPair<16, impl_::PIECE>;
using sLut16ss = impl_::ScalarPair<16, impl_::SLOPES>;
using sLut16ii = impl_::ScalarPair<16, impl_::INTERCEPTS>;
using vLut8si = impl_::VectorPair<8, impl_::PIECE>;
using vLut16si = impl_::VectorPair<16, impl_::PIECE>;
using vLut16ss = impl_::VectorPair<16, impl_::SLOPES>;
using vLut16ii = impl_::VectorPair<16, impl_::INTERCEPTS>;

struct sLut32si {
    constexpr sLut32si(float slope, float intercept) : slope(slope), intercept(intercept) {}
    float slope, intercept;
};

struct vLut32si {
    vLut32si(vFloat slope, vFloat intercept) : slope(slope), intercept(intercept) {}
    vLut32si(sLut32si piece) : slope(piece.slope), intercept(piece.intercept) {}
    vFloat slope, intercept;
};

template <LutMode mode = LutMode::Fp8x3> requires(mode == LutMode::Fp8x3)
vFloat lut(vFloat v, vLut8si a, vLut8si b, vLut8si c, LutSign sign = LutSign::Retain) {
    return impl_::look_up(impl_::SFPLUT << 24 | 3 << 20 | unsigned(sign) << 16, v, {a, b, c});
}
template <LutMode mode = LutMode::Fp16x3> requires(mode == LutMode::Fp16x3)
vFloat lut(vFloat v, vLut16si a, vLut16si b, vLut16si c, LutSign sign = LutSign::Retain) {
    return impl_::look_up_wide(mode, sign, v, {a, b, c});
}
template <LutMode mode = LutMode::Fp32x3> requires(mode == LutMode::Fp32x3)
vFloat lut(vFloat v, vLut32si a, vLut32si b, vLut32si c, LutSign sign = LutSign::Retain) {
    return impl_::look_up_wide(mode, sign, v, {a.slope, b.slope, c.slope, a.intercept, b.intercept, c.intercept});
}
template <LutMode mode = LutMode::Fp16x6_HWM3> requires(mode == LutMode::Fp16x6_HWM3 || mode == LutMode::Fp16x6_HWM4)
vFloat lut(vFloat v, vLut16ss s01, vLut16ii i01, vLut16ss s23, vLut16ii i23, vLut16ss s45, vLut16ii i45, LutSign sign = LutSign::Retain) {
    return impl_::look_up_wide(mode, sign, v, {s01, s23, s45, i01, i23, i45});
}

// The older forms take the tables as plain vectors.
inline vFloat lut(vFloat v, vUInt a, vUInt b, vUInt c, LutSign sign = LutSign::Retain) {
    return lut(v, as<vLut8si>(a), as<vLut8si>(b), as<vLut8si>(c), sign);
}
inline vFloat lut_sign(vFloat v, vUInt a, vUInt b, vUInt c) { return lut(v, a, b, c, LutSign::Update); }

inline vFloat lut2(vFloat v, vUInt a, vUInt b, vUInt c) { return impl_::look_up_wide(LutMode::Fp16x3, LutSign::Retain, v, {a, b, c}); }
inline vFloat lut2_sign(vFloat v, vUInt a, vUInt b, vUInt c) { return impl_::look_up_wide(LutMode::Fp16x3, LutSign::Update, v, {a, b, c}); }

template <impl_::Vector T> vFloat lut2(vFloat v, T a0, T a1, T a2, T b0, T b1, T b2, int table = 1, LutSign sign = LutSign::Retain) {
    const LutMode mode = std::is_same_v<T, vFloat> ? LutMode::Fp32x3 : table == 1 ? LutMode::Fp16x6_HWM3 : LutMode::Fp16x6_HWM4;
    return impl_::look_up_wide(mode, sign, v, {a0, a1, a2, b0, b1, b2});
}
template <impl_::Vector T> vFloat lut2_sign(vFloat v, T a0, T a1, T a2, T b0, T b1, T b2, int table = 1) {
    return lut2(v, a0, a1, a2, b0, b1, b2, table, LutSign::Update);
}

}  // namespace sfpi
