// The library of functions on vectors.
#pragma once

namespace sfpi {

enum class ExponentMode { Unbiased, Biased, Debias = Unbiased, NoDebias = Biased };
enum class MantissaMode { WithUnitBit, FractionOnly, ImplicitOne = WithUnitBit };
enum class LZMode { All = 0, IgnoreSign = SFPLZ_MOD1_NOSGN_MASK };
enum class ShiftMode { Logical, Arithmetic };
enum class FractionalHalf { Low, High };
enum class RecipMode { All, IfNegative };
enum class LdexpMode { Correct, Fast };

namespace impl_ {
inline vInt biased_exponent(vFloat v) { return lanewise(SFPEXEXP, SFPEXEXP_MOD1_NODEBIAS, v.get()); }
}

inline vInt exexp(vFloat v, ExponentMode mode = ExponentMode::Unbiased) { return impl_::lanewise(impl_::SFPEXEXP, unsigned(mode), v.get()); }
inline vMag exman(vFloat v, MantissaMode mode = MantissaMode::FractionOnly) { return vMag(impl_::lanewise(impl_::SFPEXMAN, unsigned(mode), v.get())); }
TILESCOPE_DROPPED("exexp with ExponentMode::Biased") inline vInt exexp_nodebias(vFloat v) { return impl_::biased_exponent(v); }
TILESCOPE_DROPPED("exman with MantissaMode::WithUnitBit") inline vInt exman8(vFloat v) { return exman(v, MantissaMode::WithUnitBit); }
TILESCOPE_DROPPED("exman") inline vInt exman9(vFloat v) { return exman(v); }
inline vUInt exsgn(impl_::vVal v) { return as<vUInt>(v) >> 31; }

inline vFloat setexp(vFloat v, vInt exponent) { return impl_::lanewise(impl_::SFPSETEXP, 0, v.get(), exponent.get()); }
inline vFloat copyexp(vFloat v, vFloat from) { return impl_::lanewise(impl_::SFPSETEXP, 2, v.get(), from.get()); }
inline vFloat addexp(vFloat v, int amount) { return impl_::lanewise(impl_::SFPDIVP2, 1, v.get(), {}, amount); }
inline vFloat setman(vFloat v, impl_::vVal from) { return impl_::lanewise(impl_::SFPSETMAN, 0, v.get(), from.get()); }
inline vFloat setman(vFloat v, std::integral auto mantissa) { return setman(v, vUInt(mantissa)); }
TILESCOPE_DROPPED("copyman") inline vFloat setman(vFloat v, vFloat from) { return setman(v, as<vUInt>(from)); }
inline vFloat copyman(vFloat v, vFloat from) { return setman(v, as<vUInt>(from)); }

inline vFloat ldexp(vFloat v, vInt scale, LdexpMode mode = LdexpMode::Correct) {
    return mode == LdexpMode::Fast ? setexp(v, impl_::biased_exponent(v) + scale) : v * setexp(0.0f, scale + 127);
}
// Older versions add to the exponent in either mode, which is wrong for a zero and at an overflow.
inline vFloat ldexp(vFloat v, int scale, LdexpMode mode = LdexpMode::Correct) {
    return mode == LdexpMode::Fast || TILESCOPE_SFPI < 7085 ? addexp(v, scale) : ldexp(v, vInt(scale));
}

namespace impl_ {
// An unsigned vector that is given a sign becomes a sign and a magnitude.
template <typename T> using WithSign = std::conditional_t<std::is_base_of_v<vUInt, T>, vSMag, T>;
}

template <impl_::Vector T> auto copysgn(T v, impl_::vVal from) {
    return impl_::WithSign<T>(impl_::lanewise(impl_::SFPSETSGN, 0, v.get(), from.get()));
}
template <impl_::Vector T> auto setsgn(T v, int sign) { return impl_::WithSign<T>(impl_::lanewise(impl_::SFPSETSGN, 1, v.get(), {}, sign)); }
template <impl_::Vector T> TILESCOPE_DROPPED("copysgn") auto setsgn(T v, impl_::vVal from) { return copysgn(v, from); }
template <impl_::Vector T> auto setsgn2(T v, impl_::vVal lowest_bit) { return copysgn(v, as<vUInt>(lowest_bit) << 31); }

inline vFloat abs(vFloat v) { return impl_::lanewise(impl_::SFPABS, SFPABS_MOD1_FLOAT, v.get()); }
template <impl_::IntegerVector T> vMag abs(T v) {
    if constexpr (std::is_base_of_v<vSMag, T>) return as<vMag>(setsgn(v, 0));
    else return vMag(impl_::lanewise(impl_::SFPABS, SFPABS_MOD1_INT, impl_::integer(v)));
}

inline vMag lz(impl_::vVal v, LZMode mode = LZMode::All) { return vMag(impl_::lanewise(impl_::SFPLZ, unsigned(mode), v.get())); }
TILESCOPE_DROPPED("lz with LZMode::IgnoreSign") inline vInt lz_nosgn(impl_::vVal v) { return lz(v, LZMode::IgnoreSign); }

template <impl_::IntegerVector T, impl_::IntegerOperand Amount>
auto shft(T v, Amount amount, ShiftMode mode = impl_::is_signed<T> ? ShiftMode::Arithmetic : ShiftMode::Logical) {
    return impl_::Common<T, T>(impl_::shifted(impl_::integer(v), amount, false, mode == ShiftMode::Arithmetic));
}

inline vBool is_finite(vFloat v) { return impl_::biased_exponent(v) < 255; }
inline vBool is_nan(vFloat v) { return !is_finite(v) && exman(v) != 0; }
inline vBool is_inf(vFloat v) { return !is_finite(v) && exman(v) == 0; }
inline vBool is_normal(vFloat v) { return is_finite(v) && impl_::biased_exponent(v) != 0; }
inline vBool is_subnormal(vFloat v) { return impl_::biased_exponent(v) == 0 && exman(v) != 0; }
inline vBool is_zero(vFloat v) { return (as<vUInt>(v) << 1) == 0; }
inline vBool is_neg(vFloat v) { return as<vInt>(v) < 0; }
inline vBool is_pos(vFloat v) { return !is_neg(v); }

// Floats and sign-and-magnitude integers have the same order, which is the one that SFPSWAP knows.
template <impl_::Vector T> T min(T a, T b) { return T(impl_::lanewise(impl_::SFPSWAP, SFPSWAP_MOD1_VEC_MIN_MAX, b.get(), a.get())); }
template <impl_::Vector T> T max(T a, T b) { return T(impl_::lanewise(impl_::SFPSWAP, SFPSWAP_MOD1_VEC_MAX_MIN, b.get(), a.get())); }
inline vFloat min(vFloat a, float b) { return min(a, vFloat(b)); }
inline vFloat max(vFloat a, float b) { return max(a, vFloat(b)); }
inline vUInt min(vUInt a, unsigned b) { return int(b) < 0 ? max(a, vUInt(b)) : ~min(~a, vUInt(~b)); }
inline vUInt max(vUInt a, unsigned b) { return int(b) < 0 ? min(a, vUInt(b)) : ~max(~a, vUInt(~b)); }
template <impl_::Vector T> std::pair<T, T> min_max(T a, T b) { return {min(a, b), max(a, b)}; }
// A bit or a byte of `rows` stands for each row of eight lanes in which the larger comes first.
template <impl_::Vector T> std::pair<T, T> min_max(T a, T b, uint32_t rows) {
    uint32_t lanes = rows > 15 ? rows : 0;
    for (unsigned row = 0; row < 4 && rows <= 15; row++) lanes |= (rows >> row & 1) * 255 << 8 * row;
    auto result = min_max(a, b);
    v_if(vBool(lanes)) { result = std::pair(result.second, result.first); }
    v_endif;
    return result;
}
template <impl_::Vector T> T clamp(T v, T lowest, T highest) { return min(max(v, lowest), highest); }
inline vFloat clamp(vFloat v, float lowest, float highest) { return min(max(v, lowest), highest); }
inline vUInt clamp(vUInt v, unsigned lowest, unsigned highest) { return min(max(v, lowest), highest); }
inline vFloat symmetric_clamp(vFloat v, float bound) { return copysgn(min(abs(v), bound), v); }
inline vFloat rectified_linear_unit(vFloat v) { return max(v, 0.0f); }

template <impl_::Vector T> void swap(T& a, T& b) {
    const T first = a;
    a = b, b = first;
}
template <impl_::Vector T> TILESCOPE_DROPPED("swap") void vec_swap(T& a, T& b) { sfpi::swap(a, b); }
template <impl_::Vector T> TILESCOPE_DROPPED("min_max") void vec_min_max(T& a, T& b) {
    const auto [smaller, larger] = min_max(a, b);
    a = smaller, b = larger;
}
#if TILESCOPE_SFPI < 7064
template <impl_::Vector T> void vec_max_min(T& a, T& b) { vec_min_max(b, a); }
#endif

inline vFloat polynomial(vFloat) { return 0.0f; }
vFloat polynomial(vFloat, auto constant) { return constant; }
vFloat polynomial(vFloat x, auto constant, auto next, auto... rest) { return vFloat(constant) + x * polynomial(x, next, rest...); }

inline impl_::Handle subvec_shflror1(impl_::vVal v) { return impl_::lanewise(impl_::SFPSHFT2, SFPSHFT2_MOD1_SUBVEC_SHFLROR1, v.get()); }
inline impl_::Handle subvec_shflshr1(impl_::vVal v) { return impl_::lanewise(impl_::SFPSHFT2, SFPSHFT2_MOD1_SUBVEC_SHFLSHR1, v.get()); }

template <impl_::Vector T> void subvec_transp(T& a, T& b, T& c, T& d) {
    T* const rows[] = {&a, &b, &c, &d};
    for (unsigned row = 0; row < 4; row++) l_reg[LRegs(row)] = *rows[row];
    impl_::issue(impl_::SFPTRANSP << 24);
    for (unsigned row = 0; row < 4; row++) *rows[row] = T(impl_::ask<impl_::READ>(row));
}

#ifndef ARCH_WORMHOLE
inline vMag fractional_mul(impl_::vVal a, impl_::vVal b, FractionalHalf half = FractionalHalf::Low) {
    return vMag(impl_::lanewise(impl_::SFPMUL24, unsigned(half), a.get(), b.get()));
}
inline vFloat approx_recip(vFloat v, RecipMode mode = RecipMode::All) { return impl_::lanewise(impl_::SFPARECIP, unsigned(mode), v.get(), v.get()); }
template <bool everywhere> TILESCOPE_DROPPED("RecipMode") vFloat approx_recip(vFloat v) {
    return approx_recip(v, everywhere ? RecipMode::All : RecipMode::IfNegative);
}
inline vFloat approx_exp(vFloat v) { return impl_::lanewise(impl_::SFPARECIP, SFPARECIP_MOD1_EXP, v.get()); }
inline vInt rand() { return impl_::lanewise(impl_::SFPMOV, SFPMOV_MOD1_CONFIG, {}); }
#endif

}  // namespace sfpi
