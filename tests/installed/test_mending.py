"""Forms that gcc takes and clang does not, in a small library that stands for ttnn's."""

import pytest
import torch

from engine.machine.compiled import diagnostics, toolchain
from engine.machine.compiled.mending import Mends

BROKEN = """
namespace api {
inline int never_called(int x) {
#if 1
    if (x) { return __builtin_of_the_vendor("}"); }
#endif
    return 0;
}
template <int n> int in_a_template() { return n + missing<n>(nullptr) + also_missing<n>(nullptr); }
}
"""


@pytest.fixture
def build(tmp_path):
    """Gives the rounds that it took, or the last error."""
    (tmp_path / "tt_metal").mkdir()
    header, record = tmp_path / "tt_metal/api.h", tmp_path / "mends.json"

    def run(library, kernel):
        if not header.exists() or header.read_text() != library:
            header.write_text(library)
        (tmp_path / "kernel.cpp").write_text(f'#include "tt_metal/api.h"\nextern "C" int _start() {{ {kernel} }}')
        mends = Mends(tmp_path, {}, record)
        mends.recall()
        for rounds in range(1, 5):
            try:
                options = (*toolchain.options(), *diagnostics.OPTIONS, *toolchain.remapping(mends.copies()))
                toolchain.zig("clang", *options, "-c", "kernel.cpp", cwd=tmp_path)
                toolchain.zig("ld.lld", "--gc-sections", "kernel.o", cwd=tmp_path)
                mends.keep()
                return rounds
            except toolchain.CompileError as error:
                if not mends.mend(diagnostics.errors_in(str(error), tmp_path)):
                    return mends.cause_of(str(error)) or str(error)

    return run


@pytest.mark.parametrize(
    "library",
    [
        "template <bool a, [[maybe_unused]] bool b> int g() { return a; } inline int f() { return g<1, 0>(); }",
        "struct S { int g(); }; template <class T> int h(T t) { return t.template g(); }\n"
        "inline int S::g() { return 1; } inline int f() { return h(S()); }",
        "inline int f() { return [] __attribute__((always_inline)) (int x) { return x; }(1); }",
        "struct S { template <int n> int g() { return n; } };\n"
        "template <class T> int h(T t) { return t.g<1>(); } inline int f() { return h(S()); }",
        "struct S { template <class N> int g() { return 1; } };\n"
        "template <class T> int h(T t) { return t.g<int>(); } inline int f() { return h(S()); }",
        "inline int f() {\nvolatile int n = 2;\nint zeros[n]{};\nreturn zeros[1]; }\n"
        'extern "C" void *memset(void *place, int, unsigned) { return place; }',
    ],
    ids=["an attribute", "a needless template", "a lambda", "a missing template", "clang's own fix", "a zeroed array"],
)
def test_a_form_is_mended_once(build, library):
    assert [build(library, "return f();"), build(library, "return f() + 1;")] == [2, 1]


def test_a_broken_function_stops_only_the_kernel_that_calls_it(build):
    assert build(BROKEN, "return 1;") == 2
    assert "api.h:5:21: error: use of undeclared identifier" in build(BROKEN, "return api::never_called(1);")
    assert build(BROKEN.replace('__builtin_of_the_vendor("}")', "1"), "return api::never_called(1);") == 1


def test_a_template_is_kept_for_the_callers_that_it_suits(build):
    library = """
        struct S { int a, b; };
        template <class T> int sum(T t) { return t.a + t.b; }
        inline int never_called() { return sum(1); }
    """
    assert build(library, "return sum(S());") == 2


@pytest.mark.parametrize("kernel", ["return 1", "int value = 1; return valeu;", "return limited<9>();"])
def test_the_users_own_errors_stay(build, kernel):
    library = "template <int n> int limited() { static_assert(n < 8); return n; }"
    assert "error" in build(library, kernel)


def test_a_matmul_with_its_weights_sharded_in_dram(ttnn, device, put, session):
    banks = device.dram_grid_size().x
    chance = torch.Generator().manual_seed(0)
    x, weights = torch.randn(32, 128, generator=chance), torch.randn(128, 64 * banks, generator=chance)
    grid = ttnn.CoreRangeSet([ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(banks - 1, 0))])
    shard = ttnn.ShardSpec(grid, (128, 64), ttnn.ShardOrientation.ROW_MAJOR)
    in_dram = ttnn.MemoryConfig(ttnn.TensorMemoryLayout.WIDTH_SHARDED, ttnn.BufferType.DRAM, shard)
    in_l1 = ttnn.create_sharded_memory_config((32, 128), ttnn.CoreGrid(y=1, x=2), ttnn.ShardStrategy.WIDTH)
    config = ttnn.MatmulMultiCoreReuseMultiCastDRAMShardedProgramConfig(in0_block_w=2, per_core_M=1, per_core_N=banks)
    operands = put(x, memory_config=in_l1), put(weights, memory_config=in_dram)
    product = ttnn.linear(*operands, program_config=config, memory_config=ttnn.L1_WIDTH_SHARDED_MEMORY_CONFIG)
    assert (ttnn.to_torch(product) - x @ weights).norm() < 0.05 * (x @ weights).norm()
    assert session.recording.findings == []
