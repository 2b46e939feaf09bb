"""Recordings of every sort, and a user who presses keys and reads the screen."""

import asyncio
import contextlib
import functools
import inspect
import re
import time
from pathlib import Path

import pytest
from textual import events
from textual.keys import _character_to_key
from textual.worker import WorkerCancelled

from workbench import sources
from workbench.sources import Request
from workbench.tui.app import TilescopeApp
from workbench.tui.run_screen import RunScreen

ADD_KERNELS = (Path(__file__).parents[2] / "examples" / "add_kernels.py").read_text()
HEADER = """import torch, ttnn
device = ttnn.open_device(device_id=0)
def put(values, layout=ttnn.TILE_LAYOUT, dtype=ttnn.bfloat16, **options):
    return ttnn.from_torch(values, dtype=dtype, layout=layout, device=device, **options)
def counting(*shape):
    return (torch.arange(torch.Size(shape).numel()) % 251).float().reshape(shape)
"""
SCRIPTS = {
    "add": ADD_KERNELS,
    "deadlock": ADD_KERNELS.replace("        k.cb_push_back(CB_B, 1)\n", "        pass\n"),
    "race": ADD_KERNELS.replace("noc_async_write_page(page,", "noc_async_write_page(0,"),
    "empty": "",
    "failed": HEADER + "put(counting(4, 4))\nprint('cb[in0] a[/2] \\x1b[31m')\nraise ValueError('no [bold]luck')\n",
    "refused": HEADER + "ttnn.add(put(counting(32, 64)), put(counting(32, 96)))\n",
    "model": HEADER
    + """def attention(x):
    keys = ttnn.transpose(x, 0, 1)
    scores = ttnn.matmul(x, keys)
    weights = ttnn.softmax(scores, -1)
    return ttnn.matmul(weights, x)

x = put(counting(32, 32) / 251)
for layer in range(6):
    x = attention(x)
    y = ttnn.neg(ttnn.tanh(x))
    x = ttnn.abs(y)
ttnn.concat([x, x], 1)
put(torch.tensor([[0, 3, 6], [torch.inf, -torch.inf, torch.nan]]), dtype=ttnn.float32)
""",
    "operands": HEADER + "a = put(torch.full((32, 32), -4.0))\nb = put(torch.full((32, 32), -11.0))\nttnn.add(a, b)\n",
    "leak": HEADER
    + """kept = [put(counting(32, 32)) for _ in range(30)]
shards = ttnn.create_sharded_memory_config((1760, 128), ttnn.CoreGrid(y=1, x=1), ttnn.ShardStrategy.HEIGHT)
for block in range(4):
    cache = torch.zeros(1760, 128)
    kept.append(put(cache, memory_config=shards))
""",
    "shapes": HEADER
    + """rows = put(counting(3, 40), ttnn.ROW_MAJOR_LAYOUT)
block = put(counting(40, 40), dtype=ttnn.bfloat8_b)
scalar = put(torch.tensor(7.0))
deep = put(counting(2, 1, 3, 4, 5))
grid = ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(2, 0))])
shards = ttnn.ShardSpec(grid, (64, 64), ttnn.ShardOrientation.ROW_MAJOR)
memory = ttnn.MemoryConfig(ttnn.TensorMemoryLayout.HEIGHT_SHARDED, ttnn.BufferType.L1, shards)
sharded = put(counting(160, 64), memory_config=memory)
twice = ttnn.add(sharded, sharded)
whole = put(-counting(2, 3).int(), dtype=ttnn.int32)
ttnn.to_layout(rows, ttnn.TILE_LAYOUT)
ttnn.matmul(block, put(counting(40, 40), dtype=ttnn.bfloat4_b))
put(torch.zeros(0, 32))
""",
}


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if not inspect.iscoroutinefunction(pyfuncitem.obj):
        return None
    names = inspect.signature(pyfuncitem.obj).parameters
    asyncio.run(pyfuncitem.obj(**{name: pyfuncitem.funcargs[name] for name in names}))
    return True


class User:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    def send(self, *keys):
        """Without waiting for the answer."""
        for key in keys:
            character = key if len(key) == 1 else " " if key == "space" else None
            self.app.post_message(events.Key(_character_to_key(key) if len(key) == 1 else key, character))

    async def frame(self):
        await self.pilot.pause(0)
        drawn = asyncio.Event()
        self.app.call_after_refresh(drawn.set)
        await drawn.wait()

    @property
    def is_busy(self):
        return any(not worker.is_finished for worker in self.app.workers) or isinstance(self.app.screen, RunScreen)

    async def settle(self):
        """Until every run and every question has its answer on the screen."""
        await self.pilot.pause(0)
        was_busy = True
        while was_busy or self.is_busy:
            with contextlib.suppress(WorkerCancelled):  # as a run's is, when its screen closes
                await self.app.workers.wait_for_complete()
            await self.pilot.pause(0)
            was_busy = self.is_busy
            await self.frame()

    async def press(self, *keys):
        for key in keys:
            self.send(key)
            await self.settle()

    async def enter(self, key, text):
        """Open a prompt and answer it, all typed ahead."""
        self.send(key, *("space" if character == " " else character for character in text))
        await self.press("enter")

    async def until(self, text):
        given_up = time.monotonic() + 120
        while text not in self.text:
            assert time.monotonic() < given_up, self.text
            await self.pilot.pause()

    async def click(self, text, shift=0, within=""):
        """On the first place where the screen says this, on a line that also says `within`."""
        y, line = next((y, line) for y, line in enumerate(self.lines) if text in line and within in line)
        await self.pilot.click(offset=(line.index(text) + shift, y))
        await self.settle()

    @property
    def strips(self):
        return self.app.screen._compositor.render_strips()

    @property
    def lines(self):
        return [strip.text for strip in self.strips]

    @property
    def text(self):
        return "\n".join(self.lines)

    def pane(self, name):
        """Its words, as one line."""
        x, y, width, height = self.app.screen.panes[name].region
        inside = " ".join(line[x + 1 : x + width - 1] for line in self.lines[y : y + height])
        return " ".join(re.sub("[━─]{2,}", " ", inside).split())

    @property
    def moment(self):
        """The op and the step, as the timeline gives them."""
        return tuple(map(int, re.search(r"op +(\d+)/\d+ .* step +(\d+)/", self.text).groups()))

    @property
    def notices(self):
        return [notice.message for notice in self.app._notifications]


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    """From the name of one of SCRIPTS or of a scenario to its requests and their recordings, the first one first."""
    folder = tmp_path_factory.mktemp("scripts")

    @functools.cache
    def run(name):
        if name in SCRIPTS:
            (folder / f"{name}.py").write_text(SCRIPTS[name])
            requests = [Request(str(folder / f"{name}.py"))]
        else:
            variants = [variant for variant in sources.find_scenario(name).variants if variant != "bug"]
            requests = [Request(name, variant) for variant in (None, *variants)]
        return {request: sources.load(request, echo=lambda: False) for request in requests}

    return run


@pytest.fixture
def launch():
    @contextlib.asynccontextmanager
    async def start(request, recordings=None, size=(80, 24)):
        async with TilescopeApp(request, recordings).run_test(size=size) as pilot:
            user = User(pilot)
            await user.frame()
            yield user
            assert not [notice for notice in user.notices if "could not work that out" in notice]

    return start


@pytest.fixture
def debug(runs, launch):
    def start(name, size=(120, 40)):
        return launch(next(iter(runs(name))), runs(name), size)

    return start
