"""tests.ttnn.utils_for_testing and models.utility_functions, for a user whose tree has neither."""

import time
from typing import Any

import torch
import ttnn

__tilescope_internal__ = True
Checked = tuple[bool, Any]


def _as_torch(tensor: Any) -> Any:
    return ttnn.to_torch(tensor) if isinstance(tensor, ttnn.Tensor) else torch.as_tensor(tensor).detach()


def _pair(expected: Any, actual: Any) -> tuple[Any, Any, str]:
    """Both as torch tensors, and what is wrong with their shapes."""
    expected, actual = _as_torch(expected), _as_torch(actual)
    shapes = f"list(expected.shape)={list(expected.shape)} vs list(actual.shape)={list(actual.shape)}"
    return expected, actual, "" if expected.shape == actual.shape else shapes


def torch_random(shape: Any, low: float, high: float, dtype: Any) -> Any:
    if not dtype.is_floating_point:
        return torch.randint(int(low), int(high), tuple(shape)).to(dtype)
    return torch.zeros(tuple(shape), dtype=dtype).uniform_(low, high)


def comp_pcc(golden: Any, calculated: Any, pcc: float = 0.99) -> Checked:
    """Pearson's correlation as tt-metal's tests take it. It is no verdict: a constant, non-zero output scores 1.0."""
    golden, calculated = (_as_torch(tensor).double().flatten() for tensor in (golden, calculated))
    all_nan = [bool(side.isnan().all()) for side in (golden, calculated)]
    if any(all_nan):
        return all(all_nan), float(all(all_nan))
    if golden.bool().any() != calculated.bool().any():
        return False, 0.0
    sides = torch.stack([golden, calculated]).nan_to_num(0, 0, 0)
    score = (
        1.0 if (sides == sides[:, :1]).all(dim=1).any() or sides[0].equal(sides[1]) else sides.corrcoef()[0, 1].item()
    )
    return score >= pcc, score


def comp_allclose(golden: Any, calculated: Any, rtol: float = 1e-05, atol: float = 1e-08) -> Checked:
    golden, calculated = (_as_torch(tensor).double() for tensor in (golden, calculated))
    error = (golden - calculated).abs()
    deltas = [
        part.nan_to_num(0, torch.inf).max().item() if part.numel() else 0.0
        for part in (error, error / calculated.abs())
    ]
    return torch.allclose(
        golden, calculated, rtol, atol, True
    ), f"Max ATOL Delta: {deltas[0]}, Max RTOL Delta: {deltas[1]}"


def check_with_pcc(expected_pytorch_result: Any, actual_pytorch_result: Any, pcc: float = 0.9999) -> Checked:
    expected, actual, mismatch = _pair(expected_pytorch_result, actual_pytorch_result)
    return (False, mismatch) if mismatch else comp_pcc(expected, actual, pcc)


def assert_with_pcc(
    expected_pytorch_result: Any = None,
    actual_pytorch_result: Any = None,
    pcc: float = 0.9999,
    *,
    expected: Any = None,
    actual: Any = None,
) -> Checked:
    __tracebackhide__ = True
    first, second = (
        a if a is not None else b for a, b in ((expected_pytorch_result, expected), (actual_pytorch_result, actual))
    )
    passed, message = check_with_pcc(first, second, pcc)
    assert passed, message if isinstance(message, str) else f"PCC is {message}, below {pcc}"
    return passed, message


def assert_equal(expected_pytorch_result: Any, actual_pytorch_result: Any) -> Checked:
    __tracebackhide__ = True
    return assert_allclose(expected_pytorch_result, actual_pytorch_result, rtol=0, atol=0)


def assert_allclose(expected_result: Any, actual_result: Any, rtol: float = 1e-05, atol: float = 1e-08) -> Checked:
    __tracebackhide__ = True
    expected, actual, mismatch = _pair(expected_result, actual_result)
    assert not mismatch, mismatch
    passed, message = comp_allclose(expected, actual, rtol, atol)
    assert passed, message
    return passed, message


def comp_equal(golden: Any, calculated: Any) -> Checked:
    return comp_allclose(golden, calculated, rtol=0, atol=0)


def comp_allclose_and_pcc(
    golden: Any, calculated: Any, rtol: float = 1e-05, atol: float = 1e-08, pcc: float = 0.99
) -> Checked:
    (is_close, deltas), (correlates, score) = (
        comp_allclose(golden, calculated, rtol, atol),
        comp_pcc(golden, calculated, pcc),
    )
    return is_close and correlates, f"{deltas}, PCC: {score}"


def ulp(values: Any) -> Any:
    """The step from each value's size to the next in its dtype. The largest has the step below it."""
    size = values.abs()
    above, below = (torch.nextafter(size, torch.full_like(size, limit)) for limit in (torch.inf, 0))
    return torch.where(above.isinf() & size.isfinite(), size - below, above - size)


def comp_ulp(golden: Any, calculated: Any, ulp_threshold: float, allow_nonfinite: bool = False) -> Checked:
    """Steps are those of the calculated tensor's dtype."""
    golden, calculated = _as_torch(golden), _as_torch(calculated)
    finite = golden.isfinite() & calculated.isfinite()
    if not finite.all() and not allow_nonfinite:
        return False, "The tensors hold values that are not finite"
    if not torch.allclose(golden[~finite].double(), calculated[~finite].double(), equal_nan=True):
        return False, "The tensors' values that are not finite differ"
    golden, calculated = golden[finite], calculated[finite]
    steps = (golden.double() - calculated.double()).abs() / ulp(golden.to(calculated.dtype)).double()
    worst = steps.max().item() if steps.numel() else 0.0
    return worst <= ulp_threshold, f"Max ULP Delta: {worst}"


def assert_with_ulp(
    expected_result: Any, actual_result: Any, ulp_threshold: float = 10, allow_nonfinite: bool = False
) -> Checked:
    __tracebackhide__ = True
    expected, actual, mismatch = _pair(expected_result, actual_result)
    assert not mismatch, mismatch
    passed, message = comp_ulp(expected, actual, ulp_threshold, allow_nonfinite)
    assert passed, message
    return passed, message


def assert_relative_frobenius(expected_result: Any, actual_result: Any, threshold: float = 0.01) -> Checked:
    __tracebackhide__ = True
    expected, actual, mismatch = _pair(expected_result, actual_result)
    assert not mismatch, mismatch
    error = ((expected.double() - actual.double()).norm() / (expected.double().norm() or 1)).item()
    message = f"The relative Frobenius error is {error}, against {threshold}"
    assert error <= threshold, message
    return True, message


def start_measuring_time() -> int:
    return time.time_ns()


def stop_measuring_time(start_time: int) -> int:
    return time.time_ns() - start_time


def is_watcher_enabled() -> bool:
    return False


def is_slow_dispatch() -> bool:
    """Traces and sub-devices work, as they do under fast dispatch."""
    return False


def is_wormhole_b0() -> bool:
    return ttnn.device.is_wormhole_b0()


def is_blackhole() -> bool:
    return ttnn.device.is_blackhole()


def is_grayskull() -> bool:
    return False


def _skip_if(condition: bool, reason: str) -> Any:
    import pytest

    return pytest.mark.skipif(condition, reason=reason)


def skip_for_wormhole_b0(reason_str: str = "not working for Wormhole B0") -> Any:
    return _skip_if(is_wormhole_b0(), f"{reason_str} (to run it: --tilescope-chip blackhole)")


def skip_for_blackhole(reason_str: str = "not working for Blackhole") -> Any:
    return _skip_if(is_blackhole(), reason_str)


def skip_for_grayskull(reason_str: str = "not working for Grayskull") -> Any:
    return _skip_if(is_grayskull(), reason_str)


def skip_for_slow_dispatch(reason_str: str = "not working for slow dispatch") -> Any:
    return _skip_if(is_slow_dispatch(), reason_str)


def skip_with_watcher(reason_str: str = "not working with the watcher") -> Any:
    return _skip_if(is_watcher_enabled(), reason_str)


def run_for_wormhole_b0(reason_str: str = "only runs for Wormhole B0") -> Any:
    return _skip_if(not is_wormhole_b0(), reason_str)


def run_for_blackhole(reason_str: str = "only runs for Blackhole") -> Any:
    return _skip_if(not is_blackhole(), reason_str)


def divup(a: int, b: int) -> int:
    return -(-a // b)


def roundup(a: int, b: int) -> int:
    return divup(a, b) * b


def nearest_32(value: int) -> int:
    return roundup(value, 32)


nearest_y, check_with_pcc_without_tensor_printout = roundup, check_with_pcc
