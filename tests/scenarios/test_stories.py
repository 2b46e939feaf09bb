"""Each symptom from values or messages, each cure against torch, and the general checks on both."""

import pytest
import torch

from scenarios.catalog import builtin_scenarios
from scenarios.observations import Run
from workbench import sources

FOUND_AS = {
    "softmax-padding": "padding-leak",
    "softmax-sharded": "padding-leak",
    "transpose-sharded": "invalid-program",
    "permute-nd": "invalid-program",
    "permute-composite": "golden-mismatch",
    "permute-rank": "golden-mismatch",
    "untilize-uninit": "stale-config",
    "transpose-l1-overflow": "l1-overflow",
    "permute-alignment": "misaligned",
    "pad-refused": "invalid-program",
    "pad-ignored": "padding-leak",
    "pad-fill": "out-of-bounds",
    "pad-sharded": "invalid-program",
    "where-dtype": "golden-mismatch",
    "binary-dtype": "precision-loss",
    "cb-formats": "invalid-program",
    "cb-deadlock": "deadlock",
    "missing-barrier": "missing-barrier",
    "bfp8-padding": "shared-exponent",
}
VARIANTS = [(id, name) for id, scenario in builtin_scenarios().items() for name in scenario.variants]
CURES = [(id, name) for id, name in VARIANTS if name in ("fix", "workaround", "swapped")]
CURES.remove(("pad-refused", "workaround"))  # it only trades the refusal for wrong values


@pytest.mark.parametrize("id, name", VARIANTS)
def test_each_variant_keeps_to_its_story(played, id, name):
    text, as_told = builtin_scenarios()[id].variants[name].judge(played(id, name))
    assert as_told, text


@pytest.mark.parametrize("id", builtin_scenarios())
def test_the_measurements_alone_tell_the_bug_from_the_fix(played, id):
    """Each is given the other's values and messages, with the findings that it expects."""
    variants = builtin_scenarios()[id].variants
    for name, other in (("bug", "fix"), ("fix", "bug")):

        class Impostor(Run):
            findings = variants[name].findings

        assert not variants[name].judge(Impostor(played(id, other).recording, played(id, other).result)).as_told


@pytest.mark.parametrize("id, kind", FOUND_AS.items())
def test_the_general_checks_find_each_bug_in_the_scenarios_own_source(played, id, kind):
    finding = played(id).recording.findings[-1]
    assert finding.kind == kind
    assert finding.file.endswith(f"{id.replace('-', '_')}.py")


@pytest.mark.parametrize("id, name", CURES)
def test_each_cure_agrees_with_torch_and_gets_no_finding(played, id, name):
    run = played(id, name)
    assert (run.recording.failure, run.findings) == (None, ())
    for got, wanted in run.pairs:
        torch.testing.assert_close(got, wanted, rtol=0.03 if id.startswith(("softmax", "bfp8")) else 0, atol=0)


@pytest.mark.parametrize(
    "id, words",
    [
        ("transpose-sharded", "shard_spec.shape[0] % H == 0"),
        ("permute-nd", "attributes.dims.back() == tensor_args.input_tensor.get_logical_shape().rank() - 1"),
        ("transpose-l1-overflow", f"grow to {105824 + 1184 * 2048} B which is beyond max L1 size of 1499136 B"),
        ("pad-refused", "Output size cannot fit input with offset"),
        ("pad-sharded", "sharded pad does not support pad on last dim currently"),
        ("where-dtype", "Input output tensor size mismatch in memcpy: 576 * 2 != 576 * 4"),
        ("cb-formats", "Not all buffer data-formats within this operand are the same"),
        ("cb-deadlock", "for 2 pages on CB 2; the reader pushed 1"),
    ],
)
def test_the_bugs_that_raise(played, id, words):
    assert played(id).error.startswith("RuntimeError") and words in played(id).error


def test_each_softmax_denominator_gains_thirty(played):
    run = played("softmax-padding")
    exps = torch.from_numpy(run.recording.ops[0].outputs[0].values().astype("float32")).exp()
    torch.testing.assert_close(run.got.float(), exps / (exps.sum(dim=-1, keepdim=True) + 30), rtol=0.02, atol=0)


def test_sharded_rows_sum_to_three_in_32(played):
    assert played("softmax-sharded").got.float().sum(dim=-1).mean() == pytest.approx(3 / 32, abs=0.002)


def test_a_constant_output_passes_pcc(played):
    got, _, pcc = played("softmax-sharded", "false-pass").result
    assert got.unique().tolist() == pytest.approx([1 / 3], abs=0.002) and pcc == 1
    assert abs(played("softmax-sharded", "wrong-banks").result[2]) < 0.2


def test_padding_becomes_data(played):
    run = played("permute-composite")
    assert torch.equal(run.got, torch.nn.functional.pad(run.wanted, (0, 28, 0, 0, 0, 29)))


def test_leading_ones_are_lost_and_the_values_kept(played):
    run = played("permute-rank")
    assert torch.equal(run.got[0], run.wanted[0][0, 0]) and torch.equal(run.got[1], run.wanted[1][0])


def test_later_blocks_hold_280_values(played):
    run = played("untilize-uninit")
    assert torch.equal(run.got[:, :, 0], run.wanted[:, :, 0])
    assert (run.got[:, :, 1].count_nonzero(dim=(-2, -1)) == 280).all()
    assert torch.equal(run.got[:, :, 2, 16:, 16:], run.wanted[:, :, 0, 16:, 16:])


def test_a_misaligned_row_starts_16_bytes_late(played):
    got, wanted = (side[0, 0] for side in played("permute-alignment").result)
    assert torch.equal(got[0], wanted[0]) and torch.equal(got[1, :8], wanted[1, 4:])


def test_the_pad_value_is_ignored(played):
    assert torch.equal(played("pad-ignored").got, torch.nn.functional.pad(torch.ones(1, 2, 3, 4), (0, 28, 0, 29)))


def test_the_two_defects_of_the_row_major_pad(played):
    wanted = torch.full((32, 32), 0x40404040, dtype=torch.int32).view(torch.float32)
    wanted[:12, :8] = 1
    assert torch.equal(played("pad-fill", "half-fix").got[0, 0], wanted)
    wanted[12:, 16:] = 0
    assert torch.equal(played("pad-fill").got[0, 0], wanted)


def test_the_order_of_operands_sets_the_dtype(played):
    narrow, wide = played("binary-dtype").got
    assert (narrow.dtype, wide.dtype) == (torch.bfloat16, torch.float32)
    assert (narrow == 1).all() and (wide > 1).all()


def test_the_dropout_drops_about_half(played):
    assert (played("cb-formats", "fix").got[0] == 0).float().mean() == pytest.approx(0.5, abs=0.05)


def test_a_tile_that_has_not_landed_reads_as_zeros(played):
    assert not played("missing-barrier").got[:32].any()


def test_only_the_group_with_padding_is_crushed(played):
    run = played("bfp8-padding")
    assert not run.got[:, 16:].any()
    torch.testing.assert_close(run.got[:, :16], run.wanted[:, :16], rtol=0.03, atol=0)


def test_a_fix_gets_the_kernel_checks_only_in_a_replay(played):
    def is_checked(recording):
        return all(launch.checked for op in recording.ops for launch in op.launches if launch.events.threads)

    bug, fix = (sources.load(sources.Request("pad-ignored", variant)) for variant in ("bug", "fix"))
    assert is_checked(bug) and not is_checked(fix) and is_checked(played("pad-ignored", "fix").recording)
