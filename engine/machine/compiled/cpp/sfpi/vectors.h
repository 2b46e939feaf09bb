// The vector types and their arithmetic.
#pragma once

namespace sfpi {
namespace impl_ {

class vVal {
public:
    vVal() = default;
    vVal(Handle handle) : handle(handle) {}
    vVal(const vVal&) = default;
    // Under v_if, the lanes that are switched off keep their old value.
    vVal& operator=(const vVal& other) {
        handle = ask<ASSIGN>(other.handle, handle);
        return *this;
    }
    Handle get() const { return handle; }

private:
    Handle handle = {};
};

template <typename T> concept Vector = std::is_base_of_v<vVal, T>;

// A type that promises a smaller range than its base has.
template <typename Base, int tag>
struct Narrow : Base {
    Narrow() = default;
    explicit Narrow(Handle handle) : Base(handle) {}
    template <typename Scalar> requires(std::is_constructible_v<Base, Scalar> && !requires(Scalar s) { s.get_register(); })
    explicit Narrow(Scalar value) : Base(value) {}
};

}  // namespace impl_

struct sFloat16a {
    explicit sFloat16a(std::integral auto bits) : bits(bits) {}
    uint32_t get() const { return bits; }
    uint16_t bits;
};

struct sFloat16b {
    explicit sFloat16b(std::integral auto bits) : bits(bits) {}
    explicit sFloat16b(std::floating_point auto value) : bits(std::bit_cast<uint32_t>(float(value)) >> 16) {}
    uint32_t get() const { return bits; }
    uint16_t bits;
};
using s2vFloat16a TILESCOPE_DROPPED("sFloat16a") = sFloat16a;
using s2vFloat16b TILESCOPE_DROPPED("sFloat16b") = sFloat16b;

struct vFloat : impl_::vVal {
    vFloat() = default;
    vFloat(impl_::Handle handle) : vVal(handle) {}
    vFloat(float value) : vVal(impl_::constant(std::bit_cast<uint32_t>(value))) {}
    vFloat(sFloat16b value) : vVal(impl_::constant(value.get() << 16)) {}
    vFloat(sFloat16a value) : vVal(impl_::constant((value.get() & 0x8000) << 16 | ((value.get() & 0x7FFF) + (112 << 10)) << 13)) {}
};

struct vUInt;
using vMag = impl_::Narrow<vUInt, 0>;

struct vInt : impl_::vVal {
    vInt() = default;
    vInt(impl_::Handle handle) : vVal(handle) {}
    template <typename T> requires(std::is_integral_v<T> || (std::is_enum_v<T> && std::is_convertible_v<T, int>))
    vInt(T value) : vVal(impl_::constant(value)) {}
    template <std::derived_from<vUInt> T> vInt(T other) : vVal(other.get()) {}
};

struct vUInt : impl_::vVal {
    vUInt() = default;
    vUInt(impl_::Handle handle) : vVal(handle) {}
    template <typename T> requires(std::is_integral_v<T> || (std::is_enum_v<T> && std::is_convertible_v<T, int>))
    vUInt(T value) : vVal(impl_::constant(value)) {}
    template <std::same_as<vInt> T> vUInt(T other) : vVal(other.get()) {}
};

struct vSMag : impl_::vVal {
    vSMag() = default;
    vSMag(impl_::Handle handle) : vVal(handle) {}
    vSMag(std::integral auto bits) : vVal(impl_::constant(bits)) {}
    template <std::derived_from<vMag> T> vSMag(T other) : vVal(other.get()) {}
};

using vFloat16a = impl_::Narrow<vFloat, 0>;
using vFloat16b = impl_::Narrow<vFloat, 1>;
using vUInt16 = impl_::Narrow<vMag, 0>;
using vUInt8 = impl_::Narrow<vUInt16, 0>;
using vSMag16 = impl_::Narrow<vSMag, 0>;
using vSMag8 = impl_::Narrow<vSMag16, 0>;

template <impl_::Vector To> To as(impl_::vVal vector) { return To(vector.get()); }
template <impl_::Vector To> TILESCOPE_DROPPED("as") To reinterpret(impl_::vVal vector) { return To(vector.get()); }

inline vFloat operator+(vFloat a) { return a; }
inline vFloat operator-(vFloat a) { return impl_::ask<impl_::NEGATE>(a.get()); }
inline vFloat operator+(vFloat a, vFloat b) { return impl_::ask<impl_::ADD>(a.get(), b.get()); }
inline vFloat operator-(vFloat a, vFloat b) { return impl_::ask<impl_::SUBTRACT>(a.get(), b.get()); }
inline vFloat operator*(vFloat a, vFloat b) { return impl_::ask<impl_::MULTIPLY>(a.get(), b.get()); }
#if TILESCOPE_SFPI >= 7085
// The vendor's compiler leaves out a multiplication by one, so a NaN keeps its sign.
inline vFloat operator*(vFloat a, float b) { return std::bit_cast<uint32_t>(b) == 0x3F800000 ? a : a * vFloat(b); }
inline vFloat operator*(float a, vFloat b) { return std::bit_cast<uint32_t>(a) == 0x3F800000 ? b : vFloat(a) * b; }
#endif
inline vFloat& operator+=(vFloat& a, vFloat b) { return a = a + b; }
inline vFloat& operator-=(vFloat& a, vFloat b) { return a = a - b; }
inline vFloat& operator*=(vFloat& a, vFloat b) { return a = a * b; }

namespace impl_ {

// The vector type that an operand stands for: itself, a constant register's type, or void for anything else.
template <typename T> auto vector_of(const T& operand) {
    if constexpr (Vector<T>) return operand;
    else if constexpr (requires { typename T::Holds; }) return typename T::Holds(operand);
}
template <typename T> using VectorOf = decltype(vector_of(std::declval<T>()));

template <typename T> concept IntegerVector = Vector<VectorOf<T>> && !std::is_base_of_v<vFloat, VectorOf<T>>;
template <typename T> concept IntegerOperand = IntegerVector<T> || std::is_convertible_v<T, vInt>;
template <typename A, typename B> concept Integers = (IntegerVector<A> && IntegerOperand<B>) || (IntegerOperand<A> && IntegerVector<B>);
template <typename T> constexpr bool is_signed = std::is_same_v<VectorOf<T>, vInt>;
template <typename T> constexpr bool is_magnitude = std::is_base_of_v<vMag, T>;
template <typename T> constexpr bool is_unsigned = std::is_same_v<VectorOf<T>, vUInt>;

// A sum is signed if it has a signed operand and no unsigned one. A magnitude goes with either.
template <typename A, typename B>
using Common = std::conditional_t<(is_signed<A> || is_signed<B>) && !is_unsigned<A> && !is_unsigned<B>, vInt, vUInt>;

template <typename T> Handle integer(const T& operand) {
    if constexpr (IntegerVector<T>) return vector_of(operand).get();
    else return vInt(operand).get();
}

template <typename T> Handle shifted(Handle value, T amount, bool right, bool arithmetic) {
    const unsigned mode = arithmetic && !wormhole ? 2 : 0;
    if constexpr (!IntegerVector<T>) return lanewise(SFPSHFT, mode | 1, {}, value, right ? -int(amount) : int(amount));
    else return lanewise(SFPSHFT, mode, right ? lanewise(SFPIADD, 6, constant(0), integer(amount)) : integer(amount), value);
}

}  // namespace impl_

#define TILESCOPE_INTEGER_OPERATOR(symbol, Result, opcode, mode)                                                      \
    template <typename A, typename B> requires impl_::Integers<A, B>                                                  \
    auto operator symbol(const A& a, const B& b) {                                                                    \
        return Result(impl_::lanewise(impl_::opcode, mode, impl_::integer(a), impl_::integer(b)));                    \
    }                                                                                                                 \
    template <impl_::IntegerVector A, impl_::IntegerOperand B> requires impl_::Vector<A>                              \
    A& operator symbol##=(A& a, const B& b) { return a = as<A>(a symbol b); }

namespace impl_ {
template <typename A, typename B> using Bits = std::conditional_t<is_magnitude<A> || is_magnitude<B>, vUInt, Common<A, B>>;
template <typename A, typename B> using Masked = std::conditional_t<is_magnitude<A> && !is_signed<B> && !is_unsigned<B>, vMag, Bits<A, B>>;
}
#define TILESCOPE_COMMON impl_::Common<A, B>
#define TILESCOPE_BITS impl_::Bits<A, B>
#define TILESCOPE_MASKED impl_::Masked<A, B>
TILESCOPE_INTEGER_OPERATOR(+, TILESCOPE_COMMON, SFPIADD, 4)
TILESCOPE_INTEGER_OPERATOR(-, TILESCOPE_COMMON, SFPIADD, 6)
TILESCOPE_INTEGER_OPERATOR(&, TILESCOPE_MASKED, SFPAND, 0)
TILESCOPE_INTEGER_OPERATOR(|, TILESCOPE_BITS, SFPOR, 0)
TILESCOPE_INTEGER_OPERATOR(^, TILESCOPE_BITS, SFPXOR, 0)

template <impl_::IntegerVector A> auto operator+(const A& a) { return impl_::vector_of(a); }
template <impl_::IntegerVector A> auto operator-(const A& a) { return 0 - a; }
template <impl_::IntegerVector A> auto operator~(const A& a) {
    return impl_::Common<A, A>(impl_::lanewise(impl_::SFPNOT, 0, impl_::integer(a)));
}

template <impl_::IntegerVector A, impl_::IntegerOperand B> auto operator<<(const A& a, const B& amount) {
    return impl_::Common<A, A>(impl_::shifted(impl_::integer(a), amount, false, impl_::is_signed<A>));
}
template <impl_::IntegerVector A, impl_::IntegerOperand B> auto operator>>(const A& a, const B& amount) {
    static_assert(!impl_::wormhole || !impl_::is_signed<A>, "Wormhole cannot shift a vInt to the right; shift a vUInt");
    using Result = std::conditional_t<impl_::is_magnitude<A>, vMag, impl_::Common<A, A>>;
    return Result(impl_::shifted(impl_::integer(a), amount, true, impl_::is_signed<A>));
}
template <impl_::IntegerVector A, impl_::IntegerOperand B> A& operator<<=(A& a, const B& b) { return a = as<A>(a << b); }
template <impl_::IntegerVector A, impl_::IntegerOperand B> A& operator>>=(A& a, const B& b) { return a = as<A>(a >> b); }

template <impl_::Vector A> A operator++(A& a) { return a += 1; }
template <impl_::Vector A> A operator--(A& a) { return a -= 1; }
template <impl_::Vector A> A operator++(A& a, int) { const A before = a; a += 1; return before; }
template <impl_::Vector A> A operator--(A& a, int) { const A before = a; a -= 1; return before; }

// The vendor's compiler takes this as a hint for its register allocator.
struct lreg_pressure {
    lreg_pressure(bool = true) {}
};

}  // namespace sfpi
