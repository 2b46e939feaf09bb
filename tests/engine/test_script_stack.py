"""Each op knows the script's stack, its loop rounds and the variable that takes its result."""

import pytest

from engine.recording import archive
from views.report import findings_text
from workbench import sources
from workbench.sources import Request

HEADER = """import torch, ttnn
device = ttnn.open_device(device_id=0)
def put():
    return ttnn.zeros((32, 32), device=device, layout=ttnn.TILE_LAYOUT)
"""


@pytest.fixture
def run(tmp_path):
    def load(text):
        (tmp_path / "m.py").write_text(HEADER + text)
        return sources.load(Request(str(tmp_path / "m.py")), echo=lambda: False)

    return load


def stacks(recording):
    assert recording.failure is None
    return [" < ".join(map(str, op.stack[1:])) for op in recording.ops]


def test_the_variable_is_found_through_returns_and_not_for_inner_expressions(run):
    recording = run("""class Holder: pass
a = put()
b = ttnn.add(put(), a)
held, table = Holder(), {}
held.weight = put()
table["w"] = put()
left, right = ttnn.split(a, 16, dim=1)
def scaled(x):
    x *= 2
    return ttnn.neg(x)
last = scaled(a)
""")
    assert [op.variable for op in recording.ops] == [
        "a",
        "",
        "b",
        "held.weight",
        "table['w']",
        "left, right",
        "x",
        "last",
    ]


def test_rounds_of_nested_loops_and_methods_are_named(run):
    recording = run("""class Block(torch.nn.Module):
    def forward(self):
        for name in "qk":
            put()
for layer in range(2):
    Block()()
""")
    assert stacks(recording) == [
        f"m.py:8 in Block.forward (round {number}) < m.py:10 (layer={layer})" for layer in (0, 1) for number in (0, 1)
    ]
    assert [op.stack[1].first_op for op in recording.ops] == [0, 0, 2, 2]


def test_rounds_are_counted_where_no_variable_tells_them(run):
    recording = run("""n = 0
while n < 3:
    n += 1
    put()
for x in [put(), put()]:
    x = [put() for _ in range(2)]
for outer in [object(), object()]:
    for inner in [object()]:
        put()
""")
    rounds = [[loop.number for loop in op.stack[-1].loops] for op in recording.ops]
    assert rounds[:5] == [[0], [1], [2], [], []] and rounds[-2:] == [[0, 0], [1, 0]]


def test_reading_a_loops_variable_keeps_no_tensor_alive(run):
    recording = run("""def model():
    for _ in range(2):
        x = put()
        put()
        del x
    return put()
kept = model()
""")
    assert recording.buffers[-1].address == recording.buffers[0].address


def test_a_finding_names_the_stack_and_alike_buffers_once(run, tmp_path):
    recording = run("""grid = ttnn.CoreGrid(y=1, x=1)
def cache():
    one_core = ttnn.create_sharded_memory_config((1760, 128), grid, ttnn.ShardStrategy.HEIGHT)
    return ttnn.zeros((1760, 128), ttnn.bfloat16, ttnn.TILE_LAYOUT, device, one_core)
kept = []
for block in range(4):
    kept.append(cache())
""")
    (finding,) = recording.findings
    assert finding.what.count("[1760, 128]") == 1 and "3 × " in finding.what
    assert "m.py:8 ← m.py:11, ops 0, 1, 2" in finding.what and finding.advice.startswith("Free ")
    assert "at m.py:8 in cache ← m.py:11 (block=3)" in findings_text(recording)
    archive.save(recording, tmp_path / "m.tsrec")
    assert [op.stack for op in archive.load(tmp_path / "m.tsrec").ops] == [op.stack for op in recording.ops]
