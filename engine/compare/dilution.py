"""Finds wrong branches that are so small beside the residual stream that their sum still agrees with torch."""

from collections.abc import Iterator

from engine.compare.agreement import Standings
from engine.compare.model import Result
from engine.compare.reference import Reference
from engine.compare.search import Match, Search

_WRONG = 0.1  # The least error of such a branch.


def diluted_terms(standings: Standings) -> dict[Result, Reference]:
    """Each with the term of torch's that it should have been."""
    least: dict[Reference, float] = {}
    for match in (standing.match for standing in standings.values() if standing.match):
        least[match.reference] = min(match.error, least.get(match.reference, match.error))
    found = {}
    for total, standing in standings.items():
        for term in total.parents if standing.agrees else ():
            if standings[term].agrees or term.sketch.size != total.sketch.size:
                continue
            for match in _totals(standings, total):
                # If another result is nearer to torch's total, then this one is only a partial sum.
                is_final = match.error * 0.8 <= least.get(match.reference, match.error)
                if is_final and (theirs := _term_that_explains(standings.search, term, total, match)):
                    found[term] = theirs
    return found


def _totals(standings: Standings, total: Result) -> Iterator[Match]:
    """The sum's nearest match may be the stream before it, so torch's sums are found from the term that is right."""
    for match in (standings[term].match for term in total.parents if standings[term].agrees):
        for theirs in match.reference.children if match else ():
            if theirs.size == total.sketch.size and theirs.call.name == "add" and theirs.after < total.number:
                yield standings.search.against(total.sketch, theirs)


def _term_that_explains(search: Search, term: Result, total: Result, match: Match) -> Reference | None:
    """The total is off by just as much as our term is off from this one."""
    off = search.difference(total.sketch, match.theirs, match)
    for theirs in match.reference.parents if term.sketch.shape == total.sketch.shape or not match.our_order else ():
        sketch = next((one for one in theirs.sketches if one.shape == match.theirs.shape), None)
        if sketch is None or search.against(term.sketch, theirs).error < _WRONG:
            continue
        term_off = search.difference(term.sketch, sketch, match)
        if term_off.shape == off.shape and abs(off @ term_off - term_off @ term_off) < 0.3 * (term_off @ term_off):
            return theirs
    return None
