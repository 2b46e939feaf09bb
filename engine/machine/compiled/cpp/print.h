// DPRINT hands its format and arguments to the machine, which formats them as the host would.
#pragma once

namespace tilescope {

enum Service : uint32_t { READY, EXIT, PRINT_VALUE, PRINT_FORMAT, FAILED_ASSERT, INDEX_PAST_ARRAY, MARK_ZONE };
enum Kind : uint32_t { UNSIGNED, SIGNED, BOOLEAN, CHARACTER, REAL, BFLOAT16, TEXT, TILE_SLICE, POINTER };

inline void ask(Service service, uint32_t kind = 0, const volatile void* bytes = nullptr, uint32_t size = 0) {
    register uint32_t a0 asm("a0") = service, a1 asm("a1") = kind, a3 asm("a3") = size;
    register const volatile void* a2 asm("a2") = bytes;
    asm volatile("ecall" ::"r"(a0), "r"(a1), "r"(a2), "r"(a3) : "memory");
}

inline void print_text(Service service, const char* text) { ask(service, TEXT, text, std::strlen(text)); }

template <typename T>
void print_value(T value) {
    if constexpr (std::is_convertible_v<T, const char*>) {
        print_text(PRINT_VALUE, value);
    } else if constexpr (std::is_enum_v<T>) {
        print_value(static_cast<std::underlying_type_t<T>>(value));
    } else if constexpr (requires { value.ptr; }) {
        print_text(PRINT_VALUE, value.ptr);
    } else if constexpr (requires { value.slice_range; }) {
        const auto& range = value.slice_range;
        if (!value.data_count) return print_text(PRINT_VALUE, "(a tile slice that this processor cannot read)\n");
        uint8_t packed[4 + sizeof(value.data)] = {
            value.data_format, uint8_t((range.w1 - range.w0 + range.ws - 1) / range.ws), value.data_count, value.endl_rows};
        std::memcpy(packed + 4, value.data, sizeof(value.data));
        ask(PRINT_VALUE, TILE_SLICE, packed, sizeof(packed));
    } else if constexpr (std::is_class_v<T>) {
        static_assert(sizeof(T) == 2, "DPRINT of this type is not modelled by tilescope");
        ask(PRINT_VALUE, BFLOAT16, &value, sizeof(T));
    } else {
        constexpr Kind kind = std::is_same_v<T, bool>       ? BOOLEAN
                              : std::is_same_v<T, char>     ? CHARACTER
                              : std::is_floating_point_v<T> ? REAL
                              : std::is_pointer_v<T>        ? POINTER
                              : std::is_signed_v<T>         ? SIGNED
                                                            : UNSIGNED;
        ask(PRINT_VALUE, kind, &value, sizeof(T));
    }
}

template <typename... Values>
void DPRINT(const char* format, Values... values) {
    (print_value(values), ...);
    print_text(PRINT_FORMAT, format);
}

inline void ASSERT(const char* condition) { print_text(FAILED_ASSERT, condition); }

}  // namespace tilescope
