// The functions of the vendor's compiler that kernels call directly, each of which stands for one instruction.
#pragma once

namespace sfpi::impl_::builtins {

inline Handle __builtin_rvtt_sfpmad(Handle a, Handle b, Handle c, unsigned mode) {
    return ask<MAD>(mode & 1 ? ask<NEGATE>(a) : a, b, mode & 2 ? ask<NEGATE>(c) : c);
}

inline Handle __builtin_rvtt_sfpiadd_v(Handle d, Handle c, unsigned mode) {
    const Handle sum = lanewise(SFPIADD, mode & SFPIADD_MOD1_ARG_2SCOMP_LREG_DST, c, d);
    if (!(mode & SFPIADD_MOD1_CC_NONE)) ask<NARROW>((mode & SFPIADD_MOD1_CC_GTE0 ? vInt(sum) >= 0 : vInt(sum) < 0).lanes);
    return sum;
}
inline Handle __builtin_rvtt_sfpiadd_i(Handle c, int addend, unsigned mode) {
    return __builtin_rvtt_sfpiadd_v(constant(addend), c, mode & ~SFPIADD_MOD1_ARG_2SCOMP_LREG_DST);
}

inline Handle __builtin_rvtt_sfpload(int row, unsigned format, unsigned address_mode) {
    return ask<LOAD>(transfer(SFPLOAD, row, format, address_mode));
}
inline void __builtin_rvtt_sfpstore(Handle v, int row, unsigned format, unsigned address_mode) {
    ask<STORE>(transfer(SFPSTORE, row, format, address_mode), v);
}

inline Handle __builtin_rvtt_sfpreadlreg(unsigned number) { return ask<READ>(number); }
inline void __builtin_rvtt_sfpwritelreg(Handle v, unsigned number) { ask<WRITE>(number, v); }
inline Handle __builtin_rvtt_sfpassign_lv(Handle old, Handle v) { return ask<ASSIGN>(v, old); }
inline void __builtin_rvtt_sfpnop() {}

inline Handle __builtin_rvtt_sfpmov(Handle v, unsigned mode) { return lanewise(SFPMOV, mode, v); }
inline Handle __builtin_rvtt_sfpabs(Handle v, unsigned mode) { return lanewise(SFPABS, mode, v); }
inline Handle __builtin_rvtt_sfpcast(Handle v, unsigned mode) { return lanewise(SFPCAST, mode, v); }
inline Handle __builtin_rvtt_sfpexman(Handle v, unsigned mode) { return lanewise(SFPEXMAN, mode, v); }
inline Handle __builtin_rvtt_sfpgt(Handle a, Handle b, unsigned mode) { return lanewise(SFPGT, mode, b, a); }
inline Handle __builtin_rvtt_sfple(Handle a, Handle b, unsigned mode) { return lanewise(SFPLE, mode, b, a); }
inline Handle __builtin_rvtt_sfpmul24(Handle a, Handle b, unsigned mode) { return lanewise(SFPMUL24, mode, a, b); }

}  // namespace sfpi::impl_::builtins

using namespace sfpi::impl_::builtins;
