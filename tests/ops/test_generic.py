"""How the built-in generic_op reads its runtime arguments."""

import pytest
import torch
from programs import put

from engine import kernel as k
from engine import ttnn

FIRST, SECOND = ttnn.CoreCoord(0, 0), ttnn.CoreCoord(0, 1)


def received(device, arguments):
    words, x = [], put(torch.zeros(32, 32), device)
    kernel = ttnn.KernelDescriptor(
        kernel_source=lambda: words.append(k.get_arg_val(0)),
        core_ranges=ttnn.CoreRangeSet([ttnn.CoreRange(FIRST, SECOND)]),
        runtime_args=arguments,
        config=ttnn.ReaderConfigDescriptor(),
    )
    ttnn.generic_op([x, x], ttnn.ProgramDescriptor(kernels=[kernel]))
    return words


@pytest.mark.parametrize(
    "arguments",
    [
        lambda: [(FIRST, [5]), (SECOND, [6]), (ttnn.CoreCoord(3, 3), [])],
        lambda: [((0, 0), [5]), ((0, 1), [6])],
        lambda: zip((FIRST, SECOND), ([5], [6]), strict=True),
        lambda: [[[5], [6]]],
    ],
    ids=["pairs", "plain tuples", "an iterator", "nested lists"],
)
def test_each_core_gets_its_own_arguments(device, arguments):
    assert received(device, arguments()) == [5, 6]


def test_arguments_for_a_core_that_the_kernel_lacks_are_refused(device):
    with pytest.raises(RuntimeError, match=r"Core \(1,0\) is given runtime arguments"):
        received(device, [[[5], [6]], [[7]]])
