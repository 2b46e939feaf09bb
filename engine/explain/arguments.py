"""Which of a kernel's arguments a word came from. That is told by its bits, so a word as common as 0 or 1 has none."""

import re
from collections.abc import Iterator

from engine.events.code import Form
from engine.events.log import Events, Thread
from engine.explain.float_bits import with_float


def _arguments(thread: Thread) -> Iterator[tuple[str, int]]:
    yield from ((f"runtime argument {number}", int(word)) for number, word in enumerate(thread.runtime_args))
    for name, text in thread.constants.items():
        if re.fullmatch(r"[\d, \[\]]+", text):
            is_list, words = name.endswith(("arguments", "args")), map(int, re.findall(r"\d+", text))
            yield from ((f"{name[:-1]} {n}" if is_list else f"argument {name}", word) for n, word in enumerate(words))


def argument_with(thread: Thread, bits: int, size: int) -> tuple[str, int] | None:
    """The name and the word of the argument that holds these `size` bytes: alone, repeated, or as a float's top."""
    repeated = int.from_bytes(bits.to_bytes(size, "little") * (4 // size), "little")
    forms = {bits, repeated, bits << 32 - 8 * size}
    found = [(name, word) for name, word in _arguments(thread) if word in forms]
    return found[0] if bits > 1 and found and (bits > 255 or len(found) == 1) else None


def scalars_text(events: Events, call: int) -> str:
    """The floats that a call was given as words, each with the argument that it came from."""
    shown = []
    for name, form, word, _ in events.call(call).arguments:
        if form is Form.UNSIGNED and isinstance(word, int) and (text := with_float(word)) != str(word):
            argument = argument_with(events.thread_of(call), word, 4)
            shown.append(f"{name}={text}" + (f", which is {argument[0]}" if argument else ""))
    return f", with {' and '.join(shown)}" if shown else ""
