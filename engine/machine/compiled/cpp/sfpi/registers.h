// DST, the vector unit's own registers, and its constants.
#pragma once

namespace sfpi {

enum class LRegs : uint8_t { LReg0, LReg1, LReg2, LReg3, LReg4, LReg5, LReg6, LReg7, LRegCount };
enum class DataLayout { Default, FSrcB, F32, F16a, F16b, I32, U32, U16, SM32, SM16, M32, LO16, HI16 };

namespace impl_ {

// Between two's complement and sign and magnitude; the same step serves both ways.
inline Handle other_encoding(Handle value) { return lanewise(SFPCAST, SFPCAST_MOD1_INT32_TO_SM32, value); }

inline uint32_t transfer(Opcode opcode, int row, unsigned format, unsigned address_mode) {
    return opcode << 24 | format << 16 | address_mode << (wormhole ? 14 : 13) | (row & 0x3FF);
}

struct LocalRegister {
    unsigned get_register() const { return number; }
    void operator=(vVal value) const { ask<WRITE>(number, value.get()); }
    void operator=(const LocalRegister& other) const { ask<WRITE>(number, ask<READ>(other.number)); }
    template <Vector T> operator T() const { return T(ask<READ>(number)); }
    void in_use() const {}
    unsigned number;
};

template <typename T>
struct ConstantRegister {
    using Holds = T;
    unsigned get_register() const { return number; }
    void operator=(T value) const { ask<WRITE>(number, value.get()); }
    operator T() const { return T(ask<READ>(number)); }
    unsigned number;
};

template <typename T> constexpr DataLayout usual_layout() {
    using enum DataLayout;
    if (std::is_same_v<T, vFloat16a>) return F16a;
    if (std::is_same_v<T, vFloat16b>) return F16b;
    if (std::is_same_v<T, vFloat>) return FSrcB;
    if (std::is_same_v<T, vInt>) return wormhole ? SM32 : I32;
    if (std::is_base_of_v<vUInt16, T>) return U16;
    if (std::is_base_of_v<vSMag16, T>) return SM16;
    return std::is_same_v<T, vSMag> ? SM32 : U32;
}

template <DataLayout chosen = DataLayout::Default>
struct DstRow {
    template <DataLayout other = DataLayout::Default> constexpr auto mode(int other_address_mode = -1) const {
        return DstRow<other == DataLayout::Default ? chosen : other>{row, other_address_mode < 0 ? address_mode : other_address_mode};
    }
    // Older kernels give the format as the instruction's own number.
    template <int format> constexpr auto mode(int other_address_mode = -1) const {
        using enum DataLayout;
        constexpr DataLayout layouts[] = {FSrcB, F16a, F16b, F32, U32, Default, U16, HI16, SM16, LO16, Default, Default, SM32};
        return mode<layouts[format]>(other_address_mode);
    }
    unsigned get_register() const { return row; }
    int get() const { return row; }

    template <Vector T> operator T() const { return load<T>(); }
    template <Vector T> T load() const {
        const Handle loaded = ask<LOAD>(word<T>(SFPLOAD));
        return T(recoded<T>() && !wormhole ? other_encoding(loaded) : loaded);
    }
    template <Vector T> void operator=(T value) const {
        ask<STORE>(word<T>(SFPSTORE), recoded<T>() && !wormhole ? other_encoding(value.get()) : value.get());
    }
    template <typename T> void operator=(const ConstantRegister<T>& constant) const { *this = T(constant); }
    void operator=(float value) const { *this = vFloat(value); }
#if TILESCOPE_SFPI < 7043
    void operator=(std::signed_integral auto value) const { *this = vInt(value); }
    void operator=(std::unsigned_integral auto value) const { *this = vUInt(value); }
#endif
    void operator=(sFloat16a value) const { *this = vFloat(value); }
    void operator=(sFloat16b value) const { *this = vFloat(value); }
    void operator=(const DstRow& other) const { *this = other.load<vFloat>(); }
    vFloat operator-() const { return -load<vFloat>(); }

    template <typename T> static constexpr DataLayout layout = chosen == DataLayout::Default ? usual_layout<T>() : chosen;

    // Whether DST and the vector encode integers differently. Wormhole converts them as it loads and stores.
    template <typename T> static constexpr bool recoded() {
        return std::is_same_v<T, vInt> ? layout<T> == DataLayout::SM32 : std::is_same_v<T, vSMag> && layout<T> == DataLayout::I32;
    }

    template <typename T> uint32_t word(Opcode opcode) const {
        constexpr unsigned formats[] = {0, 0, 3, 1, 2, 4, 4, 6, 4, 8, 4, 9, 7};
        constexpr unsigned format = recoded<T>() && wormhole ? SFPLOAD_MOD0_FMT_SM32 : formats[int(layout<T>)];
        return transfer(opcode, row, format, address_mode);
    }

    int row;
    int address_mode = SFPLOAD_ADDR_MODE_NOINC;
};

struct Dst {
    constexpr DstRow<> operator[](int index) const { return {index * int(SFP_DESTREG_STRIDE)}; }
    void operator+=(int count) const { issue(INCRWC << 24 | (count * SFP_DESTREG_STRIDE & 15) << 14); }
    void operator++() const { *this += 1; }
    void operator++(int) const { *this += 1; }
};

struct LocalRegisters {
    LocalRegister operator[](LRegs name) const { return {unsigned(name)}; }
};

}  // namespace impl_

constexpr impl_::Dst dst_reg;
constexpr impl_::LocalRegisters l_reg;
TILESCOPE_DROPPED("a plain number")
constexpr impl_::ConstantRegister<vFloat> vConst0p8373{8}, vConst0{9}, vConst1{10}, vConstNeg1{11};
constexpr impl_::ConstantRegister<vFloat> vConstFloatPrgm0{12}, vConstFloatPrgm1{13}, vConstFloatPrgm2{14};
constexpr impl_::ConstantRegister<vInt> vConstIntPrgm0{12}, vConstIntPrgm1{13}, vConstIntPrgm2{14}, vConstTileId{15};

// These let a lookup by argument find the operators of vectors for a register too.
namespace impl_ {
using sfpi::operator+, sfpi::operator-, sfpi::operator*, sfpi::operator&, sfpi::operator|, sfpi::operator^;
using sfpi::operator==, sfpi::operator!=, sfpi::operator<, sfpi::operator>, sfpi::operator<=, sfpi::operator>=;
}

}  // namespace sfpi
