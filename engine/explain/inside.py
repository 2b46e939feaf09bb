"""What an SFPU function did on the way to one element of its result."""

from itertools import groupby

from engine.events import links
from engine.events.code import InnerValue
from engine.explain.hops import Hop
from engine.explain.places import number_text
from engine.hardware.addresses import OFFSET_MASK
from engine.recording.model import Recording


def is_vector_code(recording: Recording, hop: Hop) -> bool:
    launch = recording.ops[hop.op].launch_at(hop.step)
    if launch is None or not (hop.calculates and hop.place.dst):
        return False
    rows = launch.events.links
    return bool(((rows["call"] == launch.call_of(hop.step)) & (rows["pattern"] == links.VECTOR)).any())


def look_inside(recording: Recording, hop: Hop) -> list[InnerValue] | None:
    """One value for each line, the latest first. It is None if the launch cannot be run again, as in a saved file."""
    launch = recording.ops[hop.op].launch_at(hop.step)
    if launch is None or hop.element is None or not is_vector_code(recording, hop):
        return []
    values = launch.events.inside(launch.call_of(hop.step), hop.element.address & OFFSET_MASK)
    if values is None:
        return None
    return [max(own, key=lambda one: one.spoils) for _, own in groupby(values, lambda one: one.line)]


def inner_text(inner: InnerValue) -> str:
    return f"{inner.verb}({', '.join(map(number_text, inner.operands))})" if inner.operands else f"a {inner.verb}"
