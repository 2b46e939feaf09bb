"""What the vendor's compiler refuses in a kernel's text: a later C++, its warnings, and dynamic initialisers."""

import re
from collections.abc import Iterator
from functools import cache

from engine.cache import computed_once
from engine.machine.compiled import toolchain
from engine.machine.compiled.card import options
from engine.machine.compiled.card.binary import Binary
from engine.machine.interface import Fault
from engine.placement.allocator import Line
from engine.zig import run_zig

KIND, REFUSED = "invalid-program", "The vendor's compiler refuses this kernel:"
_HEADERS = ("algorithm", "array", "bit", "cmath", "concepts", "memory", "numbers", "numeric", "span", "type_traits")
_NOT_CPP17 = {
    "a concept": r"\bconcept\s+\w+\s*=",
    "a requires clause": r"[>)]\s*requires\b",
    "the operator <=>": r"<=>",
    "using enum": r"\busing\s+enum\b",
    "auto as a parameter's type": r"\b(?:void|auto|bool|int|float|\w+_t)\s+(?!operator)\w+\s*\([^(){}\[]*\bauto\b",
}
_NUMBER = r"\b(float|u?int(?:16|32|64)_t)\b"
_CAST = rf"(?:reinterpret_cast<|\()\s*(?:const\s+)?(?:std::)?{_NUMBER}\s*\*\s*[>)]"
_PUN = rf"\*\s*\(?{_CAST}\s*\(?\s*&\s*(\w+)\b(?!\s*[\[.(-])"
_DIRECTIVE = re.compile(r"\s*#\s*(if|endif)")


def faults(binary: Binary) -> Iterator[Fault]:
    arguments = binary.build.arguments
    if "-std=c++17" in arguments:
        for line, feature in _later_features(binary):
            yield Fault(KIND, f"{REFUSED} {feature} is C++20, and it compiles C++17.", "Write it in C++17.", line)
    for name, line, message in binary.diagnostics:
        if name in options.SHARED_WARNINGS and _is_error(options.SHARED_WARNINGS[name], arguments):
            what = f"{REFUSED} {message}. It takes the warning -W{options.SHARED_WARNINGS[name]} for an error."
            yield Fault(KIND, what, "Correct it, and run again.", line)
        elif name == options.DYNAMIC_INITIALISER and "constructor" in message and _runs_initialisers(binary):
            what = f"{REFUSED} this variable's value is worked out as the program starts, which no kernel can do."
            yield Fault(KIND, what, "Make it constexpr, or give it its value in kernel_main.", line)
    if binary.find(r"GCC\s+diagnostic"):
        return  # It may have turned off the two warnings that are found in the text.
    if _is_error("unknown-pragmas", arguments):
        for line, _ in _matches(binary, r"#\s*pragma\s+(?:unroll|nounroll|clang)\b"):
            what = f"{REFUSED} gcc does not know this pragma, and takes the warning -Wunknown-pragmas for an error."
            yield Fault(KIND, what, "To unroll a loop, write #pragma GCC unroll and a count.", line)
    if _is_error("strict-aliasing", arguments) and {"-O0", "-O1", "-fno-strict-aliasing"}.isdisjoint(arguments):
        yield from _puns(binary)


def _puns(binary: Binary) -> Iterator[Fault]:
    """clang has no such warning. A signed type and its unsigned twin may stand for each other."""
    for line, found in _matches(binary, _PUN):
        used, name = found.groups()
        declared = re.findall(rf"(\w+)\s+{name}\s*[=;,){{]", found.string[: found.start()])[-1:]
        if declared and re.fullmatch(_NUMBER, declared[0]) and declared[0].lstrip("u") != used.lstrip("u"):
            what = f"{REFUSED} the {declared[0]} {name} is used as a {used}, against -Wstrict-aliasing."
            yield Fault(KIND, what, "Copy its bits with std::memcpy or __builtin_bit_cast.", line)


def _is_error(warning: str, arguments: tuple[str, ...]) -> bool:
    return "-Werror" in arguments and {f"-Wno-{warning}", f"-Wno-error={warning}"}.isdisjoint(arguments)


def _runs_initialisers(binary: Binary) -> bool:
    symbols = binary.image.call_graph.contents.symbols
    return symbols["__init_array_start"].address != symbols["__init_array_end"].address


def _matches(binary: Binary, pattern: str) -> Iterator[tuple[Line, re.Match[str]]]:
    """Code under an #if is passed over, since it may be meant for another compiler."""
    for file, text in binary.texts.items():
        for found in re.finditer(pattern, text):
            before = text[: found.start()].split("\n")
            depth = sum(1 if one[1] == "if" else -1 for one in map(_DIRECTIVE.match, before) if one)
            if depth <= bool(re.match(r"\s*#\s*ifndef\s+(\w+)\s*#\s*define\s+\1\s*\n", text)):
                yield Line(str(file), len(before)), found


def _later_features(binary: Binary) -> Iterator[tuple[Line, str]]:
    for feature, pattern in _NOT_CPP17.items():
        yield from ((line, feature) for line, _ in _matches(binary, pattern))
    if binary.find(r"\bnamespace\s+std\s*\{"):
        return  # It may supply what the library lacks.
    for line, found in _matches(binary, r"\bstd::(\w+)"):
        if found[1] in _later_names():
            yield line, found[0]


@cache
def _later_names() -> frozenset[str]:
    """The words that the standard library has in C++20 and not in C++17."""

    def words(standard: str) -> set[str]:
        included = (word for header in _HEADERS for word in ("-include", header))
        text = run_zig("clang", *toolchain.options(), standard, *included, "-E", "-P", "-x", "c++", "/dev/null").stdout
        return set(re.findall(r"\b[a-z]\w+", text))

    def later() -> frozenset[str]:
        earlier = words("-std=c++17")
        return frozenset(words("-std=c++20") - earlier if earlier else ())

    # libc++ declares span ahead of its time.
    return computed_once(toolchain.folder() / "later-names", later) | {"span"}
