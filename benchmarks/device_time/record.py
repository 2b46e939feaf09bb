"""Runs the rows of one card, and keeps the events of each launch once, so that the model can be tried without them."""

import hashlib
import json
import pickle
import sys
from pathlib import Path

from engine.events.log import Events
from engine.hardware.addresses import NODE_SHIFT
from workbench import sources

HERE = Path(__file__).parent
ROWS = [json.loads(line) for line in (HERE / "times.jsonl").read_text().splitlines()]


def card_of(row):
    return ":".join(filter(None, (row["card"], row.get("grid"))))


def file_of(folder, row):
    return folder / f"{row['id'].replace('/', '-')}-{row['card']}.json"


def keep(folder, chip, events):
    actions = events.actions
    columns = (events.work, actions["act"], actions["size"], actions["source"] >> NODE_SHIFT)
    name = hashlib.sha256(b"".join([repr(chip).encode(), *(column.tobytes() for column in columns)])).hexdigest()[:20]
    if not (folder / name).exists():
        kept = Events(events.steps, events.cores, events.threads, calls=events.calls, actions=actions, work=events.work)
        (folder / name).write_bytes(pickle.dumps((chip, kept)))
    return name


def record(folder, card):
    rows = [row for row in ROWS if card_of(row) == card and not file_of(folder, row).exists()]
    waiting, last = iter(rows), []

    def note(recording, op):
        if op.name == "to_torch":
            file_of(folder, next(waiting)).write_text(json.dumps(last))
        last[:] = [keep(folder, recording.chip, launch.events) for launch in op.launches if launch.events.threads]

    name, _, grid = card.partition(":")
    request = sources.Request(
        str(HERE / "calls.py"),
        chip=name,
        grid=tuple(map(int, grid.split("x"))) if grid else None,
        arguments=tuple(map(json.dumps, rows)),
    )
    if rows and (failure := sources.load(request, timer=note).failure):
        sys.exit(failure)


if __name__ == "__main__":
    record(Path(sys.argv[1]), sys.argv[2])
