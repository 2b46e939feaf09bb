"""Faults behind an op, for either host, and short ways to ask what the judge made of them."""

from contextlib import contextmanager


@contextmanager
def behind(operation, faulty):
    """One of the installed ttnn's ops calls `faulty`, with its true function first. Its reference stays as it is."""
    honest = operation.function

    def function(*args, **kwargs):
        return faulty(honest, *args, **kwargs)

    function.__wrapped__ = honest
    object.__setattr__(operation, "function", function)
    try:
        yield
    finally:
        object.__setattr__(operation, "function", honest)


def changing(ttnn, change):
    """For `behind`: the op runs, and then its result gets the values that `change` makes of it."""

    def faulty(honest, *args, **kwargs):
        result = honest(*args, **kwargs)
        values = change(ttnn.to_torch(result).float())
        ttnn.copy_host_to_device_tensor(ttnn.from_torch(values, result.dtype, layout=result.layout), result)
        return result

    return faulty


def found(session):
    return [(finding.kind, finding.severity) for finding in session.recording.findings]


def last(session, name):
    return next(op for op in reversed(session.recording.ops) if op.name == name)


MISMATCH, IMPRECISE = [("golden-mismatch", "error")], [("precision-loss", "warning")]
