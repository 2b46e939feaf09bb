"""Seeking to a step, from anywhere, shows what running to that step gives."""

import functools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.effects.effect import spread
from engine.hardware import codec
from engine.hardware.addresses import noc_address
from engine.hardware.tiles import TILE
from views.terminal.colour_scheme import scheme_for
from views.terminal.navigation.cursor import CbSlot
from views.terminal.navigation.scene import Scene
from views.terminal.navigation.stepping import Scope, arrive, next_moment
from views.terminal.panes.axes import FACE_LINE, TILE_LINE, Axis, Border, cells
from views.terminal.panes.cbs import cbs_sheet
from views.terminal.panes.cells import short_number
from views.terminal.panes.cores import cores_sheet
from views.terminal.panes.kernels import KernelsView
from views.terminal.panes.tiles import Lens, tiles_sheet

SCHEME = scheme_for(True, True)
NAMES = ["add", "deadlock", "softmax-padding"]


def shown(scene):
    sheets = (
        KernelsView(scene, [], None, {}, SCHEME).sheet(150, 20),
        cbs_sheet(scene, set(), 40, 30, SCHEME),
        cores_sheet(scene, 40, SCHEME),
        tiles_sheet(scene, Lens(), "", 80, 12, SCHEME),
    )
    return [[row.segments for row in (*sheet.rows, *sheet.footer)] for sheet in sheets]


def busiest(runs, name):
    recording = next(iter(runs(name).values()))
    return recording, max(recording.ops, key=lambda op: op.last_step)


class Machine:
    """Runs a launch forwards on plain memory, one call of one core at a time, with none of the replay's indexes."""

    def __init__(self, launch):
        self.launch, self.memory = launch, {}
        for snapshot in (snapshot for snapshot in launch.inputs if snapshot.pages is not None):
            for page, raw in enumerate(snapshot.pages):
                self.bytes_at(snapshot.buffer.page_address(page), len(raw))[:] = raw

    def bytes_at(self, address, size):
        block, offset = divmod(int(address), 1 << 22)
        if block not in self.memory:
            self.memory[block] = np.zeros(1 << 22, np.uint8)
        return self.memory[block][offset : offset + size]

    def steps(self):
        """Yields after each step: its core, and the pushes less the pops of each CB of that core."""
        launch, fills, effects = self.launch, {}, self.launch.deferred
        events = launch.events
        for number in range(events.steps):
            core, call = events.thread_of(number).core, events.call(number)
            for write in np.flatnonzero(events.writes["landed"] == number):
                self.apply(effects, write)
            own = fills.setdefault(core, dict.fromkeys(launch.cbs_on(core), 0))
            if call.name in ("cb_push_back", "cb_pop_front"):
                cb, pages = (argument.first for argument in call.arguments)
                own[cb] += pages if call.name == "cb_push_back" else -pages
            yield core, call.name, dict(own)

    def apply(self, deferred, write):
        """The first write of each row of an effect stands for that row."""
        number = np.searchsorted(deferred.first_writes, write, side="right") - 1
        effect = deferred.effects[number]
        row, item = divmod(write - deferred.first_writes[number], effect.target.addresses.shape[1])
        if item:
            return
        targets = effect.target.addresses[row]
        sources = [np.stack([self.bytes_at(at, s.size) for at in s.addresses[row]])[None] for s in effect.sources]
        given = None if effect.immediate is None else effect.immediate[row % len(effect.immediate)][None]
        with np.errstate(all="ignore"):
            results = spread(effect.rule.run(sources, given), (1, len(targets)), effect.target.size)[0]
        for address, raw in zip(targets, results, strict=True):
            self.bytes_at(address, len(raw))[:] = raw


@pytest.fixture(scope="module")
def ran(runs):
    """For each step: the core, its call, the fill of its CBs, and the bytes in each of their first slots."""

    @functools.cache
    def run(name):
        recording, op = busiest(runs, name)
        (launch,) = op.launches
        machine, states = Machine(launch), [None]
        for core, call, fills in machine.steps():
            node, cbs = recording.chip.node_of[core], launch.cbs_on(core)
            slots = {n: machine.bytes_at(noc_address(node, cb.address), cb.page_size).copy() for n, cb in cbs.items()}
            states.append((core, call, fills, slots))
        return states

    return run


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=25)
@given(data=st.data())
def test_seeking_shows_what_running_gives(runs, ran, name, data):
    recording, op = busiest(runs, name)
    *detours, step = data.draw(st.lists(st.integers(1, op.last_step), min_size=1, max_size=4))
    scene = Scene.of(recording)
    for visited in (*detours, step):
        scene = arrive(scene, op.index, visited, follow=True)
        picture = shown(scene)
    assert picture == shown(Scene.of(recording, scene.cursor))
    core, call, fills, slots = ran(name)[step]
    assert (scene.core, scene.launch.events.site_of(scene.running.last_call).name) == (core, call)
    rings = [row.text.split() for row in cbs_sheet(scene, set(), 60, 0, SCHEME).rows]
    for index, cb in scene.state.layout.items():
        assert any(str(index) in ring[:2] and ring[-1] == f"{fills[index]}/{cb.capacity}" for ring in rings)
        surface = scene.but(target=CbSlot(index, 0)).surface
        wanted = surface.spec.arrange(codec.unpack(slots[index][None], cb.dtype))
        np.testing.assert_array_equal(surface.window(range(TILE), range(TILE)).values, wanted)


@pytest.mark.parametrize("scope", Scope)
@pytest.mark.parametrize("name", [*NAMES, "shapes"])
def test_stepping_back_retraces_stepping_forwards(runs, name, scope):
    scene, paths = Scene.of(busiest(runs, name)[0]), []
    for direction in (1, -1):
        paths.append([(scene.op.index, scene.step)])
        while moment := next_moment(scene, scope, direction):
            scene = arrive(scene, *moment, scope)
            paths[-1].append(moment)
    assert paths[0] == paths[1][::-1] == sorted(set(paths[0]))
    assert scope is not Scope.ALL or len(paths[0]) == sum(op.steps for op in scene.ops)


@given(st.integers(1, 200), st.integers(1, 9), st.integers(0, 250), st.integers(0, 199), st.integers(9, 150))
def test_a_window_holds_the_cursor_and_fits(count, cell, start, cursor, room):
    entries = Axis(count, cell, {FACE_LINE: 16, TILE_LINE: 32}).window(start, cursor % count, room)
    numbers = cells(entries)
    assert cursor % count in numbers and numbers == list(range(numbers[0], numbers[-1] + 1)) and numbers[-1] < count
    assert len(numbers) * (cell - 1) + len(entries) <= room
    before = [entries[n + 1] for n, entry in enumerate(entries) if isinstance(entry, Border)]
    assert before == [number for number in numbers[1:] if number % 16 == 0]


@given(st.floats(width=32, allow_nan=False, allow_infinity=False))
def test_a_short_number_fits_and_is_close(value):
    text = short_number(value, 7)
    assert len(text) <= 7 and float(text) == pytest.approx(value, rel=0.34, abs=0)
