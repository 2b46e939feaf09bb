"""Ops that run on the settings of another op's init, or of none.

Each call of the compute API is made of the vendor's low-level functions, in which `_llk_X_` runs what `_llk_X_init_`
has set up. A thread holds one such setup at a time. The vector unit's inits leave values in its registers instead.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from engine.events.tables import NONE
from engine.machine.compiled import remarks
from engine.machine.compiled.card import api_names
from engine.machine.compiled.card.run import Run
from engine.machine.compiled.debug_info import SETS_UP_MACRO
from engine.machine.compiled.image import Image
from engine.machine.interface import Fault

_KIND = "stale-config"
# The setups that exclude one another. After any other, which is some model's own, nothing is known.
_LOW_LEVEL = re.compile(
    r"_llk_(math_(?:eltwise_binary|eltwise_unary_datacopy|matmul|reduce|fast_tilize)"
    r"|unpack_(?:A|AB|AB_matmul|tilize|untilize|fast_tilize)|pack(?:_untilize|_fast_tilize)?)"
    r"(?:(?<=_AB)_reduce)?_(init_)?(?:<|$)"
)
_CHOICE = re.compile(r"\((?:\w+::)*(EltwiseBinary(?:ReuseDest)?Type|BroadcastType|PoolType|ReduceDim)\)(\d+)")
_AVERAGE, _SUM = ("PoolType", "1"), ("PoolType", "0")  # They differ only in the scaler.
_SETS_MASK = "_llk_pack_reduce_mask_config_"


class Setup(NamedTuple):
    family: str
    choices: frozenset[tuple[str, str]]

    def serves(self, needed: "Setup") -> bool:
        made = dict(self.choices)
        return self.family == needed.family and all(made.get(key, value) == value for key, value in needed.choices)


class Parts(NamedTuple):
    """What a function of the API is made of. It may choose among several setups as it runs."""

    needs: frozenset[Setup] = frozenset()
    makes: frozenset[Setup] = frozenset()
    is_init: bool = False
    sets_mask: bool = False
    vector_headers: frozenset[int] = frozenset()

    def uses(self, word: str) -> bool:
        return any(word in setup.family for setup in self.needs | self.makes)


@lru_cache(maxsize=4096)
def _parts(image: Image, callee: int) -> Parts:
    info, graph = image.debug_info, image.call_graph
    reached = graph.reached_from(callee)
    names = {name for start in reached for name in info.function_at(start).low_level}
    needs, makes = set[Setup](), set[Setup]()
    for found in filter(None, map(_LOW_LEVEL.match, names)):
        choices = _CHOICE.findall(found.string) if found[1].startswith("math") else ()
        (makes if found[2] else needs).add(Setup(found[1], frozenset(_SUM if c == _AVERAGE else c for c in choices)))
    return Parts(
        frozenset(needs),
        frozenset(makes),
        bool(makes) or SETS_UP_MACRO in names,
        any(name.startswith(_SETS_MASK) for name in names),
        frozenset(file for start in reached for file in info.function_at(start).vector_headers),
    )


def _latest(is_source: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each of rows that are sorted by group, the last earlier source in its group, or NONE."""
    latest = np.maximum.accumulate(np.where(is_source, np.arange(len(groups)), NONE))
    latest = np.concatenate([[NONE], latest])[:-1]
    return np.where((latest != NONE) & (groups[latest] == groups), latest, NONE)


def _firsts(*columns: np.ndarray) -> list[int]:
    """The first of each set of rows that are alike."""
    key = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        key = key * 0x100000001B3 + column
    return np.unique(key, return_index=True)[1].tolist()


class Inits:
    def __init__(self, run: Run) -> None:
        self._run, events = run, run.events
        computes = np.array([thread.role == "compute" for thread in events.threads]) & run.by_user
        self._site_parts = [
            _parts(run.images[thread], callee) if computes[thread] and callee >= 0 else Parts()
            for thread, _, callee in run.sites.tolist()
        ]
        self._sites, self._threads = events.calls["site"], events.calls["thread"]

    def faults(self) -> list[Fault]:
        """One for each call that is lacking, at the first op that lacks it."""
        found = [*self._after_tilize(), *self._setups(), *self._masks(), *self._vectors()]
        firsts: dict[str, Fault] = {}
        for call, needed, what, advice in sorted(found, key=lambda one: one[0]):
            fault = self._run.fault_at(call, _KIND, what, advice)
            if not any(fault.line == other.line for other in firsts.values()):
                firsts.setdefault(needed, fault)
        return list(firsts.values())

    def _parts_of(self, call: int) -> Parts:
        return self._site_parts[self._sites[call]]

    def _calls_of(self, thread: int, before: int) -> np.ndarray:
        return np.flatnonzero(self._threads[:before] == thread)

    def _inits_of(self, op: int) -> list[str]:
        return api_names.companions(self._run.root, self._run.name_of(op), "init")

    def _lacks_init(self, op: int, other: int, thing: str) -> tuple[int, str, str, str]:
        run, own = self._run, self._inits_of(op)
        name, needed = run.name_of(op), " or ".join(own) or "its init"
        if other == NONE:
            return op, needed, f"{name} runs before any init has set up {thing}.", f"Call {needed} before {name}."
        what = f"{name} runs with {thing} as {run.describe(other)} left it, so it computes something else."
        if run.name_of(other) in own:
            return op, needed, what, f"Give {run.name_of(other)} the same template arguments as {name}."
        return op, needed, what, f"Call {needed} after {run.name_of(other)} and before {name}."

    def _lacks_uninit(self, op: int, init: int, harm: str) -> tuple[int, str, str, str]:
        run = self._run
        needed = " or ".join(api_names.companions(run.root, run.name_of(init), "uninit")) or "its uninit"
        what = f"{run.name_of(op)} runs in the mode that {run.describe(init)} set, so {harm}."
        return op, needed, what, f"Call {needed} when that op is done, before {run.name_of(op)}."

    def _setups(self) -> Iterator[tuple[int, str, str, str]]:
        is_init = np.array([parts.is_init for parts in self._site_parts])
        is_op = np.array([bool(parts.needs) for parts in self._site_parts]) & ~is_init
        calls = np.flatnonzero((is_init | is_op)[self._sites])
        calls = calls[np.argsort(self._threads[calls], kind="stable")]
        sites = self._sites[calls]
        latest, chosen = _latest(is_init[sites], self._threads[calls]), is_op[sites]
        ops, inits = calls[chosen], np.where(latest == NONE, NONE, calls[latest])[chosen]
        for row in _firsts(self._sites[ops], np.where(inits == NONE, NONE, self._sites[inits])):
            op, init = int(ops[row]), int(inits[row])
            if init != NONE and self._is_served(op, init):
                continue
            if self._run.events.thread_of(op).part != "pack" or self._parts_of(op).uses("pack_"):
                yield self._lacks_init(op, init, "the compute engine")
            elif init != NONE:
                yield self._lacks_uninit(op, init, "its tile is scrambled")
            else:
                what = f"{self._run.name_of(op)} runs before any init has set up the packer."
                yield op, "startup", what, "Begin the kernel with compute_kernel_hw_startup."

    def _is_served(self, op: int, init: int) -> bool:
        made, needs = self._parts_of(init).makes, self._parts_of(op).needs
        if made and not any(setup.serves(needed) for setup in made for needed in needs):
            return False
        if not made or not any(needed.family == "unpack_A" for needed in needs):
            return True
        # A transpose is a copy whose init has told the unpacker so, by its name or by an argument.
        run = self._run
        is_wanted, is_named = (run.name_of(call).startswith("transpose") for call in (op, init))
        if is_wanted == is_named or not api_names.is_init(run.root, run.name_of(init)) or not self._inits_of(op):
            return True
        arguments = run.events.call(init).arguments if is_wanted and run.has_detail else ()
        return any("transpose" in argument.name and argument.first for argument in arguments)

    def _after_tilize(self) -> Iterator[tuple[int, str, str, str]]:
        calls = self._run.remarks_of(remarks.TILIZES)["call"]
        for op in calls[_firsts(self._sites[calls])].tolist():
            if self._parts_of(op).needs and not self._parts_of(op).uses("tilize"):
                earlier = self._calls_of(self._threads[op], op)[::-1].tolist()
                inits = (call for call in earlier if any("tilize" in one.family for one in self._parts_of(call).makes))
                if (init := next(inits, None)) is not None:
                    yield self._lacks_uninit(op, init, "its tile is scrambled")

    def _masks(self) -> Iterator[tuple[int, str, str, str]]:
        """A section of DST that is packed with a reduce's mask, and that no reduce has written."""
        packs, commits = (self._run.remarks_of(kind) for kind in (remarks.PACKS_MASKED, remarks.COMMITS))
        if not len(packs):
            return
        is_reduce = np.array([parts.uses("math_reduce") and not parts.is_init for parts in self._site_parts])
        reduces = np.flatnonzero(is_reduce[self._sites])
        keys = np.sort(self._threads[reduces].astype(np.int64) << 32 | reduces)
        commits = commits[np.argsort(commits["thread"], kind="stable")]
        starts = commits["thread"].astype(np.int64) << 32
        previous = np.where(commits["value"] > 0, np.roll(commits["call"], 1), 0)
        is_plain = keys.searchsorted(starts | commits["call"], "right") == keys.searchsorted(starts | previous)
        # A core's pack thread follows its math thread.
        sections = (packs["thread"].astype(np.int64) - 1) << 32 | packs["value"]
        calls = packs["call"][np.isin(sections, (starts | commits["value"])[is_plain])]
        for op in calls[_firsts(self._sites[calls])].tolist():
            earlier = self._calls_of(self._threads[op], op)[::-1].tolist()
            init = next((call for call in earlier if self._parts_of(call).sets_mask), None)
            if init is not None and self._run.name_of(init).startswith("reduce_init"):
                yield self._lacks_uninit(op, init, "all of its tile but a reduce's row, column or corner is zeroed")

    def _vectors(self) -> Iterator[tuple[int, str, str, str]]:
        rows = self._run.remarks_of(remarks.READS_VECTOR, remarks.WRITES_VECTOR)
        cores = {core: number for number, core in enumerate(self._run.events.cores)}
        core_of = np.array([cores[thread.core] for thread in self._run.events.threads])
        groups = core_of[rows["thread"]] << 8 | rows["address"]
        order = np.argsort(groups, kind="stable")
        rows, groups = rows[order], groups[order]
        is_write, sites = rows["kind"] == remarks.WRITES_VECTOR, self._sites[rows["call"]]
        latest, reads = _latest(is_write, groups), np.flatnonzero(~is_write)
        writers = np.where(latest == NONE, NONE, sites[latest])
        for read in reads[_firsts(sites[reads], writers[reads], rows["address"][reads])].tolist():
            op, write = int(rows["call"][read]), int(latest[read])
            writer = NONE if write == NONE else int(rows["call"][write])
            if not (own := self._inits_of(op)) or self._is_init(op) or (writer != NONE and not self._is_init(writer)):
                continue
            earlier = self._calls_of(self._threads[op], op)
            own_sites = [site for site in np.unique(self._sites[earlier]) if self._run.events.sites[site].name in own]
            if own_sites:
                last = earlier[np.isin(self._sites[earlier], own_sites)][-1]
                wanted = rows["value"][is_write & (groups == groups[read]) & (rows["call"] == last)]
                is_stale = bool(len(wanted)) and wanted[0] != rows["value"][write]
            else:
                is_stale = writer == NONE or not self._share_code(op, writer)
            if is_stale:
                yield self._lacks_init(op, writer, "the vector unit")

    def _is_init(self, call: int) -> bool:
        return api_names.is_init(self._run.root, self._run.name_of(call))

    def _share_code(self, op: int, init: int) -> bool:
        """Ops that are built on one header's functions, as sqrt and rsqrt are, can share an init."""
        is_comparable = self._threads[op] == self._threads[init]  # Each binary numbers its files in its own way.
        return not is_comparable or bool(self._parts_of(op).vector_headers & self._parts_of(init).vector_headers)
