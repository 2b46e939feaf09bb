"""The errors that the engine raises on purpose."""

import difflib
from collections.abc import Iterable

from engine.sources import user_frame


def refusal(message: str, kind: str = "invalid-program") -> RuntimeError:
    """A plain RuntimeError, as ttnn raises, that remembers which kind of finding it is if nobody catches it."""
    error = RuntimeError(message)
    error.finding_kind = kind  # type: ignore[attr-defined]
    error.line = user_frame()  # type: ignore[attr-defined]
    return error


def require(condition: object, message: str) -> None:
    if not condition:
        raise refusal(message)


def not_modelled(what: str) -> NotImplementedError:
    return NotImplementedError(f"{what} is not modelled by tilescope")


def refuse_options(op: str, **options: object) -> None:
    """Refuse the options that were given, since they would change the result."""
    for name, value in options.items():
        if value is not None and value is not False:
            raise not_modelled(f"{op}({name}=...)")


class NameNotModelled(AttributeError, NotImplementedError):
    """Both errors at once, so that `hasattr` works and callers can catch what is not modelled."""


def unknown_name(owner: str, name: str, known: Iterable[str]) -> AttributeError:
    if name.startswith("__"):
        return AttributeError(name)
    public = [candidate for candidate in known if not candidate.startswith("_")]
    closest = difflib.get_close_matches(name, public, n=1, cutoff=0)
    hint = f"; the closest name that is: {owner}.{closest[0]}" if closest else ""
    return NameNotModelled(f"{owner}.{name} is not modelled by tilescope{hint}")
