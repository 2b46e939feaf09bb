"""A departure in words."""

from engine.compare.agreement import Standings
from engine.compare.blame import Cause, Departure
from engine.compare.model import Result
from engine.recording.agreement import error_text
from engine.recording.model import Recording

_MOST_AGREED = 3
_ADVICE = {
    Cause.OTHER_VALUES: "Check this op's operands, their order and layout, and whether a step is missing before it.",
    Cause.STOPS_SHORT: "Give the op what it lacks, such as a bias or a weight.",
    Cause.ROUNDING: "Give this op a wider dtype, a higher math_fidelity or fp32_dest_acc_en=True.",
    Cause.DRIFT: "Raise the precision of the ops whose own error is largest.",
}


def describe(recording: Recording, standings: Standings, departure: Departure, agreed: list[Result]) -> tuple[str, str]:
    """What happened, and advice."""
    result, wanted = departure.result, departure.wanted
    standing, name = standings[result], result.op.name
    error = error_text(standing.match.error) if standing.match and standing.match.reference is wanted else ""
    source = recording.source_line(*wanted.call.line)
    target = f"torch's {wanted.call}"
    if not error and wanted.size == result.sketch.size:
        first = f"{name} does not give the values of {target}, which it should match"
    elif not error:
        first = f"{name} gives {list(result.shape)} values that torch never has. Next in torch is {wanted.call}"
    elif departure.cause is Cause.ROUNDING:
        first = f"{name} to {result.dtype.label} is {error} off {target}, and {error_text(standing.own)} is its own"
    elif departure.cause is Cause.DRIFT:
        first = f"Small errors add up, and no op stands out. By this {name} they are {error} of {target}"
    elif departure.cause is Cause.STOPS_SHORT:
        first = f"{name} gives only a stage of {target}, and is {error} off its result"
    else:
        first = f"{name} is {error} off {target}, which it should match"
    sentences = [f"The model leaves its torch reference here: {first}."]
    if agreed:
        sentences.append(f"Last to agree: {'; '.join(_agreed(standings, one) for one in agreed[:_MOST_AGREED])}.")
    ends = [standings[one].match for one in departure.affected if one.is_read]
    if ends and ends[-1] and departure.affected[-1].original is not result:
        sentences.append(f"The output ends {error_text(ends[-1].error)} off.")
    if source:
        sentences.append(f"Torch's line is: {source}")
    return " ".join(sentences), _ADVICE[departure.cause]


def _agreed(standings: Standings, result: Result) -> str:
    op, match = result.op, standings[result].match
    assert match is not None
    variable = f" ({op.variable})" if op.variable else ""
    call = match.reference.call
    where = str(call) if match.reference.parents else f"a tensor that torch first uses at {call.line}"
    return f"op {op.index} {op.name}{variable}, within {error_text(match.error)} of {where}"
