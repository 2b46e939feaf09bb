"""Names what a model on a mesh does wrong: a missing reduction, a wrong dimension or order of shards, or drift."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from engine.compare.agreement import Standings
from engine.compare.blame import Departure
from engine.compare.measure import error_between
from engine.compare.model import Result
from engine.compare.readings import PARTIAL
from engine.compare.reference import Reference
from engine.compare.search import CLOSE
from engine.compare.sketches import Sketch, sketch_of
from engine.recording.agreement import error_text

_REDUCE = "Reduce it first, with ttnn.all_reduce or ttnn.reduce_scatter, and add any bias or residual afterwards."
_MULTIPLIES, _REDUCES = ("matmul", "linear"), re.compile("all_reduce|reduce_scatter")
_MOST_FOLLOWED = 6  # Ops back from a departure.


class MeshFault(NamedTuple):
    result: Result  # Its op is to blame.
    what: str
    advice: str


def behind(departure: Departure, standings: Standings) -> MeshFault | None:
    result = departure.result
    if not result.op.parts:
        return None
    earlier = [result, *_ancestors(result, standings)]
    faults = (
        *(_misjoined(one, standings) for one in earlier),
        _unreduced(result, standings),
        *(_drifted(one, standings, result) for one in reversed(earlier)),
        *(_misordered(one, departure, standings) for one in earlier[1:]),
        _crossed(result),
        _reduced_twice(result, standings),
    )
    return next(filter(None, faults), None)


def _uploads_behind(result: Result) -> str:
    """Names the nearest tensors that the script has dealt out to the chips, and that went into a result."""
    waiting, found = list(result.parents), list[Result]()
    for one in waiting:
        if one.spread and not one.original.parents:
            found.append(one.original)
        elif one.spread and not found:
            waiting += [parent for parent in one.parents if parent not in waiting]
    names = " and ".join(_named(one) for one in dict.fromkeys(found))
    return (
        f" What differs between the chips comes from {names.removesuffix(',')}."
        if names and result.original.parents
        else ""
    )


def though_it_agrees(standings: Standings, references: list[Reference], has_failed: bool) -> MeshFault | None:
    """Faults that make no result depart from a torch tensor."""
    for result in (one for one in standings if one.spread and one.op.parts):
        if fault := _drifted(result, standings):
            return fault
        match, read = standings[result].match, [one for one in references if one.after == result.original.number]
        # Among many chips, one term of a sum may be too far from the whole to be matched with it.
        if result.is_read and has_failed and not (match and standings[result].agrees):
            behind_it = (_unreduced(one, standings) for one in (result, *_ancestors(result, standings)))
            if fault := next((one for one in behind_it if one and not standings[one.result].agrees), None):
                return fault
        if not (result.is_read and match and standings[result].agrees):
            continue
        # The script may do the reduction on the host.
        is_summed = any(one.call.name.startswith(("sum", "add")) and one.size == result.sketch.size for one in read)
        if PARTIAL in result.reading.ways and not (is_summed and not has_failed):
            what = f"{_named(result)} is a partial sum of torch's {match.reference.call}"
            return MeshFault(result, f"{what}, and is read back with no reduction.", _REDUCE)
        shapes = (one.sketches[0].shape for one in read if one.is_read_back and one.size == result.sketch.size)
        if has_failed and (shape := next(shapes, result.sketch.shape)) != result.sketch.shape:
            what = f"{_named(result)} is {result.reading}, but it is read back with its shards joined as {list(shape)}."
            return MeshFault(result, what, "Give the mesh composer the dimension that is sharded.")
    return None


def how_they_lie(results: list[Result], standings: Standings) -> str:
    known = [one for one in results if standings[one].agrees and (match := standings[one].match) and not match.part]
    places = "; ".join(dict.fromkeys(f"{_named(one)} is {one.reading}" for one in known))
    origins = next(filter(None, (_uploads_behind(one) for one in results if one.spread)), "")
    return (f"On the mesh, {places}." * any(one.spread for one in known) + origins).strip()


def _named(result: Result) -> str:
    op = result.op
    lines = " ← ".join(dict.fromkeys(map(str, (op.line, *(frame.line for frame in op.stack[:2])))))
    return f"the result of op {op.index}, {op.name} at {lines},"


def _ancestors(result: Result, standings: Standings) -> list[Result]:
    """Back to the first that agree, and through those that only copy them."""
    found, depths = list(result.parents), dict.fromkeys(result.parents, 1)
    for one in found:
        if depths[one] < _MOST_FOLLOWED and (one.copied or not standings[one].agrees or one.best_replica is not None):
            fresh = [parent for parent in one.parents if parent not in depths]
            depths |= dict.fromkeys(fresh, depths[one] + 1)
            found += fresh
    return found


def _unreduced(result: Result, standings: Standings) -> MeshFault | None:
    partial = (one for one in result.parents if PARTIAL in one.reading.ways and standings[one].agrees)
    if (source := next(partial, None)) is None or (match := standings[source].match) is None:
        return None
    if _REDUCES.search(result.op.name):
        what = f"{_named(source.original)} is a partial sum, and {result.op.name} does not add up all its terms."
        return MeshFault(result, what, "Check its cluster_axis.")
    what = (
        f"A reduction is missing: {_named(source.original)} is a partial sum. Only its chips' values added up give "
        f"torch's {match.reference.call}, and {result.op.name} uses each chip's as if it were the whole."
    )
    return MeshFault(result, what, _REDUCE)


def _reduced_twice(result: Result, standings: Standings) -> MeshFault | None:
    source = next(iter(result.parents), None)
    if source is None or source.spread or not standings[source].agrees or not _REDUCES.search(result.op.name):
        return None
    what = f"{_named(source)} is already whole on every chip, and {result.op.name} adds the copies up."
    return MeshFault(result, what, "Reduce only partial sums.")


def _misjoined(result: Result, standings: Standings) -> MeshFault | None:
    """A collective has put the right shards together in the wrong way."""
    source, spool = next(iter(result.parents), None), standings.search.spool
    if result.spread or source is None or source.spread is None or len(source.reading.dims) != 1:
        return None
    shards, joined = source.spread.shards(spool), spool.values(result.sketch)
    if shards is None or joined is None or joined.size != shards.size or not standings[source].agrees:
        return None
    shards, (wanted,) = shards.reshape(-1, *shards.shape[2:]), source.reading.dims
    dims = [dim for dim, (ours, theirs) in enumerate(zip(result.shape, source.shape, strict=False)) if ours != theirs]
    if len(dims) != 1 or len(result.shape) != len(source.shape):
        return None
    pieces = np.split(joined.reshape(result.shape), len(shards), dims[0])
    order = [next((n for n, shard in enumerate(shards) if np.array_equal(shard, piece)), -1) for piece in pieces]
    if sorted(order) != list(range(len(shards))):
        return None
    name, between = result.op.name, source.shape[min(dims[0], wanted) : max(dims[0], wanted)]
    if np.prod(between) > 1:
        what = f"The shard dimension is wrong: {name} joins the shards along dim {dims[0]}"
        what += f", but {_named(source.original)} is {source.reading}."
        return MeshFault(result, what, f"Gather along dim {wanted}.")
    if order != sorted(order):
        what = f"The order of the shards is wrong: {name} joins them as {order}."
        return MeshFault(result, what, "Gather them in the order in which they were dealt out.")
    return None


def _drifted(result: Result, standings: Standings, user: Result | None = None) -> MeshFault | None:
    if result.best_replica is None or (spread := result.spread) is None:
        return None
    good, bad = (spread.replicas[n] for n in (result.best_replica, result.reading.replica))
    if (shards := spread.shards(standings.search.spool)) is None:
        error = error_between(bad.samples[0], good.samples[0])
    else:
        error = error_between(
            result.reading.of(shards), result.reading._replace(replica=result.best_replica).of(shards)
        )
    # Chips may add the same terms in different orders.
    if error <= 2.0 ** (1 - result.dtype.precision) * bool(result.parents):
        return None
    what = (
        f"Replicas have drifted apart: {_named(result)} should be the same on every chip, but that of chip "
        f"{spread.chips[result.reading.replica]} is {error_text(error)} off that of chip "
        f"{spread.chips[result.best_replica]}, which is torch's.{_uploads_behind(result)}"
    )
    advice = "Give every chip the same values, and update them all alike."
    return MeshFault(result if result.parents or user is None else user, what, advice)


def _misordered(source: Result, departure: Departure, standings: Standings) -> MeshFault | None:
    """An input holds the pieces of the tensor that torch uses here, but on other chips."""
    shards = source.spread.shards(standings.search.spool) if source.spread else None
    if shards is None:
        return None
    flat = shards.reshape(-1, *shards.shape[2:])
    theirs = [sketch for one in _sources_of(departure.wanted) for sketch in one.sketches if sketch.size == flat.size]
    for dim in reversed(range(flat.ndim - 1) if theirs else ()):
        order = next((order for order in _orders(flat, dim, theirs) if sorted(order) == list(range(len(flat)))), None)
        if order is not None and order != sorted(order):
            what = (
                f"The order of the shards is wrong: {_named(source.original)} is sharded along dim {dim}, and its "
                f"chips hold the pieces {order} of torch's tensor.{_uploads_behind(source)}"
            )
            return MeshFault(departure.result, what, "Deal the pieces out in the same order for every tensor.")
        if order is not None:
            return None
    return None


def _sources_of(reference: Reference) -> list[Reference]:
    return [*reference.parents, *(one for parent in reference.parents if parent.is_aside for one in parent.parents)]


def _orders(shards: np.ndarray, dim: int, theirs: list[Sketch]) -> Iterator[list[int]]:
    """For each way of reading a torch tensor, the piece of it that each shard is, or -1."""
    count = len(shards)
    pieces = sketch_of(np.concatenate([np.full(shards.shape[1:], n, np.float32) for n in range(count)], dim)).samples
    repeated = [sketch_of(np.concatenate([shard] * count, dim)).samples for shard in shards]
    for wanted in (sketch.samples[0] for sketch in theirs):
        for turn, piece_at in enumerate(pieces):
            masks = [piece_at == n for n in range(count)]
            errors = np.array([[error_between(ours[turn][at], wanted[at]) for at in masks] for ours in repeated])
            yield np.where(errors.min(axis=1) < 2 * CLOSE, errors.argmin(axis=1), -1).tolist()


def _crossed(result: Result) -> MeshFault | None:
    what = crossed_text(result.op.name, result.parents)
    return MeshFault(result, what, "Shard both along the dimension that is summed over, or neither.") if what else None


def crossed_text(name: str, operands: list[Result]) -> str:
    """Of a product, whose factors must be cut alike along the dimension that they share."""
    if name not in _MULTIPLIES or len(operands) < 2:
        return ""
    first, second = operands[:2]
    is_cut = len(first.shape) - 1 in first.reading.dims, len(second.shape) - 2 in second.reading.dims
    if is_cut[0] == is_cut[1]:
        return ""
    return (
        f"A shard dimension is wrong: {_named(first)} is {first.reading}, and {_named(second)} is "
        f"{second.reading}, so only one is cut along the dimension that {name} sums over."
    )
