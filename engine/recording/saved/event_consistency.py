"""What must hold between the tables of one launch, for every reader to be able to trust them."""

import numpy as np

from engine import limits
from engine.effects.contractions import Matmul
from engine.effects.effect import Rule
from engine.effects.moves import COPY
from engine.effects.packing import Pack
from engine.events.code import Form
from engine.events.links import Linked
from engine.events.log import Events
from engine.events.states import DST, CircularBuffer, DstState
from engine.events.tables import HOST, NONE, Act
from engine.events.work import HAND_OVER, KIND_COUNT, TALLY_COUNT
from engine.hardware.addresses import DST_SLOTS, NODE_COUNT, dst_offset, split_address
from engine.hardware.chips import Chip
from engine.hardware.tiles import TILE
from engine.recording.launches import Launch
from engine.recording.saved.container import check


def check_events(events: Events, launch: Launch, chip: Chip) -> None:
    threads, calls = events.threads, events.calls
    check(events.steps == launch.steps if threads else launch.steps <= 1, "a launch has the wrong number of steps")
    check(events.steps <= len(calls) and events.cores.keys() <= chip.node_of.keys(), "a call or a core is not there")
    check({thread.core for thread in threads} == events.cores.keys(), "a launch's threads do not match its cores")
    for index, cb in {pair for core in set(events.cores.values()) for pair in core.cbs.items()}:
        _check_cb(index, cb, chip)
    waiting = [number for wait in launch.waits for number in (wait.thread, *wait.on)]
    check(max(waiting, default=-1) < len(threads), "a wait names a thread that is not there")
    _check_calls(events)
    _check_actions(events)
    _check_changes(events)
    _check_writes(events, chip)
    _check_stacks(events)
    _check_links(events)
    _check_indices(events, chip)
    _check_work(events)


def _within(values: np.ndarray, lowest: int, end: int, what: str) -> None:
    check(not len(values) or lowest <= values.min() and values.max() < end, f"{what} is out of range")


def _check_cb(index: int, cb: CircularBuffer, chip: Chip) -> None:
    check(index == cb.index and cb.end <= chip.l1_size, f"{cb} is not in its place")
    check(cb.page_size <= cb.size, f"{cb} is smaller than its page")
    check(cb.row_width * cb.dtype.itemsize <= cb.size * TILE, f"{cb} is smaller than its rows")


def _check_calls(events: Events) -> None:
    calls = events.calls
    _within(calls["thread"], 0, len(events.threads), "a call's thread")
    _within(calls["site"], 0, len(events.sites), "a call's site")
    _within(calls["words"], 0, len(events.words) + 1, "a call's first word")
    words = [sum(p.form is not Form.TEXT for p in site.parameters) * min(site.rounds, 2) for site in events.sites]
    _within(calls["words"] + np.array(words, int)[calls["site"]], 0, len(events.words) + 1, "a call's last word")
    unfinished = {t.unfinished_call: number for number, t in enumerate(events.threads) if t.unfinished_call != NONE}
    owners = dict(enumerate(calls["thread"][events.steps :][: len(events.threads) + 1].tolist(), events.steps))
    check(unfinished == owners, "the calls that never ended do not match their threads")


def _check_actions(events: Events) -> None:
    actions = events.actions
    _within(actions["act"], 0, len(Act), "an action")
    _within(actions["call"], 0, len(events.calls), "an action's call")
    _within(actions["size"], 0, 1 << 31, "an action's size")
    _within(actions["cb"][actions["act"] <= Act.POP], 0, 128, "an action's CB")


def _check_changes(events: Events) -> None:
    changes = events.changes
    _within(changes["call"], 0, len(events.calls), "a change's call")
    _within(changes["key"], 0, len(events.keys), "a change's key")
    _within(changes["value"], 0, len(events.values), "a change's value")
    of_dst = np.array([key == DST for key in events.keys], bool)[changes["key"]]
    is_state = np.array([isinstance(value, DstState) for value in events.values], bool)[changes["value"]]
    check((of_dst == is_state).all(), "a change's value does not suit its key")


def _check_writes(events: Events, chip: Chip) -> None:
    writes, sources = events.writes, events.sources
    check_runs(writes["target"], writes["size"], chip)
    check_runs(sources["address"], sources["size"], chip)
    check(writes["size"].sum(dtype=np.int64) <= limits.MAX_LAUNCH_WRITTEN, "a launch writes too much")
    for column in ("issued", "landed"):
        _within(writes[column], HOST, len(events.calls), f"the call that {column} a write")
    _within(writes["rule"], 0, len(events.rules), "a write's rule")
    _within(writes["source_count"], 0, len(sources) + 1, "a write's number of sources")
    _within(sources["before"], 0, len(writes) + 1, "a source's moment")
    reading = np.flatnonzero(writes["source_count"])
    firsts, counts = writes["sources"][reading], writes["source_count"][reading]
    _within(firsts, 0, len(sources), "a write's first source")
    _within(firsts + counts, 0, len(sources) + 1, "a write's last source")
    check((_latest(sources["before"], firsts, counts) <= reading).all(), "a source is read after its write")
    copies, stored = writes[writes["result"] == NONE], writes[writes["result"] != NONE]
    check((copies["source_count"] == 1).all(), "a copy has no single source")
    check((sources["size"][copies["sources"]] == copies["size"]).all(), "a copy differs in size from its source")
    for column, lowest in (("result", 0), ("marks", -256)):
        _within(stored[column], lowest, len(events.results) + 1, f"the start of a write's {column}")
        ends = (stored[column] + stored["size"])[stored[column] >= 0]
        _within(ends, 0, len(events.results) + 1, f"the end of a write's {column}")
    check(all(events.rules[number] == COPY for number in np.unique(copies["rule"])), "a write has no result")
    _check_math(events)


def _latest(moments: np.ndarray, firsts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The largest of each range. Ranges are equal or apart, which keeps the work in proportion to the table."""
    if not len(firsts):
        return firsts
    ends = np.zeros(len(moments), np.int64)
    ends[firsts] = firsts + counts
    starts = np.flatnonzero(ends)
    check((ends[firsts] == firsts + counts).all() and (ends[starts[:-1]] <= starts[1:]).all(), "sources overlap")
    bounds = np.stack([starts, ends[starts]], axis=1).ravel()
    return np.maximum.reduceat(np.append(moments, 0), bounds)[::2][starts.searchsorted(firsts)]


def _check_math(events: Events) -> None:
    """Each write lies within its rule's result, and has all the rule's operands in order."""
    shapes = np.array([_shape_of(rule) for rule in events.rules], np.int64).reshape(-1, 2)
    writes = events.writes[shapes[events.writes["rule"], 0] > 0]
    operands, result_bytes = shapes[writes["rule"]].T
    check((writes["item"] >= 0).all(), "a write's item is negative")
    check(((writes["item"] + np.int64(1)) * writes["size"] <= result_bytes).all(), "a write is past its rule's result")
    firsts, counts, numbers = writes["sources"], writes["source_count"], events.sources["operand"]
    check((counts >= operands).all(), "math lacks its operands")
    in_order = (numbers[firsts] == 0) & (numbers[firsts + counts - 1] == operands - 1)
    steps = np.diff(numbers.astype(np.int64), prepend=0)
    check((in_order & (_latest(steps, firsts, counts) <= 1)).all(), "the operands of math are out of order")


def _shape_of(rule: Rule) -> tuple[int, int]:
    """How many operands it has, and the bytes of its result."""
    if not rule.formats or rule.output is None:
        return 0, 0
    check(not isinstance(rule, Matmul) or len(rule.formats) > 1, "a product lacks a factor")
    tiles = rule.rows * rule.columns if isinstance(rule, Matmul) else rule.count if isinstance(rule, Pack) else 1
    return len(rule.formats), tiles * rule.output.tile_bytes


def check_runs(addresses: np.ndarray, sizes: np.ndarray, chip: Chip) -> None:
    """Every run of bytes lies within a DRAM bank, or within a core's L1 and DST."""
    nodes, offsets = split_address(addresses)
    _within(nodes, 0, chip.count * NODE_COUNT, "an address")
    _within(sizes, 1, 1 << 31, "the size of a run of bytes")
    room = np.zeros(chip.count * NODE_COUNT, np.int64)
    room[list(chip.core_at)], room[chip.on_every_chip(chip.dram_nodes)] = dst_offset(DST_SLOTS), chip.dram_size
    check((offsets + sizes <= room[nodes]).all(), "a run of bytes lies outside memory")


def _check_stacks(events: Events) -> None:
    frames = events.frames
    _within(events.calls["frame"], NONE, len(frames), "a call's frame")
    _within(frames["scope"], 0, len(events.scopes), "a frame's scope")
    _within(frames["parent"], NONE, len(frames), "a frame's parent")
    ancestors = np.append(frames["parent"], NONE)
    for _ in range(len(frames).bit_length()):
        ancestors = ancestors[ancestors]
    check((ancestors == NONE).all(), "a frame is its own caller")
    _within(events.locals["call"], 0, len(events.calls), "a local's call")


def _check_indices(events: Events, chip: Chip) -> None:
    indices = events.indices
    _within(indices["call"], 0, len(events.calls), "an index's call")
    _within(indices["before"], 0, len(events.writes) + 1, "an index's moment")
    _within(indices["width"], 1, 5, "an index's width")
    check_runs(indices["address"], indices["width"], chip)


def _check_work(events: Events) -> None:
    _within(events.work["call"], 0, len(events.calls), "the call of some work")
    _within(events.work["before"], 0, len(events.actions) + 1, "the moment of some work")
    kinds = np.ascontiguousarray(events.work["kind"])
    check(((kinds < TALLY_COUNT) | (kinds >= HAND_OVER) & (kinds < KIND_COUNT)).all(), "a kind of work is unknown")


def _check_links(events: Events) -> None:
    _within(events.links["call"], 0, len(events.calls), "a link's call")
    _within(events.links["before"], 0, len(events.writes) + 1, "a link's moment")
    befores = events.links["before"]
    check((befores[:-1] <= befores[1:]).all(), "the links are out of order")
    is_linked = np.array([isinstance(rule, Linked) for rule in events.rules], bool)[events.writes["rule"]]
    check((events.writes["issued"][is_linked] != HOST).all(), "the host has links")
