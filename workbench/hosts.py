"""Choosing between the two hosts: tilescope's built-in ttnn, and the one that the user has installed."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from engine.errors import HOW_TO_INSTALL
from workbench.errors import UsageError

if TYPE_CHECKING:
    from engine.hosts.installed.attachment import Attachment
    from engine.runtime.session import Session

INSTALLED, BUILTIN = HOSTS = ("installed", "builtin")


def _check_name(asked: str | None) -> None:
    if asked not in (*HOSTS, None):
        raise UsageError(f"The ttnn to run on is {INSTALLED} or {BUILTIN}, not {asked}.")


def choose(asked: str | None) -> str:
    """Raises UsageError if the host that is asked for cannot be had."""
    from engine.hosts.installed.boot import installation

    asked = asked or os.environ.get("TILESCOPE_TTNN") or None
    _check_name(asked)
    if asked == BUILTIN:
        return BUILTIN
    if asked is None:
        return (
            INSTALLED
            if installation.package_folder() and installation.find() and installation.has_compiler()
            else BUILTIN
        )
    if installation.find() is None:
        raise UsageError(f"ttnn is not installed. {HOW_TO_INSTALL}")
    if not installation.has_compiler():
        raise UsageError("ttnn is installed, but not what compiles its kernels: pip install 'tilescope[real]'")
    return INSTALLED


def for_old_behaviour(bug: str, asked: str | None) -> str:
    _check_name(asked)
    if asked == INSTALLED:
        raise UsageError(f"{bug} is old behaviour, which only the built-in ttnn has.")
    return BUILTIN


def what_is_left_out() -> str:
    """Empty if the installed ttnn can be the host."""
    try:
        choose(INSTALLED)
    except UsageError as reason:
        return f"Left out: the real ttnn, C++ kernels, and the tests under tests/installed. {reason}\n"
    return ""


def can_attach() -> bool:
    """Whether this process can still become the installed ttnn's device."""
    from engine.hosts.installed.attachment import Attachment

    return Attachment.is_possible()


@contextlib.contextmanager
def hosting(session: Session, host: str) -> Iterator[Attachment | None]:
    """Within it, `import ttnn` gives that host."""
    if host == BUILTIN:
        import engine.ttnn  # noqa: F401
        from engine.hosts.builtin.api.modules import as_ttnn

        with as_ttnn():
            yield None
        return
    from engine import cache_limit
    from engine.cache import CacheError, check_cache
    from engine.hosts.installed.attachment import Attachment
    from engine.hosts.installed.boot import installation
    from engine.hosts.installed.releases import interface

    found = installation.find(for_executable=session.outer_line is not None)
    assert found is not None
    session.progress("preparing to be ttnn's device")
    _fit_address_space(session)
    try:
        check_cache()
        cache_limit.begin_run()
        interface.check_headers(found, session.chip)
        attachment = Attachment(found, session.chip)
    except (installation.Unusable, CacheError) as error:
        raise UsageError(str(error)) from None
    session.recording.ttnn, session.activity = found.version, ""
    session.recording.has_unlisted_tensors = True
    if note := interface.note_on(found):
        session.note(note)
    yield attachment


def _fit_address_space(session: Session) -> None:
    from engine import address_space

    if (address_space.limit() or address_space.LEAST_LIMIT) < address_space.LEAST_LIMIT:
        least = address_space.LEAST_LIMIT >> 30
        raise UsageError(f"The installed ttnn needs {least} GiB, and {address_space.limit_text()}.")
    if (chip := address_space.fitted(session.chip)) != session.chip:
        session.use_chip(chip)
        session.note(address_space.note_on(chip))
