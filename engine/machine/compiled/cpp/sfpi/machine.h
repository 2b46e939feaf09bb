// A vector is a handle to 32 lanes that the machine keeps and never changes, so no register allocator is needed.
// Custom RISC-V instructions make new vectors from old ones; tensix/vector/handles.py runs them.
#pragma once

#define sfpi_inline inline

// TILESCOPE_SFPI is the version that this release of ttnn is built with: 7089 stands for 7.89.
#if TILESCOPE_SFPI >= 7085
#define TILESCOPE_DROPPED(instead) __attribute__((unavailable("this release's SFPI has dropped it; use " instead)))
#else
#define TILESCOPE_DROPPED(instead)
#endif

namespace sfpi::impl_ {

#ifdef ARCH_WORMHOLE
constexpr bool wormhole = true;
#else
constexpr bool wormhole = false;
#endif

enum class Handle : uint32_t {};
using sfpu_t = Handle;

enum Request { LANEWISE, MAD, MULTIPLY, ADD, SUBTRACT, NEGATE, ASSIGN, CONSTANT, COMPARE, NARROW, LOAD, STORE, READ, WRITE };

template <Request request, typename Result = Handle, typename A, typename B = int, typename C = int>
inline Result ask(A a, B b = 0, C c = 0) {
    uint32_t result;
    asm volatile(".insn r4 0x0B, %4, %5, %0, %z1, %z2, %z3"
                 : "=r"(result)
                 : "rJ"(uint32_t(a)), "rJ"(uint32_t(b)), "rJ"(uint32_t(c)), "n"(request & 7), "n"(request >> 3));
    return Result(result);
}

// The numbers of the Tensix instructions that SFPI stands for.
enum Opcode : uint32_t {
    INCRWC = 0x38, SFPLOAD = 0x70, SFPSTORE = 0x72, SFPLUT = 0x73, SFPDIVP2 = 0x76, SFPEXEXP, SFPEXMAN, SFPIADD, SFPSHFT,
    SFPMOV = 0x7C, SFPABS, SFPAND, SFPOR, SFPNOT, SFPLZ, SFPSETEXP, SFPSETMAN, SFPPUSHC = 0x87, SFPPOPC, SFPSETSGN,
    SFPCOMPC = 0x8B, SFPTRANSP, SFPXOR, SFPSTOCHRND, SFPCAST = 0x90, SFPSWAP = 0x92, SFPSHFT2 = 0x94, SFPLUTFP32,
    SFPLE, SFPGT, SFPMUL24, SFPARECIP,
};

inline void issue(uint32_t word) { *reinterpret_cast<volatile uint32_t*>(0xFFE40000) = word; }

// What an instruction leaves in its register VD, which held `d`, when its register VC holds `c`.
inline Handle lanewise(Opcode opcode, unsigned mode, Handle c, Handle d = {}, uint32_t immediate = 0) {
    return ask<LANEWISE>(opcode << 24 | (immediate & 0xFFF) << 12 | mode, c, d);
}

inline Handle constant(uint32_t bits) { return ask<CONSTANT>(bits); }

}  // namespace sfpi::impl_
