"""The user's SFPI code gives what the vendor's compiler gives, and is refused where that compiler refuses it."""

import pytest
import torch
from cpp_kernels import KERNELS

E, INFINITY = 1 + 2**-12, float("inf")
KERNEL = """
#include "api/compute/common.h"
#include "api/compute/eltwise_unary/eltwise_unary.h"
#include "api/compute/tile_move_copy.h"
#ifdef TRISC_MATH
#include "llk_math_eltwise_unary_sfpu_params.h"
using namespace sfpi;
void mine() {
    for (int row = 0; row < 8; row++) {
        vFloat a = dst_reg[0], r = 0.0f;
        switch (get_arg_val<uint32_t>(6)) {
%s
        }
        dst_reg[0] = r;
        dst_reg++;
    }
}
#endif
void kernel_main() {
    init_sfpu(0, 16);
    cb_wait_front(0, 1), cb_wait_front(1, 1), cb_reserve_back(16, 1);
    tile_regs_acquire();
    copy_tile(0, 0, 0);
    MATH((_llk_math_eltwise_unary_sfpu_params_(mine, 0, VectorMode::RC)));
    tile_regs_commit(), tile_regs_wait();
    pack_tile(0, 16);
    tile_regs_release();
    cb_push_back(16, 1), cb_pop_front(0, 1), cb_pop_front(1, 1);
}
"""
FIRST_LINE = KERNEL.splitlines().index("%s") + 1
SLOPES = "vLut16ss(1.f, 2.f), vLut16ii(0.f, 0.f), vLut16ss(3.f, 4.f), vLut16ii(0.f, 0.f), vLut16ss(5.f, 6.f)"
# E × E is 1 + 2⁻¹¹ + 2⁻²⁴, whose last term is lost if the product is rounded.
SQUARE = f"vFloat e = {E}f, p = e * e, rest = {-1 - 2**-11}f;"


def live(count):
    made = "".join(f"vFloat t{n} = a + {n + 2}.5f; " for n in range(count))
    return made + "".join(f"r = r + t{n}; " for n in [*range(count), *range(count)])


CASES = {
    "a table that ends at 4": (f"r = lut<LutMode::Fp16x6_HWM4>(a, {SLOPES}, vLut16ii(0.f, 0.f));", [0.25, 17.5, 0]),
    "a table that ends at 3": (f"r = lut(a, {SLOPES}, vLut16ii(0.f, 0.f));", [0.25, 21, 0]),
    "a table of floats": ("r = lut(a, vLut32si(1.f, 0.f), vLut32si(2.f, 0.f), vLut32si(3.f, 1.f));", [0.25, 11.5, 0]),
    "a table of halves": ("r = lut(a, vLut16si(2.f, 1.f), vLut16si(2.f, 0.f), vLut16si(3.f, 1.f));", [1.5, 11.5, 1]),
    "ldexp": ("r = ldexp(a, 127);", [2.0**125, INFINITY, 0]),
    "a product with one use": (f"{SQUARE} r = p + rest;", [2**-24] * 3),
    "a product with two uses": (f"{SQUARE} r = p + rest; dst_reg[32] = p;", [0] * 3),
    "an assigned product with two uses": (f"{SQUARE} p = e * e; r = p + rest; dst_reg[32] = p;", [0] * 3),
    "a shift of a vUInt": ("r = as<vFloat>(as<vUInt>(a) >> 23 << 23);", [0.25, 2, 0]),
    "a sum that sets the flags": (
        "v_block { __builtin_rvtt_sfpiadd_i(exexp(a).get(), 0, SFPIADD_MOD1_CC_LT0); r = 1.0f; } v_endblock;",
        [1, 0, 1],
    ),
    "as many vectors as fit": (live(7), [80.5, 126, 77]),
}


@pytest.fixture
def compute(run_kernels, tmp_path_factory):
    """Gives the results for 0.25, 3.5 and 0 of one of several pieces of code, which share a kernel."""

    def run(pieces, chosen=0):
        text = KERNEL % "\n".join(f"case {number}: {{ {piece} break; }}" for number, piece in enumerate(pieces))
        file = tmp_path_factory.getbasetemp() / f"sfpi_{abs(hash(text))}.cpp"
        if not file.exists():
            file.write_text(text)
        values = torch.zeros(32, 32)
        values[0, :2] = torch.tensor([0.25, 3.5])
        files = ("mutant_reader.cpp", KERNELS / file, "mutant_writer.cpp")
        tiles = run_kernels([values, values], values, {0: 1, 1: 1, 16: 1}, files, (1, 0, 0, 0, chosen))
        return tiles if tiles is None else tiles[0, 0, :3].tolist()

    return run


@pytest.mark.parametrize("case", CASES)
def test_values(compute, session, case):
    assert compute([code for code, _ in CASES.values()], list(CASES).index(case)) == CASES[case][1]
    assert session.recording.findings == []


@pytest.mark.parametrize(
    "code, words",
    [
        (live(11), "tilescope's estimate"),
        ("r = reinterpret<vFloat>(exexp(a));", "has dropped it; use as"),
        ("r = as<vFloat>(exexp(a) >> 2);", "Wormhole cannot shift a vInt"),
    ],
    ids=["too many live vectors", "a dropped name", "an arithmetic shift"],
)
def test_what_the_vendors_compiler_refuses(compute, session, code, words):
    assert compute([code]) is None
    (finding,) = session.recording.findings
    assert finding.is_error and words in finding.message and finding.line == FIRST_LINE


def test_the_vendors_own_functions_fit_in_the_registers(run_kernels, session):
    values, files = torch.full((32, 32), 0.5), ("mutant_reader.cpp", "heavy_functions.cpp", "mutant_writer.cpp")
    tiles = run_kernels([values, values], values, {0: 1, 1: 1, 16: 1}, files, (1, 0, 0, 0), fp32_dest_acc_en=True)
    assert tiles is not None, session.recording.findings


def test_a_stable_sort_keeps_the_order_of_ties(ttnn, put):
    values = torch.randint(-3, 4, (32, 64), generator=torch.Generator().manual_seed(0)).float()
    _, indices = ttnn.sort(put(values), stable=True)
    assert torch.equal(ttnn.to_torch(indices).long(), values.sort(stable=True).indices)


def test_a_multiplication_by_one_keeps_the_sign_of_a_nan(run):
    source = """
        negative_nan = torch.full((32, 32), -64, dtype=torch.int16).view(torch.bfloat16)
        print(ttnn.to_torch(ttnn.softplus(ttnn.from_torch(negative_nan, layout=ttnn.TILE_LAYOUT, device=device))).max())
    """
    assert run(source, "--chip", "blackhole").out.startswith("tensor(0.,")
