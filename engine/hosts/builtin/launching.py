"""Launching a program on the built-in device: its CBs are laid out, and the Python machine runs it."""

from collections.abc import Sequence

from engine.errors import require
from engine.hosts.builtin.tensor import Tensor
from engine.machine.python.machine import PythonMachine
from engine.program import Program, lay_out_cbs, validate
from engine.runtime.launch import Tensors, Written, conditions_of, record_launch, written_snapshot
from engine.runtime.session import current


def launch(program: Program, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
    session, device = current(), outputs[0].home
    op = session.op
    assert op is not None
    require(all(tensor.home is device for tensor in (*inputs, *outputs)), "All tensors must be on the same device")
    device.settle()
    session.programs += 1
    validate(program, device.chip)
    program.layout = lay_out_cbs(program, session.programs, device.chip, device.l1)
    key = (program.name, *(tensor.spec for tensor in (*inputs, *outputs)))
    if device.capture:
        device.capture.add_launch(key)
        return
    if device.caches_programs:
        device.program_cache.add(key)
    given = {tensor.buffer: tensor for tensor in (*outputs, *inputs)}
    reads_unset = any(tensor.snapshot.unset is not False for tensor in inputs)
    checked = session.checked or reads_unset or program.checked
    state = device.state([tensor.snapshot for tensor in given.values()])
    outcome = PythonMachine().run([program], [state], conditions_of(session, checked))

    changed = {tensor.buffer: tensor for tensor in outputs}
    for buffer in sorted(set(outcome.written) - changed.keys(), key=lambda buffer: buffer.address):
        if storage := device.storages.get(buffer):
            changed[buffer] = given.get(buffer) or Tensor.over(storage.contents.spec, storage)
    written = []
    for buffer, tensor in changed.items():
        tensor.storage.contents = written_snapshot(tensor.snapshot, device.read(buffer), op, outcome.operands)
        written.append(Written(tensor.storage.contents, outcome.marks_of(buffer)))
    # A user's kernels may have several outputs, of which generic_op knows only the last.
    writable = set(given if program.by_user else (tensor.buffer for tensor in outputs))
    tensors = Tensors(
        list(outcome.operands), written, [*device.dram.buffers, *device.l1.buffers], writable, reads_unset
    )
    if error := record_launch(session, program, outcome, tensors, checked):
        raise error
    if op.faulty:
        session.explained += [tensor.storage for tensor in changed.values()]
