// Comparisons give one bit a lane, and v_if switches lanes off with them.
#pragma once

namespace sfpi {

struct vBool {
    explicit vBool(uint32_t lanes) : lanes(lanes) {}
    template <impl_::IntegerVector T> vBool(const T& value);
    uint32_t lanes;
};

using vCond = vBool;

inline vBool operator&&(vBool a, vBool b) { return vBool(a.lanes & b.lanes); }
inline vBool operator||(vBool a, vBool b) { return vBool(a.lanes | b.lanes); }
inline vBool operator!(vBool a) { return vBool(~a.lanes); }

// It promises that a difference cannot overflow, which these chips take for granted in any case.
inline vBool nearby(vBool condition) { return condition; }

namespace impl_ {

enum Comparison { EQUAL, INTEGER_LESS, FLOAT_LESS };

inline vBool compare(Comparison how, Handle a, Handle b) { return vBool(ask<COMPARE, uint32_t>(how, a, b)); }

template <typename A, typename B> vBool integer_less(const A& a, const B& b) {
    constexpr bool sign_and_magnitude = std::is_base_of_v<vSMag, A> || std::is_base_of_v<vSMag, B>;
    return compare(sign_and_magnitude && !wormhole ? FLOAT_LESS : INTEGER_LESS, integer(a), integer(b));
}

class Branch {
public:
    ~Branch() {
        while (depth--) issue(SFPPOPC << 24);
    }
    void begin() { depth++, issue(SFPPUSHC << 24); }
    void otherwise() { issue(SFPCOMPC << 24); }
    void require(vBool condition) { ask<NARROW>(condition.lanes); }

private:
    unsigned depth = 0;
};

}  // namespace impl_

inline vBool operator==(vFloat a, vFloat b) { return impl_::compare(impl_::EQUAL, a.get(), b.get()); }
inline vBool operator!=(vFloat a, vFloat b) { return !(a == b); }
inline vBool operator<(vFloat a, vFloat b) { return impl_::compare(impl_::FLOAT_LESS, a.get(), b.get()); }
inline vBool operator>(vFloat a, vFloat b) { return b < a; }
inline vBool operator<=(vFloat a, vFloat b) { return !(b < a); }
inline vBool operator>=(vFloat a, vFloat b) { return !(a < b); }

#define TILESCOPE_INTEGER_COMPARISON(symbol, result) \
    template <typename A, typename B> requires impl_::Integers<A, B> vBool operator symbol(const A& a, const B& b) { return result; }

TILESCOPE_INTEGER_COMPARISON(==, impl_::compare(impl_::EQUAL, impl_::integer(a), impl_::integer(b)))
TILESCOPE_INTEGER_COMPARISON(!=, !(a == b))
TILESCOPE_INTEGER_COMPARISON(<, impl_::integer_less(a, b))
TILESCOPE_INTEGER_COMPARISON(>, b < a)
TILESCOPE_INTEGER_COMPARISON(<=, !(b < a))
TILESCOPE_INTEGER_COMPARISON(>=, !(a < b))

template <impl_::IntegerVector T> vBool::vBool(const T& value) : vBool(value != 0) {}

// All ones in the lanes where the condition holds, and zero in the others.
inline vUInt mask(vBool condition) {
    vUInt result = 0;
    impl_::Branch branch;
    branch.begin(), branch.require(condition);
    return result = -1;
}

}  // namespace sfpi

#define v_block { sfpi::impl_::Branch __branch; __branch.begin();
#define v_and(condition) __branch.require(condition);
#define v_endblock }
#define v_if(condition) v_block v_and(condition); {
#define v_else } __branch.otherwise(); {
#define v_elseif(condition) } __branch.otherwise(); __branch.begin(); v_and(condition); {
#define v_endif } }
