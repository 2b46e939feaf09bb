"""From a tensor to the op that made it and the ops that use it."""

from views.data.tensor_facts import Dataflow, identity, statistics_of
from views.terminal.navigation.cursor import OpTensor, tensors_of
from views.terminal.navigation.explanations import Entry, Explanation
from views.terminal.navigation.scene import Scene
from views.text import count

_MOST_CONSUMERS = 200


def _entry(scene: Scene, tensor: OpTensor, number: int, is_producer: bool) -> Entry:
    op, side = scene.ops[number].on_chip(tensor.snapshot.chip), "output" if is_producer else "input"
    same = (own for own in tensors_of(op) if own.side == side and identity(own.snapshot) == identity(tensor.snapshot))
    head = f"{'made' if is_producer else 'used'} by op {number}"
    text = f"{op.variable} = {op.describe()}".removeprefix(" = ")
    where = " ← ".join(map(str, op.callers))
    return Entry(head, text, where, number, op.last_step if is_producer else 0, None, target=next(same, None))


def _dataflow(scene: Scene) -> Dataflow:
    return scene.remembered("dataflow", lambda: Dataflow(scene.ops))


def at_producer(scene: Scene) -> Scene | None:
    """At the op that made the tensor in view; if that is this op, at the one that made its first input."""
    for tensor in filter(None, (scene.tensor, *tensors_of(scene.op)[:1])):
        if (number := _dataflow(scene).producer(tensor.snapshot)) not in (None, scene.op.index):
            assert number is not None
            return _entry(scene, tensor, number, True).visit(scene)
    return None


def at_consumer(scene: Scene) -> Scene | None:
    """At the next op that uses the tensor in view; if none does, at the first that uses this op's output."""
    outputs = [tensor for tensor in tensors_of(scene.op) if tensor.side == "output"]
    for tensor in filter(None, (scene.tensor, *outputs[:1])):
        if later := [number for number in _dataflow(scene).consumers(tensor.snapshot) if number > scene.op.index]:
            return _entry(scene, tensor, later[0], False).visit(scene)
    return None


def tensor_description(scene: Scene) -> Explanation | None:
    if (tensor := scene.tensor) is None:
        return None
    snapshot = tensor.snapshot
    producer, consumers = _dataflow(scene).producer(snapshot), _dataflow(scene).consumers(snapshot)
    entries = [] if producer is None else [_entry(scene, tensor, producer, True)]
    entries += [_entry(scene, tensor, number, False) for number in consumers[:_MOST_CONSUMERS]]
    remark = f"{snapshot.describe()}; used by {count(len(consumers), 'op')}."
    if snapshot.pages is None:
        remark += " Its values were dropped." if scene.op.dropped else " Nothing has written it."
    name = scene.ops[producer].variable if producer is not None else ""
    found = Explanation(f"{name} · {tensor} of op {scene.op.index}".removeprefix(" · "), entries, remark)
    found.statistics = None if snapshot.pages is None else statistics_of(snapshot)
    return found
