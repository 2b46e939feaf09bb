"""tilescope layout, against what the engine does with the same tensor."""

import re
import subprocess
import sys

import pytest

from engine import ttnn
from engine.hardware.chips import CHIPS
from tests.support.programs import recorded, sharded


@pytest.fixture
def layout(tilescope):
    def run(*words):
        status, out, err = tilescope("layout", *words)
        return status, out + err

    return run


def config_in(text):
    return eval(text[text.index("ttnn.MemoryConfig(") :].split("\n\n")[0], {"ttnn": ttnn})


@pytest.mark.parametrize("shape", ["2,40,48", "2x40x48", "[2, 40, 48]", "(2,40,48)"])
@pytest.mark.parametrize("dtype", ["bf16", "BFloat16", "ttnn.bfloat16"])
def test_shapes_and_dtypes_are_taken_as_typed(layout, shape, dtype):
    status, text = layout("--shape", shape, "--dtype", dtype)
    assert status == 0
    assert "[2, 40, 48] bfloat16 tiled" in text and "Padded to [2, 64, 64]: 4,352 of 8,192 elements (53.1%)" in text


@pytest.mark.parametrize(
    ("words", "config"),
    [
        ("", ttnn.DRAM_MEMORY_CONFIG),
        ("--memory L1 --chip blackhole --layout row-major", ttnn.L1_MEMORY_CONFIG),
        ("--shard height --grid 2x3", sharded("HEIGHT", 2, 3, (32, 64))),
        ("--shard width --grid 1x2 --layout ttnn.ROW_MAJOR_LAYOUT", sharded("WIDTH", 1, 2, (80, 24))),
        ("--shard block --grid 2x3", sharded("BLOCK", 2, 3, (64, 32))),
        (
            "--shard block --grid 4x2 --shard-shape 32,32 --orientation col",
            sharded("BLOCK", 4, 2, (32, 32), ttnn.ShardOrientation.COL_MAJOR),
        ),
        ("--shard height --memory dram", sharded("HEIGHT", 12, 1, (32, 64), memory=ttnn.BufferType.DRAM)),
    ],
)
def test_the_expression_and_the_bytes_are_the_engines(layout, words, config):
    status, text = layout("--shape", "2,40,48", *words.split())
    assert (status, config_in(text)) == (0, config)
    with recorded(chip=CHIPS["blackhole" if "blackhole" in words else "wormhole"]) as (recording, device):
        ttnn.empty(
            [2, 40, 48],
            ttnn.bfloat16,
            ttnn.ROW_MAJOR_LAYOUT if "--layout" in words else ttnn.TILE_LAYOUT,
            device,
            config,
        )
    assert f"It fits: {recording.buffers[0].size:,} B a" in text


@pytest.mark.parametrize("tiles", [680, 681])
def test_it_fits_exactly_when_the_allocator_finds_room(layout, tiles):
    status, text = layout("--shape", f"32,{32 * tiles}", "--shard", "height", "--grid", "1x1")
    with recorded() as (recording, device):
        ttnn.empty([32, 32 * tiles], ttnn.bfloat16, ttnn.TILE_LAYOUT, device, config_in(text))
    assert status == len(recording.findings) == tiles - 680
    assert ("It does not fit" in text) == ("These fit:" in text) == bool(status)


@pytest.mark.parametrize(
    ("tensor", "spec", "reason", "nearest"),
    [
        ("2,40,48", "height 2x1 16,64", "must be tile {32, 32} sized", "height 2x2 32,64"),
        ("2,40,48", "height 2x2 32,32", "Shard width 32 must match physical width 64", "height 2x2 32,64"),
        ("64,256", "width 2x1 64,32", "must not exceed number of cores 2", "width 2x4 64,32"),
        ("128,96", "block 2x2 32,32", "must not exceed number of rows 2", "block 3x4 32,32"),
        ("64,64", "block 20x20 32,32", "has no L1 bank", "block 8x8 32,32"),
        ("8192,64", "height 8x8 32,64", "must not exceed number of cores 64", "height 8x8 128,64"),
    ],
)
def test_an_invalid_spec_says_why_and_offers_valid_ones(layout, tensor, spec, reason, nearest):
    options = "--shard {} --grid {} --shard-shape {}"
    status, text = layout("--shape", tensor, *options.format(*spec.split()).split())
    offers = re.findall(r"--shard .* --shard-shape \S+", text)
    assert status == 2 and reason in text
    assert offers[0] == options.format(*nearest.split())
    assert [layout("--shape", tensor, *offer.split())[0] for offer in offers] == [0] * len(offers)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("--shape 2,a", "expected whole numbers"),
        ("--shape 2,-4", "none negative"),
        ("--shape 4,4 --dtype float64", "not one of bfloat16"),
        ("--shape 4,4 --dtype bfp8 --layout rm", "Layout must be Layout::TILE"),
        ("--shape 4,4 --grid 2x2", "add --shard"),
        ("--shape 4,4 --shard block --grid 0x2", "at least 1"),
        ("--shape 4,4 --shard block --grid 99999x99999", "far larger than any chip"),
        ("--shape 99999999,99999999", "limit"),
    ],
)
def test_bad_input_names_the_cause(layout, words, complaint):
    status, text = layout(*words.split())
    assert status == 2 and complaint in text


def test_the_figure_has_the_same_shards(layout, tmp_path):
    words = "--shape 64,160 --shard width --grid 4x1 --shard-shape 64,64 -o"
    status, text = layout(*words.split(), str(tmp_path / "a.svg"))
    assert status == 0 and re.search(r"y=0 +#0:4 +#1:4 +#2:2 +·", text)
    assert re.findall(r'id="shard-(.*?)"', (tmp_path / "a.svg").read_text("utf-8")) == [
        f"{n}-core-{n}-0" for n in range(3)
    ]


def test_it_loads_neither_torch_nor_pyplot_and_matplotlib_only_to_draw(tmp_path):
    code = """
import sys
from workbench.cli import main
main(["layout", "--shape", "4,4"])
assert not {"torch", "matplotlib"} & sys.modules.keys()
main(["layout", "--shape", "4,4", "-o", sys.argv[1]])
assert not {"torch", "matplotlib.pyplot"} & sys.modules.keys()
"""
    assert subprocess.run([sys.executable, "-c", code, tmp_path / "a.png"]).returncode == 0
    assert (tmp_path / "a.png").exists()
