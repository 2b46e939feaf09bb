"""A profile in Chrome's trace format, which Perfetto opens. Ops follow one another with no gap."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from engine.events.tables import NONE
from engine.timing import tasks as kinds
from engine.timing.estimates import Account, Profile
from engine.timing.spans import span_name, spans_of, zones_of
from views.timing.wording import ESTIMATE, THREADS

MOST_SLICES = 100_000  # For one launch. The cores of the critical path come first.
_OPS, _LAUNCHES, _RUN = 1, 2, 1
_TRACKS = ("", "'s coprocessor queue", "'s zones")
Event = dict[str, Any]


def trace_of(profile: Profile) -> dict[str, Any]:
    events = [_name(_RUN, None, "Estimated device time"), _name(_RUN, _OPS, "ops"), _name(_RUN, _LAUNCHES, "launches")]
    now, names = 0.0, dict[tuple[int, int | None], str]()
    for time in profile.times:
        if time.ns:
            details = {"op": time.op.index, "line": str(time.op.line), "bound by": time.bound_by}
            events.append(_slice(_RUN, _OPS, time.op.name, now, now + time.ns, details))
        explained, account = profile.accounts.get(time.op.index, (NONE, None))
        for position, launch in enumerate(time.launches):
            events.append(_slice(_RUN, _LAUNCHES, launch.name, now, now + launch.ns, {"bound by": launch.bound_by}))
            if account and position == explained:
                events += _threads(account, now, names, events[-1]["args"])
            now += launch.ns
    events += [_name(*key, name) for key, name in names.items()]
    return {"traceEvents": events, "displayTimeUnit": "ns", "otherData": {"note": ESTIMATE}}


def _name(process: int, track: int | None, name: str) -> Event:
    kind = "process_name" if track is None else "thread_name"
    return {"ph": "M", "name": kind, "pid": process, "tid": track or 0, "args": {"name": name}}


def _slice(process: int, track: int, name: str, start: float, end: float, details: dict[str, Any]) -> Event:
    """Perfetto keeps whole nanoseconds, and drops a slice that overlaps another."""
    times = {"ts": round(start) / 1000, "dur": (round(end) - round(start)) / 1000}
    return {"ph": "X", "name": name, "pid": process, "tid": track, **times, "args": details}


def _threads(account: Account, now: float, names: dict[tuple[int, int | None], str], notes: Event) -> Iterator[Event]:
    schedule, events, launch = account.schedule, account.launch.events, account.launch
    spans = spans_of(schedule, list(range(len(events.threads))))
    by_thread = np.split(spans, spans["lane"].searchsorted(kinds.LANES_A_THREAD * np.arange(1, len(events.threads))))
    zones = defaultdict(list)
    for zone in zones_of(schedule):
        zones[zone.thread].append(zone)

    @cache
    def texts_of(number: int) -> tuple[str, str]:
        site = events.sites[number]
        return f"{site.name}: " if site.name else "", str(site.line)

    @cache
    def track_of(thread: int, which: int) -> tuple[int, int]:
        own = events.threads[thread]
        process = _RUN + 1 + account.chip.node_of[own.core]
        track = (process * len(THREADS) + THREADS.index(own.label)) * len(_TRACKS) + which
        names[process, None], names[process, track] = f"core {own.core}", own.label + _TRACKS[which]
        return process, track

    room, sites = MOST_SLICES, events.calls["site"]
    cores = sorted(events.threads_on.values(), key=lambda own: -sum(by_thread[n]["is_critical"].sum() for n in own))
    for shown, threads in enumerate(cores):
        if room <= 0:
            notes["cores left out"] = len(cores) - shown
            break
        for thread in threads:
            room -= len(by_thread[thread])
            spans = by_thread[thread]
            columns = (spans[name].tolist() for name in ("start", "end", "lane", "call", "is_critical"))
            for span, start, end, lane, call, is_critical in zip(spans, *columns, strict=True):
                name, details = span_name(schedule, span), dict[str, Any](critical=is_critical)
                if call != NONE:
                    prefix, line = texts_of(sites.item(call))
                    details |= {"line": line, "op": launch.op, "step": launch.step_of_call(call)}
                    name = prefix + name
                yield _slice(*track_of(thread, lane % kinds.LANES_A_THREAD), name, now + start, now + end, details)
            for zone in sorted(zones[thread], key=lambda zone: (zone.start, -zone.end)):
                yield _slice(*track_of(thread, len(_TRACKS) - 1), zone.name, now + zone.start, now + zone.end, {})
