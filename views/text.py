"""Users' text stays text."""

# Control characters become their visible symbols, so that no escape code reaches a terminal or a figure.
_VISIBLE = {code: 0x2400 + code for code in range(32) if chr(code) not in "\n\t"} | {0x7F: 0x2421}
_VISIBLE |= dict.fromkeys([*range(0x80, 0xA0), *range(0xD800, 0xE000)], 0xFFFD)


def plain(text: str) -> str:
    return text.replace("\r\n", "\n").translate(_VISIBLE)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
