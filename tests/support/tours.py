"""Reading the cell that a tour's stop points at."""

from engine.explain import moments
from engine.recording.replay import Replay
from views.data import surfaces


def cell_at(recording, spot):
    replay, op = Replay(recording), recording.ops[spot.op].on_chip(spot.chip)
    assert 0 <= spot.step <= op.last_step
    if spot.cb is None and not spot.dst:
        side, number = spot.tensor
        snapshot, step = (op.inputs[number], None) if side == "input" else (op.outputs[number], spot.step)
        surface = surfaces.TensorSurface(replay, op, snapshot, step)
    else:
        place = (replay, op.launch_at(spot.step), spot.step, spot.core)
        state = moments.core_state(replay, place[1], spot.core, spot.step)
        if spot.dst:
            surface = surfaces.dst_surface(*place, spot.slot, state.dst.formats[spot.slot])
        else:
            surface = surfaces.cb_surface(*place, state.layout[spot.cb], spot.slot)
    cells = surface.window(*(range(at, at + 1) for at in spot.cell))
    return cells.values.item(), cells.states.item()
