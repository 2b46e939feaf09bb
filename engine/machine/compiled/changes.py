"""Turns statuses, which hold all of a core's DST and settings each time, into a launch's table of changes."""

from collections.abc import Sequence

import numpy as np

from engine.events import states, tables
from engine.events.log import Events
from engine.events.tables import NONE
from engine.machine.compiled.on_demand import OnDemand
from engine.machine.compiled.tensix import status

KEYS = (states.DST, *status.SETTING_KEYS)
_SETTING_TEXTS = tuple(status.setting_text(key, code) for key in status.SETTING_KEYS for code in range(16))


def changes_of(events: Events, statuses: np.ndarray) -> tuple[np.ndarray, Sequence[states.DstState | str]]:
    """The table, and the values that it numbers."""
    calls, numbers = statuses["call"], dict[object, int]()
    cores = np.array([numbers.setdefault(thread.core, len(numbers)) for thread in events.threads])
    owners = cores.take(events.calls["thread"].take(calls))
    order = np.argsort(owners.astype(np.uint16 if len(numbers) > 256 else np.uint8), kind="stable")
    # A call that began earlier may end later, but a core's states must stay in the order in which it had them.
    calls = np.sort(owners << 32 | calls) & 0xFFFFFFFF
    is_first = np.diff(owners.take(order), prepend=NONE) != 0
    held, settings = statuses["dst"].take(order), statuses["settings"].take(order)
    changed = np.flatnonzero(is_first | (np.diff(held, prepend=0) != 0))
    dst_words, dst_values = np.unique(held.take(changed), return_inverse=True)
    parts = [(calls.take(changed), np.zeros(len(changed), np.int64), len(_SETTING_TEXTS) + dst_values)]
    changed = np.flatnonzero(is_first | (np.diff(settings, prepend=0) != 0))
    codes = settings.take(changed)[:, None] >> 4 * np.arange(len(status.SETTING_KEYS)) & 15
    row, key = np.nonzero(is_first.take(changed)[:, None] | (np.diff(codes, axis=0, prepend=0) != 0))
    parts.append((calls.take(changed).take(row), key + 1, 16 * key + codes[row, key]))
    columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
    order, changes = np.argsort(columns[0], kind="stable"), np.empty(len(columns[0]), tables.CHANGE)
    for name, column in zip(("call", "key", "value"), columns, strict=True):
        changes[name] = column.take(order)
    words = dst_words.tolist()
    return changes, OnDemand(
        len(_SETTING_TEXTS) + len(words),
        lambda n: _SETTING_TEXTS[n] if n < len(_SETTING_TEXTS) else status.dst_state(words[n - len(_SETTING_TEXTS)]),
    )
