// Conversions between floats and integers, and to narrower formats.
#pragma once

namespace sfpi {

// The chips round ties away from zero, although the older name says otherwise.
enum class RoundMode { Nearest, NearestStochastic, Zero, NearestAway = Nearest, NearestEven = Nearest, Stochastic = NearestStochastic };

namespace impl_ {

// Older kernels give the mode as a number.
struct Rounding {
    constexpr Rounding(RoundMode mode = RoundMode::NearestStochastic) : mode(unsigned(mode)) {}
    constexpr Rounding(int mode) : mode(mode) {}
    unsigned mode;
};

inline Handle rounded(vVal v, unsigned conversion, Rounding rounding, Handle descale = {}) {
    return lanewise(SFPSTOCHRND, conversion, v.get(), descale, rounding.mode << 9);
}

template <typename To> constexpr unsigned conversion_to() {
    if constexpr (std::is_same_v<To, vFloat16a>) return SFPSTOCHRND_MOD1_FP32_TO_FP16A;
    else if constexpr (std::is_same_v<To, vFloat16b>) return SFPSTOCHRND_MOD1_FP32_TO_FP16B;
    else if constexpr (std::is_same_v<To, vUInt8>) return SFPSTOCHRND_MOD1_FP32_TO_UINT8;
    else if constexpr (std::is_same_v<To, vSMag8>) return SFPSTOCHRND_MOD1_FP32_TO_INT8;
    else if constexpr (std::is_same_v<To, vUInt16>) return SFPSTOCHRND_MOD1_FP32_TO_UINT16;
    else if constexpr (std::is_same_v<To, vSMag16>) return SFPSTOCHRND_MOD1_FP32_TO_INT16;
    else static_assert(false, "A float can be rounded only to a 16-bit or 8-bit type");
}

inline vFloat to_float(vVal magnitude, Rounding rounding) { return lanewise(SFPCAST, rounding.mode, magnitude.get()); }

struct FloatAndInteger : std::pair<vFloat, vInt> {
    operator vFloat() const { return first; }
    operator vInt() const { return second; }
};

}  // namespace impl_

TILESCOPE_DROPPED("convert") inline vFloat int32_to_float(impl_::vVal magnitude, impl_::Rounding rounding = {}) {
    return impl_::to_float(magnitude, rounding);
}

template <impl_::Vector To, impl_::Vector From> To convert(From v, impl_::Rounding rounding = {}) {
    if constexpr (std::is_same_v<To, From>) return v;
    else if constexpr (std::is_base_of_v<vFloat, From>) return To(impl_::rounded(v, impl_::conversion_to<To>(), rounding));
    else if constexpr (std::is_same_v<From, vInt>) return convert<To>(vSMag(impl_::other_encoding(v.get())), rounding);
    else if constexpr (std::is_base_of_v<vFloat, To>) return convert<To>(impl_::to_float(v, rounding), rounding);
    else if constexpr (std::is_same_v<To, vInt> && std::is_base_of_v<vSMag, From>) {
        // Negative zero becomes plain zero.
        vInt result = abs(v);
        v_if(as<vInt>(v) < 0) { result = -result; }
        v_endif;
        return result;
    } else return as<To>(v);
}

TILESCOPE_DROPPED("convert") inline vFloat float_to_fp16a(vFloat v, impl_::Rounding rounding = {}) { return convert<vFloat16a>(v, rounding); }
TILESCOPE_DROPPED("convert") inline vFloat float_to_fp16b(vFloat v, impl_::Rounding rounding = {}) { return convert<vFloat16b>(v, rounding); }
TILESCOPE_DROPPED("convert") inline vUInt float_to_uint8(vFloat v, impl_::Rounding rounding = {}) { return convert<vUInt8>(v, rounding); }
TILESCOPE_DROPPED("convert") inline vUInt float_to_uint16(vFloat v, impl_::Rounding rounding = {}) { return convert<vUInt16>(v, rounding); }
TILESCOPE_DROPPED("convert") inline vInt float_to_int8(vFloat v, impl_::Rounding rounding = {}) { return as<vInt>(convert<vSMag8>(v, rounding)); }
TILESCOPE_DROPPED("convert") inline vInt float_to_int16(vFloat v, impl_::Rounding rounding = {}) { return as<vInt>(convert<vSMag16>(v, rounding)); }

inline vUInt int32_to_uint8(vInt v, vUInt descale, impl_::Rounding rounding = {}) {
    return impl_::rounded(v, SFPSTOCHRND_MOD1_INT32_TO_UINT8, rounding, descale.get());
}
inline vInt int32_to_int8(vInt v, vUInt descale, impl_::Rounding rounding = {}) {
    return impl_::rounded(v, SFPSTOCHRND_MOD1_INT32_TO_INT8, rounding, descale.get());
}

// Adding 1.5 × 2²³ leaves the nearest whole number in the low bits.
inline impl_::FloatAndInteger round(vFloat v) {
    const vFloat shift = 12582912.0f, shifted = v + shift;
    return {{shifted - shift, as<vInt>(shifted) - as<vInt>(shift)}};
}

}  // namespace sfpi
