"""What `tilescope profile` prints."""

import textwrap
from collections.abc import Iterable, Iterator

from engine.timing.estimates import Account, OpTime, Profile
from engine.timing.facts import Traffic
from engine.timing.floor_plan import link_name
from views.report import WIDTH, short_path, wrapped
from views.text import aligned, count, plain
from views.timing import wording
from views.timing.wording import BOUND_NAMES, duration, size_text

_MOST_OPS, _MOST_LINES, _MOST_STALLS, _MOST_SIZES, _MOST_ZONES = 20, 5, 4, 3, 20
_CBS_A_ROW = 6
_LEAST_SHARE, _PLACE_WIDTH, _SOURCE_WIDTH = 0.03, 40, 44


def profile_text(profile: Profile, every_op: bool = False) -> str:
    parts = [list(_table(profile, every_op))]
    for index, (position, account) in profile.accounts.items():
        parts.append(list(_explanation(profile, profile.times[index], position, account)))
    parts += [list(_zones(profile, every_op)), list(_ending(profile))]
    return plain("\n\n".join("\n".join(lines) for lines in parts if lines)) + "\n"


def _table(profile: Profile, every_op: bool) -> Iterator[str]:
    timed = [time for time in profile.times if time.ns]
    shown = timed if every_op else sorted(timed, key=lambda time: -(time.ns or 0))[:_MOST_OPS]
    rows = [("op", "name", "line", "estimate", "share", "bound by")]
    for time in sorted(shown, key=lambda time: time.op.index):
        op, ns = time.op, time.ns or 0
        rows.append((str(op.index), op.name, str(op.line), duration(ns), f"{ns / profile.ns:.0%}", time.bound_by or ""))
    if rest := len(timed) - len(shown):
        ns = profile.ns - sum(time.ns or 0 for time in shown)
        rows.append(("", f"{rest:,} more", "--all lists them", duration(ns), f"{ns / profile.ns:.0%}", ""))
    yield from aligned(rows, "><<>><") if timed else ()


def _explanation(profile: Profile, time: OpTime, position: int, account: Account) -> Iterator[str]:
    title = f"Op {time.op.index}, {time.op.describe()}"
    if account.reason:
        yield wrapped(f"{title}, has no time. {account.reason}", "")
    else:
        if len(time.launches) > 1:
            title += f", in the longest of its {len(time.launches)} launches ({account.launch.name})"
        yield wrapped(f"{title}: about {duration(account.time.ns)}, {wording.bound_text(account)}.", "")
        yield from _section("Critical path", _path(profile, time, account))
        stalls = [
            (f"{stall.ns / account.time.ns:.0%}", wording.stall_text(stall))
            for stall in account.stalls
            if stall.ns > _LEAST_SHARE * account.time.ns
        ]
        yield from _section("Stalls, on the average core", aligned(stalls[:_MOST_STALLS], "><"))
        yield from _section("Cures, tried on the model", _cures(account))
    yield from _section("Exact counts", _facts(account))


def _section(heading: str, lines: Iterable[str]) -> Iterator[str]:
    for number, line in enumerate(lines):
        if not number:
            yield f"  {heading}"
        yield f"    {line}"


def _path(profile: Profile, time: OpTime, account: Account) -> Iterator[str]:
    ns, rows = account.time.ns, []
    bounds = sorted(account.time.bounds.items(), key=lambda item: -item[1])
    yield ", ".join(f"{own / ns:.0%} {BOUND_NAMES[bound]}" for bound, own in bounds if own > _LEAST_SHARE * ns)
    for one in account.path.lines()[:_MOST_LINES]:
        if one.ns > _LEAST_SHARE * ns:
            source = profile.recording.source_line(*one.line, time.op.index) or one.call
            source = source if len(source) <= _SOURCE_WIDTH else f"{source[: _SOURCE_WIDTH - 1]}…"
            place = str(one.line)
            if account.launch.by_user:
                place = f"{short_path(one.line.file)}:{one.line.number}"
            elif len(place) > _PLACE_WIDTH:
                place = f"…{place[1 - _PLACE_WIDTH :]}"
            rows.append((f"{one.ns / ns:.0%}", one.thread, one.bound, place, source))
    yield from aligned(rows, "><<<<")


def _cures(account: Account) -> Iterator[str]:
    for cure in account.cures:
        saving = f"{'at most ' * cure.is_best_case}{1 - cure.ns / account.time.ns:.0%}"
        yield from textwrap.wrap(f"saves {saving}: {cure.what}", WIDTH - 4, subsequent_indent="  ")
    if not account.cures:
        yield "None of them helps."


def _traffic_text(traffics: list[Traffic]) -> str:
    whole = Traffic(*map(sum, zip(*traffics, strict=True)))
    read, written = size_text(whole.bytes_read), size_text(whole.bytes_written)
    return f"{read} in {count(whole.reads, 'read')}, {written} in {count(whole.writes, 'write')}"


def _facts(account: Account) -> Iterator[str]:
    facts, chip = account.facts, account.chip
    rows = [("cores", f"{facts.busy_cores:,} busy, {facts.idle_cores:,} idle")]
    if facts.sizes:
        sizes = sorted(facts.sizes.items(), key=lambda item: -item[1])
        named = [f"{number:,} of {size:,} B" for size, number in sizes[:_MOST_SIZES]]
        rows.append(("transfers", _traffic_text(list(facts.cores.values()))))
        rows.append(("sizes", ", ".join(named) + ", …" * (len(sizes) > _MOST_SIZES)))
    if facts.links:
        link = max(facts.links, key=facts.links.__getitem__)
        rows.append(("busiest link", f"{size_text(facts.links[link][0])} on {link_name(chip, link)}"))
    if facts.banks:
        bank = max(facts.banks, key=lambda node: facts.banks[node].total)
        rows.append(("DRAM", f"{_traffic_text(list(facts.banks.values()))}, over {count(len(facts.banks), 'bank')}"))
        rows.append(("busiest bank", f"{size_text(facts.banks[bank].total)} in {chip.node_name(bank)}"))
    if facts.bytes_read_again:
        rows.append(("read again", size_text(facts.bytes_read_again)))
    if facts.fabric_bytes:
        rows.append(("between chips", size_text(facts.fabric_bytes)))
    computed = facts.computed.values()
    for name, counts in (
        ("FPU phases", [sum(done.fpu_phases) for done in computed]),
        ("FPU sums", [done.fpu_sums for done in computed]),
        ("SFPU passes", [done.sfpu_passes for done in computed]),
    ):
        if used := list(filter(None, counts)):
            each = f"{min(used):,}" if min(used) == max(used) else f"{min(used):,} to {max(used):,}"
            rows.append((name, f"{each} on each of {count(len(used), 'core')}" if used[1:] else f"{each} on 1 core"))
    peaks = [f"{index}: {cb.fullest}/{cb.capacity}" for index, cb in facts.cbs.items()]
    for first in range(0, len(peaks), _CBS_A_ROW):
        rows.append(("" if first else "CBs at fullest", ", ".join(peaks[first : first + _CBS_A_ROW])))
    yield from aligned(rows, "<<")


def _zones(profile: Profile, every_op: bool) -> Iterator[str]:
    rows = [
        (
            str(time.op.index),
            zone.name,
            zone.thread,
            f"{zone.entries:,}",
            duration(zone.mean_ns),
            duration(zone.longest_ns),
        )
        for time in profile.times
        for launch in time.launches
        for zone in launch.zones
    ]
    if rows:
        heading = ("op", "zone", "thread", "times", "mean", "longest")
        yield from aligned([heading, *(rows if every_op else rows[:_MOST_ZONES])], "><<>>>")
    if len(rows) > _MOST_ZONES and not every_op:
        yield f"--all lists {len(rows) - _MOST_ZONES:,} more."


def _ending(profile: Profile) -> Iterator[str]:
    untimed: dict[str, list[int]] = {}
    for time in profile.times:
        if time.reason:
            untimed.setdefault(time.reason, []).append(time.op.index)
    for reason, ops in untimed.items():
        others = f" and {count(len(ops) - 1, 'other')}" if ops[1:] else ""
        yield wrapped(f"No time for op {ops[0]}{others}. {reason}", "")
    if spanning := [time for time in profile.times if time.fabric_bytes]:
        busiest = max(spanning, key=lambda time: time.fabric_bytes)
        others = f", like {count(len(spanning) - 1, 'other')}" if spanning[1:] else ""
        yield wrapped(f"Op {busiest.op.index} uses the fabric{others}. {wording.left_out(busiest)}", "")
    if timed := sum(bool(time.ns) for time in profile.times):
        total = f"About {duration(profile.ns)} of kernel time in {count(timed, 'op')}"
        card = wording.card_text(profile.recording)
        yield wrapped(f"{total}, on {card}. {wording.ESTIMATE} They leave out the host and dispatch.", "")
    elif not untimed:
        yield "No op ran a kernel."
