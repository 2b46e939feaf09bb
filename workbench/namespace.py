"""The imports that a user's code sees: their own modules win over tilescope's."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

OUR_PACKAGES = ("engine", "scenarios", "views", "workbench")
_OUR_ROOT = Path(__file__).resolve().parent.parent


def clashes_in(folder: Path) -> dict[str, Path]:
    """The user's modules that have the name of one of tilescope's packages."""
    if folder.resolve() == _OUR_ROOT:
        return {}
    candidates = ((name, path) for name in OUR_PACKAGES for path in (folder / name, folder / f"{name}.py"))
    return {name: path for name, path in candidates if path.is_file() or (path.is_dir() and any(path.glob("*.py")))}


def _loaded_late(theirs: Path) -> tuple[str, ...]:
    """These are loaded now, and stay where the user has none.

    numba finds compiled code by its module's name, and the judge imports torch only when it first needs it.
    """
    import engine.judge.references  # noqa: F401
    from engine.hardware import fpu
    from engine.judge import diagnosis, wording  # noqa: F401

    fpu.load()
    names = ("native", "hardware", "checks", "judge")
    return tuple(f"engine.{name}." for name in names if not any(theirs.glob(f"{name}*")))


@contextmanager
def yielding_to(clashes: dict[str, Path]) -> Iterator[None]:
    """Those names import the user's modules. tilescope's own are already loaded, and keep their references."""

    kept = _loaded_late(clashes["engine"]) if "engine" in clashes else ()

    def take_out() -> dict[str, object]:
        names = [name for name in sys.modules if name.partition(".")[0] in clashes and not f"{name}.".startswith(kept)]
        return {name: sys.modules.pop(name) for name in names}

    ours, finder = take_out(), _Theirs(clashes)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        take_out()
        sys.modules.update(ours)  # type: ignore[arg-type]


class _Theirs:
    """A folder without __init__.py would otherwise lose to our package of the same name."""

    def __init__(self, clashes: dict[str, Path]) -> None:
        self._clashes = clashes

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [str(self._clashes[name].parent)]) if name in self._clashes else None
