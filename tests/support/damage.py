"""Recordings with one field changed, in either format version; and everything that a user might ask of one."""

import contextlib
import copy
import io
import json
import zipfile
from collections import defaultdict
from unittest import mock

import numpy as np

from engine.events.stacks import stack_at
from engine.explain.call_text import call_text
from engine.explain.difference import first_difference
from engine.explain.history import history
from engine.explain.moments import core_state, slot_states, tensor_pages
from engine.explain.places import tensor_element
from engine.explain.why import why_operand, why_output
from engine.recording.replay import Replay
from engine.recording.saved import container, files
from views.chain import chain_lines
from views.report import findings_text, run_summary

STRANGERS = [None, True, "", "x", 0.5, [], [0], [[]], {}, -1, 0, 1, 2, 3, 17, 1 << 20, 1 << 31, 1 << 62, 1 << 70]


def places(document, path=()):
    """Each container in a JSON document, with each of its keys, and a path that is the same for fields of one kind."""
    if isinstance(document, dict):
        steps = {key: key for key in document}
    elif isinstance(document, list):
        tag = document[0] if document and isinstance(document[0], str) and len(path) == 1 else ""
        steps = {key: (tag, key if len(document) < 16 else None) for key in range(len(document))}
    else:
        return
    for key, step in steps.items():
        own = (*path, None if isinstance(document[key], dict) and isinstance(key, int) else step)
        yield own, document, key
        yield from places(document[key], own)


def edit(document, chance):
    """Replace, nudge, swap or remove one part, and say what was done. Rare fields are as likely as common ones."""
    kinds = defaultdict(list)
    for path, holder, key in places(document):
        kinds[path].append((holder, key))
    alike = chance.choice(list(kinds.values()))
    holder, key = chance.choice(alike)
    old, how = holder[key], chance.random()
    if how < 0.1:
        del holder[key]
        return f"removed {key} from {str(holder)[:200]}"
    if how < 0.5 and type(old) is int:
        holder[key] = chance.choice([old - 1, old + 1, old * 2, old // 2, 0])
    elif how < 0.6:
        holder[key] = copy.deepcopy(chance.choice([other[at] for other, at in alike]))
    else:
        holder[key] = chance.choice(STRANGERS)
    return f"{key} was {str(old)[:60]} in {str(holder)[:200]}"


def rewritten(content, name, change):
    """A zip file with one member changed."""
    copied = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as original, zipfile.ZipFile(copied, "w") as changed:
        for member in original.namelist():
            changed.writestr(member, change(original.read(member)) if member == name else original.read(member))
    return copied.getvalue()


def edited_member(content, name, chance):
    document = json.loads(zipfile.ZipFile(io.BytesIO(content)).read(name))
    what = edit(document, chance)
    return rewritten(content, name, lambda _: json.dumps(document)), what


def damaged_version_1(content, chance):
    if chance.random() < 0.9:
        return edited_member(content, "objects.json", chance)
    entries = json.loads(zipfile.ZipFile(io.BytesIO(content)).read("objects.json"))
    start = chance.choice([entry[2] for entry in entries if entry[:2] == ["array", "<i8"]])
    at, byte = start + chance.randrange(8), bytes([chance.randrange(256)])
    return rewritten(content, "arrays.bin", lambda blob: blob[:at] + byte + blob[at + 1 :]), f"byte {at}"


def damaged_version_2(recording, chance):
    """The change is made as the file is written, so that all its offsets and checksums are right."""
    launches = [launch for op in recording.ops for launch in op.launches]
    done, stream = [], io.BytesIO()
    # There is a document for each launch, then the recording's, and then the manifest.
    chosen = chance.choice([None, None, chance.randrange(len(launches) + 2), len(launches), len(launches)])
    numbers = iter(range(len(launches) + 2))

    def to_json(document):
        if next(numbers) == chosen:
            document = json.loads(container.to_json(document))
            done.append(edit(document, chance))
        return container.to_json(document)

    with mock.patch.object(files, "to_json", to_json), contextlib.ExitStack() as changes:
        if chosen is None:
            events = chance.choice([launch.events for launch in launches if launch.events.threads])
            name = chance.choice([k for k, part in vars(events).items() if isinstance(part, np.ndarray) and len(part)])
            table = getattr(events, name).copy()
            column = chance.choice(table.dtype.names or [...])
            cells, row = table[column], chance.randrange(len(table))
            old = int(cells[row])
            new = chance.choice([old - 1, old + 1, old + 4096, -1, 0, 100, 1 << 30, 1 << 40, -(1 << 63), 2**63 - 1])
            cells[row] = np.array(new % 2**64, np.uint64).astype(cells.dtype)
            changes.enter_context(mock.patch.object(events, name, table))
            done.append(f"{name}[{row}][{column}] was {old}, and is {cells[row]}")
        files.write(recording, stream)
    return stream.getvalue(), done[0]


def ask_everything(recording, original):
    replay = Replay(recording)
    findings_text(recording), json.dumps(run_summary(recording)), first_difference(recording, original)
    for op in recording.ops:
        for snapshot in (snapshot for snapshot in op.outputs if snapshot.spec.volume and not op.dropped):
            index = (0,) * len(snapshot.spec.shape)
            hops = why_output(replay, op, snapshot, index, one_op=True)
            chain_lines(hops), [why_operand(replay, hop.operands[-1]) for hop in hops[:4] if hop.operands]
            if snapshot.buffer:
                list(history(replay, tensor_element(snapshot, index)))
                tensor_pages(replay, op.launch_at(op.last_step), snapshot, op.last_step // 2, np.arange(1))
        for launch in op.launches:
            events = launch.events
            [call_text(recording.chip, events.call(number)) for number in range(len(events.calls))]
            [stack_at(events, number) for number in range(0, events.steps, 7)]
            for core in events.cores:
                for step in (launch.first_step + launch.steps // 2, launch.last_step):
                    state = core_state(replay, launch, core, step)
                    [(thread.blocked_on, thread.line) for thread in state.threads], state.dst, state.settings
                    [slot_states(cb, state.cbs[index]) for index, cb in state.layout.items()]
