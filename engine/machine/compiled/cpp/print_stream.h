// `DPRINT << value << ENDL()`, as older releases have it. Each value is printed with a format of its own.
#pragma once

namespace tilescope {

// As in C++, a width is for the next value, and the other settings last.
struct Stream {
    static inline uint8_t width = 0, precision = 6;
    static inline char base = 'd', notation = 'g';
};

template <typename T>
Stream operator<<(Stream stream, T value) {
    if constexpr (std::is_same_v<T, ENDL>) {
        print_text(PRINT_FORMAT, "\n");
    } else if constexpr (std::is_same_v<T, SETW>) {
        Stream::width = value.w;
    } else if constexpr (std::is_same_v<T, SETPRECISION>) {
        Stream::precision = value.p;
    } else if constexpr (std::is_same_v<T, FIXED> || std::is_same_v<T, DEFAULTFLOAT>) {
        Stream::notation = std::is_same_v<T, FIXED> ? 'f' : 'g';
    } else if constexpr (std::is_same_v<T, HEX> || std::is_same_v<T, OCT> || std::is_same_v<T, DEC>) {
        Stream::base = std::is_same_v<T, HEX> ? 'x' : std::is_same_v<T, OCT> ? 'o' : 'd';
    } else if constexpr (std::is_same_v<T, F32> || std::is_same_v<T, U32>) {
        return stream << value.val;
    } else if constexpr (std::is_same_v<T, bool>) {
        return stream << uint8_t(value);
    } else {
        char format[12] = "{:>", *end = format + 3;
        const auto add = [&end](uint8_t number) {
            if (number > 9) *end++ = '0' + number / 10 % 10;
            *end++ = '0' + number % 10;
        };
        if (Stream::width) add(Stream::width);
        if constexpr (std::is_floating_point_v<T> || std::is_same_v<T, BF16>) {
            *end++ = '.';
            add(Stream::precision);
            *end++ = Stream::notation;
        } else if constexpr (std::is_integral_v<T> && !std::is_same_v<T, char>) {
            *end++ = Stream::base;
        }
        *end = '}';
        Stream::width = 0;
        print_value(value);
        print_text(PRINT_FORMAT, format);
    }
    return stream;
}

}  // namespace tilescope

#undef DPRINT
#define DPRINT tilescope::Stream()
