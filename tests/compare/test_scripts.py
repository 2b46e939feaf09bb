"""The ways in which scripts hold a reference, and what must not be taken for one."""

import json

import numpy as np
import pytest
import torch
from reports import clean_report

from engine import limits
from engine.compare.measure import error_between
from views.comparison_report import was_compared

CHAIN = """
    expected = torch.tanh(torch.tanh(a @ w[0]) @ w[1]) @ w[2]
    x = ttnn.tanh(put(a) @ put(w[0]))
    x = ttnn.matmul(x, put(w[WHICH]))  # second
    got = ttnn.to_torch(ttnn.tanh(x) @ put(w[2])).float()
    print((got - expected).abs().max(), got.mean(), got.relu())
"""
RIGHT, WRONG = CHAIN.replace("WHICH", "1"), CHAIN.replace("WHICH", "0")


def test_the_command_reports_and_a_saved_recording_says_the_same(tilescope, write, tmp_path):
    live = tilescope("compare", write(WRONG), "--json", "live.json", "--save", "run.tsrec")
    (tmp_path / "model.py").unlink()
    assert tilescope("compare", "run.tsrec", "--json", "saved.json").err == live.err
    report = json.loads(text := (tmp_path / "live.json").read_text())
    # The script is gone, so the recording's files do not get their full paths again.
    assert (tmp_path / "saved.json").read_text() == text.replace(f"{tmp_path}/", "")
    assert live.status == 1 and "model.py:7: error: divergence (op 5 matmul" in live.err
    assert "Last to agree: op 3 tanh (x)" in " ".join(live.err.split())
    assert "✗ 5 matmul" in " ".join(live.out.split())
    first, ops = report["first"], report["ops"]
    assert (first["op"], first["line"], first["torch"]["line"], first["file"]) == (5, 7, 5, str(tmp_path / "model.py"))
    assert [op["index"] for op in ops] == list(range(10))
    assert ops[3]["error"] < 0.01 and ops[5]["own_error"] < 0.01 and all(ops[n]["error"] > 1 for n in (5, 6, 8))


def test_a_right_script_exits_with_0(tilescope, write, tmp_path):
    ran = tilescope("compare", write(RIGHT), "--json", "out.json")
    assert (ran.status, ran.err) == (0, clean_report(5)) and "agrees with its torch reference (5 of 5" in ran.out
    assert json.loads((tmp_path / "out.json").read_text())["first"] is None


def test_sources_with_nothing_to_compare(tilescope, write):
    assert "is a scenario" in tilescope("compare", "softmax-padding").err
    tilescope("run", write(RIGHT), "--save", "run.tsrec")
    refused = tilescope("compare", "run.tsrec")
    assert refused.status == 2 and "holds no comparison" in refused.err


def test_what_is_read_back_is_no_reference(compared):
    recording = compared("print(ttnn.to_torch(ttnn.exp(put(a))).float().clamp(max=1e9).numpy().sum())")
    assert not was_compared(recording) and not recording.findings


@pytest.mark.parametrize(("function", "wanted"), [("tanh", None), ("sigmoid", "sigmoid step")])
def test_a_reference_that_is_fed_each_layers_real_input(compared, blamed, function, wanted):
    recording = compared(f"""
        x = put(a)
        for layer in range(3):
            expected = torch.tanh(ttnn.to_torch(x).float() @ w[layer])
            x = (ttnn.{function} if layer == 1 else ttnn.tanh)(x @ put(w[layer]))  # step
            print((ttnn.to_torch(x) - expected).norm())
    """)
    assert blamed(recording) == wanted and was_compared(recording)


def test_a_warm_up_and_work_past_the_reference_are_no_departure(compared, blamed):
    recording = compared("""
        weight, expected = put(w[0]), torch.tanh(a @ w[0])
        for values in (torch.rand(32, 64), a):
            ttnn.to_torch(ttnn.exp(ttnn.tanh(put(values) @ weight)))
    """)
    assert blamed(recording) is None and was_compared(recording)


def test_weights_that_are_prepared_on_the_device_are_not_blamed(compared, blamed):
    recording = compared("""
        weights = [put(one) * 2.0 for one in w]
        x, expected = put(a), a
        for layer in range(3):
            x = (x @ weights[layer]) * 0.5
            x = ttnn.sigmoid(x) if layer == 0 else ttnn.tanh(x)  # activation
            expected = torch.tanh(expected @ w[layer])
        ttnn.to_torch(x)
    """)
    assert blamed(recording) == "sigmoid activation"


def test_a_model_that_pads_and_a_reference_that_writes_through_views(compared, blamed):
    recording = compared("""
        expected = torch.empty(20, 64)
        expected[:, :32], expected[:, 32:] = a[:20] @ w[0, :, :32], a[:20] @ w[0, :, 32:]
        expected = expected.tanh()
        x = put(F.pad(a[:20], (0, 0, 0, 12))) @ put(w[0])
        ttnn.to_torch(ttnn.relu(x)[:20])  # last
    """)
    assert recording.ops[2].agreement.error < 0.01 and blamed(recording) == "relu last"


def test_a_result_that_turns_to_inf(compared, blamed):
    recording = compared("""
        expected = (a.relu() + 1).reciprocal() @ w[0]
        x = ttnn.reciprocal(ttnn.relu(put(a)))  # no epsilon
        ttnn.to_torch(x @ put(w[0]))
    """)
    assert blamed(recording) == "reciprocal no epsilon"


def test_a_softmax_that_flattens_an_error_does_not_excuse_it(compared, blamed):
    recording = compared("""
        expected = (torch.relu(a @ w[0]) @ (w[1] / 20)).softmax(-1)
        x = ttnn.leaky_relu(put(a) @ put(w[0]), 0.2)  # activation
        ttnn.to_torch(ttnn.softmax(x @ put(w[1] / 20), -1))
    """)
    assert blamed(recording) == "leaky_relu activation"


def test_one_wrong_row_is_seen(compared, blamed):
    recording = compared("""
        long = torch.randn(512, 64)
        expected, spoiled = torch.tanh(long + long.flip(0)), long.flip(0)
        spoiled[77] = 0
        x = put(long) + put(spoiled.roll(0) * (torch.arange(512) != 78)[:, None])  # sum
        ttnn.to_torch(ttnn.tanh(x))
    """)
    assert blamed(recording) == "add sum"


DRIFT = """
    config = ttnn.WormholeComputeKernelConfig(math_fidelity=ttnn.MathFidelity.LoFi)
    turn = torch.linalg.qr(w[0])[0]
    x, expected, weight = put(a), a, put(turn)
    for layer in range(LAYERS):
        x, expected = ttnn.matmul(x, weight, compute_kernel_config=config), expected @ turn
    ttnn.to_torch(x)
"""


def test_drift_counts_once_it_is_large(compared, blamed):
    assert blamed(compared(DRIFT.replace("LAYERS", "3"))) is None
    recording = compared(DRIFT.replace("LAYERS", "16"))
    errors = [op.agreement for op in recording.ops if op.name == "matmul"]
    assert "Small errors add up" in recording.findings[0].what
    assert all(
        later.error > earlier.error > 0.9 * earlier.own for earlier, later in zip(errors, errors[1:], strict=False)
    )


def test_a_bad_cast_beside_outliers_is_blamed_and_not_the_norm_that_shows_it(compared, blamed):
    recording = compared("""
        a[:, 7::16] += 90
        gain = torch.full((64,), 30.0).index_fill(0, torch.arange(7, 64, 16), 0.1)
        expected = F.rms_norm(a + a @ w[0] / 50, (64,), gain)
        x = ttnn.add(put(a), put(a) @ put(w[0] / 50), dtype=ttnn.bfloat8_b)  # cast
        ttnn.to_torch(ttnn.rms_norm(x, weight=put(gain[None])))
    """)
    assert blamed(recording) == "add cast" and recording.findings[0].kind == "divergence"


@pytest.mark.parametrize("limit", ["RECORDING_BYTES", "COMPARED_BYTES", "COMPARED_ELEMENTS"])
def test_past_a_limit_the_answer_is_the_same(compared, blamed, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1000)
    assert blamed(compared(WRONG)) == "matmul second" and blamed(compared(RIGHT)) is None


def test_watching_changes_nothing_that_the_script_sees(compared):
    script = """
        layer = torch.nn.Sequential(torch.nn.Linear(64, 8), torch.nn.Dropout(), torch.nn.BatchNorm1d(8))
        layer(a).softmax(-1).square().sum().backward()
        grown = a[0].clone() + 1
        grown.resize_(200)
        odd = torch.fft.fft(a).conj().abs(), a.to_sparse() * 2, torch.ones(3, device="meta") * 2, a.half() * 2
        odd += torch.linalg.cholesky(w[0] @ w[0].T + torch.eye(64)), a.to(torch.float8_e4m3fn).float(), a.sort()
        torch.add(a, 1, out=torch.empty(0)), torch._foreach_add_([a], 1), torch.vmap(torch.dot)(a, a)
        a.view(torch.int32) + 1, a[:0] * 2
        print(layer[0].weight.grad.sum(), layer[2].running_mean, a.sum(), torch.rand(3), torch.ones(2).expand(3, 2) * 2)
    """
    assert compared(script).output == compared(script, compare=False).output != ""


def test_the_error_is_relative_and_ignores_how_deep_a_mask_goes():
    values = torch.randn(64, 64, generator=torch.Generator().manual_seed(0)).numpy()
    assert error_between(values * 1.1, values) == pytest.approx(0.1, rel=1e-4)
    assert (
        error_between(values + np.triu(np.full((64, 64), -1e4), 1), values + np.triu(np.full((64, 64), -np.inf), 1))
        == 0
    )
    assert error_between(values, np.where(values > 2, np.nan, values)) == 100
    assert error_between(np.array([1, -np.inf]), np.array([1, np.inf])) == 100
    assert error_between(np.array([np.inf, -np.inf]), np.array([np.inf, np.nan])) == 0
    assert error_between(np.zeros(4), np.zeros(4)) == 0
