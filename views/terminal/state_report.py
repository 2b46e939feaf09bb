"""All that the TUI knows of one core at one step, as plain data and as text."""

from typing import Any

from engine.events.states import CircularBuffer
from engine.events.tables import NONE
from engine.explain.moments import CoreState, ThreadState, cb_users, slot_states
from engine.hardware.cores import CoreCoord
from views.data.answers import core_of, number, where
from views.terminal.navigation.cursor import CbSlot, DstSlot, Target
from views.terminal.navigation.scene import Scene
from views.terminal.navigation.stack import shown_call, stack_of
from views.terminal.panes.locals import locals_of, named_call_text
from views.text import plain

Data = dict[str, Any]
_MOST_VALUES = 4  # Of each slot, in the text.


def state_at(scene: Scene) -> Data:
    op, state = scene.op, scene.state
    return {
        "op": op.index,
        "name": op.name,
        **where(op.line),
        "step": scene.step,
        "steps": op.last_step,
        "program": scene.launch.name if scene.launch else None,
        "core": core_of(scene.core),
        "chip": scene.core.chip,
        "threads": [_thread(scene.but(role=label), thread) for label, thread in scene.threads.items()],
        "cbs": [_cb(scene, state, cb) for _, cb in sorted(state.layout.items())] if state else [],
        "dst": _dst(scene, state) if state else [],
        "settings": state.settings if state else {},
    }


def _status(scene: Scene, state: ThreadState) -> str:
    if state.blocked_on:
        return "stuck" if scene.is_deadlocked else "waits"
    if state.done:
        return "done"
    return "ran" if scene.running and state.thread is scene.running.thread else "ready"


def _thread(scene: Scene, state: ThreadState) -> Data:
    assert scene.launch is not None
    call, levels = shown_call(scene, state), [level for level in stack_of(scene) if not level.in_script]
    return {
        "name": state.thread.label,
        "status": _status(scene, state),
        "waits_on": str(state.blocked_on) if state.blocked_on else None,
        "call": None if call == NONE else named_call_text(scene, scene.launch.events.call(call)),
        "arguments": list(map(int, state.thread.runtime_args)),
        "stack": [
            {
                "function": level.function,
                **where(level.line),
                "locals": {local.name: local.text for local in locals_of(scene.but(frame=depth))},
            }
            for depth, level in enumerate(levels)
        ],
    }


def _values(scene: Scene, target: Target) -> list[list[Any]]:
    surface = scene.but(target=target).surface
    assert surface is not None
    return [list(map(number, row)) for row in surface.window(*map(range, surface.spec.matrix_shape)).values.tolist()]


def _cb(scene: Scene, state: CoreState, cb: CircularBuffer) -> Data:
    counts, slots = state.cbs[cb.index], slot_states(cb, state.cbs[cb.index])
    producers, consumers = cb_users(state.launch.events, scene.core, cb.index)
    return {
        "index": cb.index,
        "name": cb.name,
        "dtype": cb.dtype.label,
        "page_size": cb.page_size,
        "capacity": cb.capacity,
        "pushed": int(counts.received),
        "popped": int(counts.acked),
        "producers": [thread.label for thread in producers],
        "consumers": [thread.label for thread in consumers],
        "slots": [
            {"slot": slot, "state": name, "values": _values(scene, CbSlot(cb.index, slot))}
            for slot, name in enumerate(slots)
            if name != "free"
        ],
    }


def _dst(scene: Scene, state: CoreState) -> list[Data]:
    held = [(slot, dtype) for slot, dtype in enumerate(state.dst.formats) if dtype]
    return [
        {
            "slot": state.kernel_slot(slot),
            "physical_slot": slot,
            "dtype": dtype.label,
            "values": _values(scene, DstSlot(slot)),
        }
        for slot, dtype in held
    ]


def state_text(state: Data) -> str:
    core = CoreCoord(*state["core"]).on_chip(state["chip"])
    program = f"{state['program']} on core {core}" if state["threads"] else f"no kernel runs on core {core}"
    lines = [f"op {state['op']} {state['name']}, step {state['step']:,} of {state['steps']:,}: {program}"]
    for thread in state["threads"]:
        waits = f" on {thread['waits_on']}" if thread["waits_on"] else ""
        lines += ["", f"{thread['name']} {thread['status']}{waits}", *[f"  {thread['call']}"] * bool(thread["call"])]
        for frame in thread["stack"]:
            lines.append(f"  {frame['function']} at {frame['file'].rpartition('/')[2]}:{frame['line']}")
            lines += [f"    {name} = {text}" for name, text in frame["locals"].items()]
    lines += [""] * bool(state["cbs"] or state["dst"])
    for cb in state["cbs"]:
        counts = f"{cb['capacity']} × {cb['page_size']:,} B {cb['dtype']}, pushed {cb['pushed']}, popped {cb['popped']}"
        lines.append(f"CB {cb['index']} {cb['name']}".strip() + f": {counts}")
        lines += [f"  slot {slot['slot']}, {slot['state']}: {_first_values(slot)}" for slot in cb["slots"]]
    lines += [f"DST {slot['slot']} (physical {slot['physical_slot']}): {_first_values(slot)}" for slot in state["dst"]]
    lines += [f"{name}: {value}" for name, value in sorted(state["settings"].items())]
    return plain("\n".join(lines)) + "\n"


def _first_values(slot: Data) -> str:
    return " ".join(f"{float(value):.6g}" for value in slot["values"][0][:_MOST_VALUES]) + " …"
