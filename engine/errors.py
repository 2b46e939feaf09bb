"""The errors that the engine raises on purpose."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, EnumMeta
from typing import Any

from engine.sources import user_frame

HOW_TO_INSTALL = (
    "Install it, with what compiles its kernels, by `pip install 'tilescope[real]'` "
    "(ttnn has wheels for Linux x86-64 with Python 3.10 or 3.12)."
)
_TYPO_LIKENESS = 0.8


@dataclass
class Facts:
    """What the engine knows of an error, in case the script does not catch it."""

    kind: str | None = None  # of finding; None for an error that is not a refusal
    line: tuple[str, int] | None = None
    op: Any = None  # that it was raised in
    cbs: list[Any] = field(default_factory=list)  # that did not fit in L1
    what: str = ""  # What a finding says, if not the error's own message.
    advice: str = ""  # The end of its message, which says what to do.
    reported: bool = False

    def __getstate__(self) -> dict[str, Any]:
        """An error may be sent to another process, but its op stays behind."""
        return vars(self) | {"op": None, "cbs": []}


def facts_of(error: BaseException) -> Facts:
    return vars(error).setdefault("_tilescope_facts", Facts())


def refusal(message: str, kind: str = "invalid-program", advice: str = "") -> RuntimeError:
    """A plain RuntimeError, as ttnn raises."""
    error = RuntimeError(f"{message} {advice}" if advice else message)
    facts = facts_of(error)
    facts.kind, facts.line, facts.advice = kind, user_frame(), advice
    return error


def overflow_kind(in_dram: bool) -> str:
    return "dram-overflow" if in_dram else "l1-overflow"


def require(condition: object, message: str) -> None:
    if not condition:
        raise refusal(message)


def not_modelled(what: str) -> NotImplementedError:
    return NotImplementedError(f"{what} is not modelled by tilescope")


class Crash(BaseException):
    """The installed ttnn can no longer be used in this process."""


class NameNotModelled(AttributeError, NotImplementedError):
    """Both errors at once, so that `hasattr` works and callers can catch what is not modelled."""


def unknown_name(owner: str, name: str, known: Iterable[str]) -> AttributeError:
    if name.startswith("__"):
        return AttributeError(name)
    public = [candidate for candidate in known if not candidate.startswith("_")]
    close = difflib.get_close_matches(name, public, n=1, cutoff=_TYPO_LIKENESS)
    typo = close and abs(len(close[0]) - len(name)) <= 2
    hint = f". Did you mean {owner}.{close[0]}?" if typo else ""
    return NameNotModelled(f"{owner}.{name} is not modelled by tilescope{hint}")


class _NamesTheClosest(EnumMeta):
    def __getattr__(cls, name: str) -> Any:
        members = vars(cls).get("_member_map_", {})
        if name in members:
            return members[name]
        raise AttributeError(name) if name.startswith("_") else unknown_name(f"ttnn.{cls.__name__}", name, members)


class PartialEnum(Enum, metaclass=_NamesTheClosest):
    """One of ttnn's enums, of which only some members are modelled."""
