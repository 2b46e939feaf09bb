"""Choosing between the two hosts: tilescope's built-in ttnn, and the one that the user has installed."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from workbench.errors import UsageError

if TYPE_CHECKING:
    from engine.runtime.session import Session

INSTALLED, BUILTIN = HOSTS = ("installed", "builtin")


@contextlib.contextmanager
def hosting(session: Session, host: str) -> Iterator[None]:
    """Within it, `import ttnn` gives that host."""
    if host == BUILTIN:
        import engine.ttnn  # noqa: F401
        from engine.ttnn.modules import as_ttnn

        with as_ttnn():
            yield
        return
    from engine.installed import installation

    found = installation.find()
    if found is None:
        raise UsageError(f"ttnn is not installed. {installation.HOW_TO_INSTALL}")
    from engine.installed.attaching import attach

    try:
        attach(found, session.chip)
    except installation.Unusable as error:
        raise UsageError(str(error)) from None
    session.recording.ttnn = found.version
    yield
