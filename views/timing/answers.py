"""A profile as plain data, for its JSON."""

from typing import Any

from engine.hardware.addresses import chip_of
from engine.timing.estimates import Account, OpTime, Profile
from engine.timing.floor_plan import link_name
from views.data.answers import core_of, where
from views.timing.wording import ESTIMATE, left_out


def profile_answer(profile: Profile) -> dict[str, Any]:
    recording, total = profile.recording, profile.ns
    ops = [_op_answer(time, total) for time in profile.times]
    for index, (position, account) in profile.accounts.items():
        ops[index]["explanation"] = {"launch": position, "facts": _facts(account)} | _reasons(account)
    return {
        "estimate": ESTIMATE,
        "chip": recording.chip.name,
        "ttnn": recording.ttnn,
        "ns": round(total) if any(not time.reason for time in profile.times) else None,
        "ops": ops,
        "findings": [finding.as_json() for finding in recording.findings],
    }


def _rounded(values: dict[str, Any]) -> dict[str, Any]:
    return {name: round(value) if isinstance(value, float) else value for name, value in values.items()}


def _op_answer(time: OpTime, total: float) -> dict[str, Any]:
    launches = [
        {
            "name": launch.name,
            "ns": round(launch.ns),
            "dram_bytes": launch.dram_bytes,
            "fabric_bytes": launch.fabric_bytes,
        }
        for launch in time.launches
    ]
    return {
        "index": time.op.index,
        "name": time.op.name,
        **where(time.op.line),
        "ns": None if time.ns is None else round(time.ns),
        "bound_by": time.bound_by,
        "share": None if time.ns is None else round(time.ns / (total or 1), 4),
        "reason": time.reason or left_out(time) or None,
        "bounds": _rounded(dict(time.bounds.most_common())),
        "launches": launches,
        "zones": [_rounded(zone._asdict()) for launch in time.launches for zone in launch.zones],
        "explanation": None,
    }


def _reasons(account: Account) -> dict[str, Any]:
    if account.reason:
        return {"place": None, "critical_path": [], "stalls": [], "cures": []}
    return {
        "place": account.path.place_of(account.time.bound_by),
        "critical_path": [
            {**where(one.line), "call": one.call, "thread": one.thread, "ns": round(one.ns), "bound_by": one.bound}
            for one in account.path.lines()
        ],
        "stalls": [
            {"thread": one.thread, "waits_for": one.waits_for, "from": one.giver or None, "ns": round(one.ns)}
            for one in account.stalls
        ],
        "cures": [_rounded(cure._asdict()) for cure in account.cures],
    }


def _facts(account: Account) -> dict[str, Any]:
    facts, chip = account.facts, account.chip
    cores = [
        {"core": core_of(core), "chip": chip_of(chip.node_of[core]), **traffic._asdict()}
        | (facts.computed[core]._asdict() if facts.computed else {})
        for core, traffic in facts.cores.items()
    ]
    return {
        "busy_cores": facts.busy_cores,
        "idle_cores": facts.idle_cores,
        "cores": cores,
        "banks": [{"name": chip.node_name(node), **traffic._asdict()} for node, traffic in facts.banks.items()],
        "links": [
            {"name": link_name(chip, link), "bytes": own[0], "packets": own[1]} for link, own in facts.links.items()
        ],
        "sizes": [{"bytes": size, "transfers": number} for size, number in facts.sizes.items()],
        "bytes_read_again": facts.bytes_read_again,
        "fabric_bytes": facts.fabric_bytes,
        "cbs": [{"cb": index, **fill._asdict()} for index, fill in facts.cbs.items()],
    }
