"""The shards view against the addresses at which the engine put the pages."""

import re

import pytest
import torch

from engine import ttnn
from engine.hardware.addresses import split_address
from engine.hardware.chips import BLACKHOLE, WORMHOLE
from tests.support.programs import put, recorded, sharded
from views import figures

COLUMN = ttnn.ShardOrientation.COL_MAJOR


def placed(shape, memory, chip=WORMHOLE, **options):
    """The figure, the tensor, and the gid of the holder of each page."""
    with recorded(chip=chip) as (recording, device):
        put(torch.ones(shape), device, memory_config=memory, **options)
    tensor = recording.ops[0].outputs[0]
    nodes = [split_address(tensor.buffer.page_address(page))[0] for page in range(tensor.spec.page_count)]
    holders = ["-".join(re.findall(r"\w+", chip.node_name(node))) for node in nodes]
    return figures.draw(recording, "shards"), tensor, holders


@pytest.mark.parametrize("chip", [WORMHOLE, BLACKHOLE], ids=lambda chip: chip.name)
@pytest.mark.parametrize("memory", [ttnn.DRAM_MEMORY_CONFIG, ttnn.L1_MEMORY_CONFIG], ids=["dram", "l1"])
def test_each_interleaved_page_is_drawn_in_its_place_with_its_holders_colour(drawn, chip, memory):
    figure, _, holders = placed((2, 70, 100), memory, chip)
    seen = drawn(figure)
    left, top, right, bottom = seen.bounds(f"page-0-{holders[0]}")
    assert len(holders) == sum(name.startswith("page-") for name in seen.named) == 24
    for page, holder in enumerate(holders):
        name = f"page-{page}-{holder}"
        corner = left + page % 4 * (right - left), top + page // 4 * (bottom - top)
        assert seen.bounds(name)[:2] == pytest.approx(corner)
        assert seen.named[name].get_facecolor() == seen.named[holder].get_facecolor()
        assert str(page) in re.findall(r"\d+", seen.words_in(holder)[-1].rpartition(":")[2])


@pytest.mark.parametrize(
    ("shape", "memory", "layout"),
    [
        ((150, 60), sharded("HEIGHT", 2, 3, (64, 64)), ttnn.TILE_LAYOUT),
        ((150, 60), sharded("HEIGHT", 2, 3, (32, 64), COLUMN), ttnn.TILE_LAYOUT),
        ((64, 160), sharded("WIDTH", 4, 1, (64, 64)), ttnn.TILE_LAYOUT),
        ((150, 100), sharded("BLOCK", 4, 4, (64, 64)), ttnn.TILE_LAYOUT),
        ((150, 100), sharded("BLOCK", 4, 4, (64, 64), COLUMN), ttnn.TILE_LAYOUT),
        ((7, 40), sharded("BLOCK", 3, 2, (4, 16)), ttnn.ROW_MAJOR_LAYOUT),
        ((96, 64), sharded("HEIGHT", 4, 1, (32, 64), memory=ttnn.BufferType.DRAM), ttnn.TILE_LAYOUT),
    ],
)
def test_each_page_lies_in_the_shard_of_its_holder(drawn, shape, memory, layout):
    figure, _, holders = placed(shape, memory, layout=layout)
    seen = drawn(figure)
    shards = {name.split("-", 2)[2]: name for name in seen.named if name.startswith("shard-")}
    assert shards.keys() == set(holders)
    for holder, name in shards.items():
        pages = [int(number) for number in re.findall(r"page (\d+)", " ".join(seen.words_in(name)))]
        assert pages == [page for page, held in enumerate(holders) if held == holder]
        assert seen.named[name].get_facecolor() == seen.named[holder].get_facecolor()
    assert not seen.illegible()


def test_an_uneven_shard_shows_its_holes_and_a_spare_core_is_idle(drawn):
    seen = drawn(placed((64, 160), sharded("WIDTH", 4, 1, (64, 64)))[0])
    assert [seen.words_in(f"core-{x}-0")[-1] for x in range(3)] == ["0,1,5,6", "2,3,7,8", "4,–,9,–"]
    assert [name for name in seen.named if name.startswith("idle")] == ["idle-3-0"]
    assert seen.bounds("holes")[0] == pytest.approx(seen.bounds("shard-2-core-2-0")[2])


def test_cores_are_drawn_at_their_coordinates(drawn):
    seen = drawn(placed((128, 128), sharded("BLOCK", 2, 2, (64, 64)))[0])
    origin, right, below = (seen.bounds(f"core-{x}-{y}") for x, y in ((0, 0), (1, 0), (0, 1)))
    assert right[0] > origin[2] and right[1] == origin[1]
    assert below[1] > origin[3] and below[0] == origin[0]
