"""The old behaviours on shapes and values that their scenarios never saw, and on the ops that never had them."""

from contextlib import nullcontext

import pytest
import torch

from engine import ttnn
from scenarios.catalog import all_scenarios
from workbench.cli import main
from workbench.sources import old_behaviour

F32, ROWS, TILES = ttnn.float32, ttnn.ROW_MAJOR_LAYOUT, ttnn.TILE_LAYOUT
SWAPPING = [id for id, scenario in all_scenarios().items() if scenario.variants["bug"].swap is not nullcontext]
pad = torch.nn.functional.pad


def numbers(*shape, dtype=torch.bfloat16):
    return torch.randint(1, 100, shape, generator=torch.Generator().manual_seed(1)).to(dtype)


def by_height(values, cores):
    return ttnn.create_sharded_memory_config(values.shape, ttnn.CoreGrid(y=1, x=cores), ttnn.ShardStrategy.HEIGHT)


@pytest.fixture
def old(device):
    """Runs a function of ttnn tensors on a bug's old behaviour, from torch to torch."""

    def run(bug, function, *values, layout=TILES, **options):
        with old_behaviour(bug)():
            tensors = [ttnn.from_torch(part, layout=layout, device=device, **options) for part in values]
            return ttnn.to_torch(function(*tensors))

    return run


@pytest.mark.parametrize("width, layout, padding", [(5, TILES, 27), (50, TILES, 14), (64, TILES, 0), (5, ROWS, 0)])
def test_softmax_counts_whatever_padding_there_is(old, width, layout, padding):
    values = numbers(1, 3, 40, width) / 64
    wanted = pad(values.float(), (0, padding)).softmax(-1)[..., :width]
    got = old("softmax-padding", ttnn.softmax, values, layout=layout)
    torch.testing.assert_close(got.float(), wanted, rtol=0.03, atol=0)


def test_transpose_takes_shards_of_whole_planes_only(old):
    planes, strips = numbers(4, 1, 64, 32), numbers(1, 1, 128, 64)
    turn = lambda x: ttnn.transpose(x, -2, -1)  # noqa: E731
    assert torch.equal(old("transpose-sharded", turn, planes, memory_config=by_height(planes, 2)), planes.mT)
    with pytest.raises(RuntimeError, match="64 rows.* H = 128"):
        old("transpose-sharded", turn, strips, memory_config=by_height(strips, 2))


def test_only_high_ranks_keep_their_width(old, session):
    values = numbers(2, 3, 2, 3, 4, 16)
    dims = (1, 0, 4, 3, 2, 5)
    assert torch.equal(old("permute-nd", lambda x: ttnn.permute(x, dims), values, layout=ROWS), values.permute(dims))
    assert len(session.recording.ops[1].launches[0].events.cores) == 1
    assert torch.equal(old("permute-nd", lambda x: ttnn.permute(x, (0, 1, 3, 2)), values[0, 0]), values[0, 0].mT)
    with pytest.raises(RuntimeError, match=r"dims.back\(\)"):
        old("permute-nd", lambda x: ttnn.permute(x, dims[::-1]), values, layout=ROWS)


@pytest.mark.parametrize("dims", [(0, 2, 1, 3), (3, 0, 1, 2), (0, 1, 3, 2)])
def test_the_composite_path_permutes_the_padded_tensor(old, dims):
    values = numbers(2, 3, 40, 7)
    wanted = pad(values, (0, 25, 0, 24)).permute(dims)
    assert torch.equal(old("permute-composite", lambda x: ttnn.permute(x, dims), values), wanted)


def test_the_composite_path_needs_rank_4(old):
    with pytest.raises(RuntimeError, match="Only 4D tensor are supported for permute."):
        old("permute-composite", lambda x: ttnn.permute(x, (1, 0)), numbers(32, 64))


@pytest.mark.parametrize(
    "shape, dims, left",
    [((5, 1, 7), (1, 0, 2), (5, 7)), ((9, 1), (1, 0), (9,)), ((1, 1), (0, 1), (1,)), ((1, 4, 2), (1, 0, 2), (4, 1, 2))],
)
@pytest.mark.parametrize("layout", [TILES, ROWS])
def test_the_leading_ones_of_the_output_are_dropped(old, shape, dims, left, layout):
    values = numbers(*shape)
    got = old("permute-rank", lambda x: ttnn.permute(x, dims), values, layout=layout)
    assert torch.equal(got, values.permute(dims).reshape(left))


def test_the_uninit_needs_a_second_block_on_a_core(old):
    values = numbers(73, 1, 1, 32, 32, dtype=torch.float32)
    got = old("untilize-uninit", lambda x: ttnn.permute(x, (0, 1, 2, 4, 3)), values, layout=ROWS)
    assert (got != values.mT).flatten(1).any(dim=1).nonzero().tolist() == [[1]]
    assert got[1].count_nonzero() == (3 * 16 + 1024) // 4


def test_the_largest_plane_that_fits(old):
    turn = lambda x: ttnn.transpose(x, 0, 1)  # noqa: E731
    values = numbers(736, 736)
    assert torch.equal(old("transpose-l1-overflow", turn, values, layout=ROWS), values.T)
    with pytest.raises(RuntimeError, match=f"grow to {105824 + (24 * 24 + 5 * 24) * 2048} B"):
        old("transpose-l1-overflow", turn, numbers(768, 768), layout=ROWS)


@pytest.mark.parametrize("width, misaligned", [(24, True), (3, True), (16, False)])
def test_only_rows_of_an_odd_size_are_misaligned(old, session, width, misaligned):
    values = numbers(20, 30, width)
    got = old("permute-alignment", lambda x: ttnn.permute(x, (1, 0, 2)), values, layout=ROWS)
    assert torch.equal(got, values.permute(1, 0, 2)) != misaligned
    assert {finding.kind for finding in session.recording.findings} == ({"misaligned"} if misaligned else set())


def test_pad_is_refused_below_the_padded_size(old):
    with pytest.raises(RuntimeError, match="(?s)Output size cannot fit input with offset.*compares 64 with 50"):
        old("pad-refused", lambda x: ttnn.pad(x, [(0, 24), (0, 10)], 1), numbers(40, 40))


def test_tiled_pad_fills_only_new_tiles(old):
    values = numbers(5, 40)
    got = old("pad-ignored", lambda x: ttnn.pad(x, [(0, 27), (0, 56)], 9), values)
    assert torch.equal(got, pad(pad(values, (0, 24, 0, 27)), (0, 32), value=9))


def test_a_pad_value_of_7(old):
    got = old("pad-fill", lambda x: ttnn.pad(x, [(0, 3), (0, 59)], 7), torch.ones(2, 5), layout=ROWS)
    wanted = pad(torch.ones(2, 5), (0, 59, 0, 3), value=7.0079193)
    # A data row's chunks start at its first 32 B boundary, and the second half of each is lost.
    wanted[:2, 24:40] = wanted[:2, 56:] = wanted[2:, 16:32] = wanted[2:, 48:] = 0
    assert torch.equal(got, wanted)


@pytest.mark.parametrize("widths", [(0, 70, 0, 2, 0, 1), (3, 1, 2, 0, 1, 1), (0, 0, 0, 90, 0, 0)])
def test_the_old_pad_reader_is_right_for_bfloat16(old, session, widths):
    values, pairs = numbers(2, 50, 9), list(zip(widths[::2], widths[1::2], strict=True))[::-1]
    assert torch.equal(
        old("pad-fill", lambda x: ttnn.pad(x, pairs, 7), values, layout=ROWS), pad(values, widths, value=7)
    )
    assert session.recording.findings == []


def test_sharded_pad_adds_rows_but_no_columns(old):
    values = numbers(1, 1, 8, 16)
    options = {"layout": ROWS, "memory_config": by_height(values, 2)}
    got = old(
        "pad-sharded",
        lambda x: ttnn.pad(x, [(0, 8), (0, 0)], 2, memory_config=ttnn.L1_MEMORY_CONFIG),
        values,
        **options,
    )
    assert torch.equal(got, pad(values, (0, 0, 0, 8), value=2))
    with pytest.raises(RuntimeError, match="does not support pad on last dim"):
        old("pad-sharded", lambda x: ttnn.pad(x, [(0, 0), (0, 16)], 2), values, **options)


def test_where_by_arithmetic(old):
    predicate, if_true = torch.tensor([[1.0, 0, -1, 1]]), torch.tensor([[1.001, 2, 3, 4]])
    if_false = torch.tensor([[5, 6, 7, torch.nan]])
    got = old("where-dtype", ttnn.where, predicate.bfloat16(), if_true, if_false)[0]
    assert got.dtype is torch.bfloat16 and got[:3].tolist() == [1, 6, 7] and not got[3].isfinite()
    assert old("where-dtype", lambda p, t: ttnn.where(p, t, 9), predicate, if_true.bfloat16()).tolist() == [
        [1, 9, 9, 4]
    ]


@pytest.mark.parametrize(
    "formats, refused",
    [
        ({16: F32, 23: ttnn.bfloat8_b}, True),
        ({24: F32, 25: ttnn.bfloat16}, True),
        ({16: F32, 24: F32, 25: ttnn.bfloat16}, False),
        ({0: F32, 1: ttnn.bfloat16, 16: F32, 17: F32}, False),
    ],
)
def test_which_cbs_must_share_a_format(old, formats, refused):
    core = ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(0, 0))])
    cbs = [
        ttnn.CBDescriptor(t.tile_bytes, core, [ttnn.CBFormatDescriptor(n, t, t.tile_bytes)]) for n, t in formats.items()
    ]
    idle = ttnn.KernelDescriptor(lambda: None, core_ranges=core, config=ttnn.ComputeConfigDescriptor())
    values = numbers(32, 32)
    with pytest.raises(RuntimeError, match="Not all buffer data-formats") if refused else nullcontext():
        got = old("cb-formats", lambda *x: ttnn.generic_op(x, ttnn.ProgramDescriptor([idle], cbs=cbs)), values, values)
        assert torch.equal(got, values)


@pytest.mark.parametrize("bug", SWAPPING)
def test_other_ops_are_untouched(old, session, bug):
    def others(x):
        rows = ttnn.to_layout(ttnn.add(x, x), ROWS)
        moved = ttnn.concat([ttnn.transpose(ttnn.transpose(rows, 1, 2), 0, 1)] * 2, dim=2)
        return ttnn.max(ttnn.to_layout(moved[:, :, 1:], TILES), dim=-1)

    values = numbers(1, 80, 35)
    assert torch.equal(old(bug, others, values).flatten(), 2 * values[0].amax(dim=0))
    assert session.recording.findings == []


def test_a_swap_ends_with_its_run_even_if_that_fails(old, device):
    widen = lambda x: ttnn.pad(x, [(0, 1), (0, 0)], 0)  # noqa: E731
    with pytest.raises(RuntimeError):
        old("pad-refused", widen, numbers(2, 2))
    assert widen(ttnn.from_torch(numbers(2, 2), layout=TILES, device=device)).shape == [3, 2]


PAD_SCRIPT = """
import torch, ttnn
b = ttnn.from_torch(torch.ones(1, 1, 12, 8), dtype=ttnn.float32, layout=ttnn.TILE_LAYOUT, device=ttnn.open_device())
print(ttnn.pad({}, [0, 0, 0, 0], 3))
"""


@pytest.mark.parametrize(
    "bug, arguments, shown",
    [
        ("pad-refused", "b, [1, 1, 12, 64]", "info:\nOutput size cannot fit input with offset\n"),
        ("pad-ignored", "b, [1, 1, 32, 32]", "[[[[ 1.00000,  1.00000,  ...,  0.00000,  0.00000],"),
        (
            "pad-fill",
            "ttnn.to_layout(b, layout=ttnn.ROW_MAJOR_LAYOUT), [1, 1, 32, 32]",
            "[ 3.00392,  3.00392,  ...,  0.00000,  0.00000]]]], shape=Shape([1, 1, 32, 32])",
        ),
    ],
)
def test_the_pad_report_from_the_command_line(tmp_path, capsys, bug, arguments, shown):
    script = tmp_path / "report.py"
    script.write_text(PAD_SCRIPT.format(arguments))
    assert main(["run", str(script), "--with-bug", bug]) == 1
    assert shown in "".join(capsys.readouterr())
    assert main(["run", str(script)]) == 0
    assert "3.0000,  3.0000]]]]" in capsys.readouterr().out


def test_a_script_may_have_its_own_engine_package(tmp_path, capsys):
    (tmp_path / "engine.py").write_text("NAME = 'mine'\n")
    rows = "ttnn.to_layout(b, ttnn.ROW_MAJOR_LAYOUT), [1, 1, 32, 32]"
    (tmp_path / "report.py").write_text("import engine; print(engine.NAME)" + PAD_SCRIPT.format(rows))
    main(["run", str(tmp_path / "report.py"), "--with-bug", "pad-fill"])
    printed = capsys.readouterr().out
    assert printed.startswith("mine") and "3.00392" in printed
