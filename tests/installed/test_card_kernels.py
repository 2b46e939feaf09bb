"""What a card would say of a user's C++ kernels, each fault beside a twin that it would run."""

import re
import sys
from pathlib import Path

import pytest
from cpp_kernels import KERNELS, marked
from programs import only_finding, whole_numbers

from engine.effects.marks import UNWRITTEN
from engine.hosts.installed.runner import Runner
from engine.machine.compiled.machine import CompiledMachine

X = whole_numbers(64, 32)

# In the order of card_inits.cpp: the kind, the comment at its line, and words of its message.
COMPUTE_MISTAKES = {
    "no init": ("stale-config", "multiply", "Call mul_init before mul_tiles"),
    "another op's init": ("stale-config", "multiply", "Call mul_init after add_init"),
    "a broadcast's init": ("stale-config", "multiply", "Call mul_init after mul_bcast_rows_init"),
    "a copy's init for a transpose": ("stale-config", "transpose", "Call transpose_init after copy_init"),
    "no SFPU init": ("stale-config", "rsqrt", "Call rsqrt_tile_init before"),
    "an SFPU init that is undone": ("stale-config", "rsqrt", "Call rsqrt_tile_init after recip_tile_init"),
    "an SFPU init that is not equivalent": ("stale-config", "rsqrt", "Call rsqrt_tile_init after recip_tile_init"),
    "no reduce_uninit": ("stale-config", "last pack", "Call reduce_uninit"),
    "no tilize_uninit": ("stale-config", "copy", "Call tilize_uninit"),
    "no pack_untilize_uninit": ("stale-config", "last pack", "Call pack_untilize_uninit"),
    "a store that overtakes the packer": ("race", "store", "tensix_sync"),
}
# In the order of card_hazards.cpp.
HAZARDS = {
    "an unaligned load": ("misaligned", "unaligned load", "no multiple of 4"),
    "an unaligned store": ("misaligned", "unaligned store", "no multiple of 2"),
    "a read into the firmware": ("out-of-bounds", "read into firmware", "64 B at 0x4000"),
    "a store into the firmware": ("out-of-bounds", "store into firmware", "firmware's part"),
    "a packet that is too large": ("invalid-program", "large packet", "from 1 to 8,192"),
    "an empty packet": ("invalid-program", "empty packet", "for 0 B"),
    "an overrun array": ("out-of-bounds", "overrun", "Index 4 lies outside the array ids, which has 4"),
    "an overrun std::array": ("out-of-bounds", "past a std::array", "Index 4"),
    "a local that one path leaves unset": ("uninitialized-read", "unset", "scale is used"),
    "aliasing": ("invalid-program", "aliased", "another type"),
    "a signal on another channel": ("missing-barrier", "signal", "virtual channels"),
    "a unicast signal behind a multicast": ("missing-barrier", "signal", "virtual channels"),
    "a unicast within a link": ("deadlock", "signal", "still open"),
    "a link that is never ended": ("deadlock", "left open", "ends with this linked transfer open"),
    "a wait that is not volatile": ("invalid-program", "plain poll", "not volatile"),
}
REPEATED = "#define R(x) x x x x x x x x"
# A line of kernel_main, what comes before the function, and words of the message. {a|b} is the fault and its twin.
REFUSALS = {
    "static data": ("table[p[0]] = 1;", "volatile uint32_t table[{1500|300}];", "table has 6,000 B"),
    "stack": ("volatile uint32_t t[{1500|300}]; t[p[0] & 1] = 1;", "", "above all for t,"),
    "code": ("{R(R(R(R(|R(R(R((}p[1] = p[2] + 1{;))))|);)))}", REPEATED, "room for 16,384"),
    "a warning": ("{int|uint32_t} n = p[5]; p[0] = p[1] < n;", "", "-Wsign-compare"),
    "a later library": ("p[0] = std::{popcount|abs}({p[1]|int(p[1])});", "", "std::popcount is C++20"),
    "a later language": ("", "template <class T> {concept|constexpr bool} Any = true;", "a concept is C++20"),
    "clang's pragma": ("#pragma {unroll|GCC unroll 2}\nfor (int n = 0; n < 2; n++) p[n] = 0;", "", "unknown-pragmas"),
    "a pun": (
        "{float|int32_t} f = p[1]; p[0] = *reinterpret_cast<uint32_t*>(&f);",
        "",
        "f is used as a uint32_t",
    ),
    "a dynamic initialiser": ("p[0] = g;", "uint32_t g = {get_arg_val<uint32_t>(0)|5};", "as the program starts"),
    "an unset local": ("uint32_t sum{| = 0}; sum += p[1]; p[0] = sum;", "", "sum is used"),
}


def assert_found_unless_repaired(run, session, file, kind, comment, words):
    run(repaired=1)
    assert [finding.message for finding in session.recording.findings] == []
    run(repaired=0)
    finding = only_finding(session.recording, kind)
    assert finding.is_error and words in finding.message
    assert (finding.file, finding.line) == marked(file, comment)


@pytest.mark.parametrize("name", COMPUTE_MISTAKES)
def test_a_mistake_in_a_compute_kernel(name, run_kernels, session):
    def run(repaired):
        choices = (list(COMPUTE_MISTAKES).index(name), repaired)
        run_kernels([X], X, {0: 1, 16: 1}, ("card_feed.cpp", "card_inits.cpp", None), choices)

    assert_found_unless_repaired(run, session, "card_inits.cpp", *COMPUTE_MISTAKES[name])


@pytest.mark.parametrize("name", HAZARDS)
def test_a_hazard_in_a_dataflow_kernel(name, run_kernels, session, ttnn, device):
    second = device.worker_core_from_logical_core(ttnn.CoreCoord(1, 0))

    def run(repaired):
        choices = (list(HAZARDS).index(name), repaired, second.x, second.y)
        run_kernels([X], X, {0: 20}, ("card_hazards.cpp", None, None), choices, cores=2, semaphores=[0])

    assert_found_unless_repaired(run, session, "card_hazards.cpp", *HAZARDS[name])


@pytest.mark.parametrize("chip", ["wormhole", "blackhole"])
def test_hazards_that_only_blackhole_has(chip, run):
    script = f"""
        import sys; sys.path.append({str(Path(sys.modules["programs"].__file__).parent)!r})
        from programs import launch
        x = ttnn.zeros((64, 32), ttnn.bfloat16, ttnn.TILE_LAYOUT, device)
        second = device.worker_core_from_logical_core(ttnn.CoreCoord(1, 0))
        file = {str(KERNELS / "card_hazards.cpp")!r}
        for hazard, repaired in (15, 1), (16, 1), (15, 0), (16, 0):
            choices, cbs = (hazard, repaired, second.x, second.y), {{0: (ttnn.bfloat16, 20, 2048)}}
            launch([x], x, cbs, file, cores=2, semaphores=[0], choices=choices, ttnn=ttnn)
        """
    ran = run(script, "--chip", chip)
    found = [(finding["kind"], finding["line"], finding["repeats"]) for finding in ran.report["findings"]]
    lines = [marked("card_hazards.cpp", comment)[1] for comment in ("reset", "inline")]
    expected = [("missing-barrier", lines[0], 1), ("invalid-program", lines[1], 1)] if chip == "blackhole" else []
    assert (found, ran.status) == (expected, len(expected) // 2), ran.err


@pytest.mark.parametrize("name", REFUSALS)
def test_what_the_vendors_build_would_not_take(name, run_kernels, session, tmp_path):
    body, top, words = REFUSALS[name]
    lines = [
        '#include "api/dataflow/dataflow_api.h"',
        top,
        "void kernel_main() {",
        "volatile uint32_t* p = (volatile uint32_t*)get_write_ptr(0); p[0] = p[1] = p[2] = p[5] = 0;",
        body,
        "}",
    ]

    def run(repaired):
        file = tmp_path / f"reader{repaired}.cpp"
        file.write_text(re.sub(r"\{([^{}|]*)\|([^{}|]*)\}", rf"\{1 + repaired}", "\n".join(lines)))
        run_kernels([X], X, {0: 1}, (file, None, None), ())

    run(repaired=1)
    assert [finding.message for finding in session.recording.findings] == []
    run(repaired=0)
    finding = only_finding(session.recording, "uninitialized-read" if "unset" in name else "invalid-program")
    assert finding.is_error and words in finding.message
    assert finding.line == (3 if top == REPEATED else 2 if top else 5)


def test_a_scratchpad_starts_unwritten(ttnn, put, monkeypatch):
    marks, run = [], CompiledMachine.run

    def note_marks(machine, *arguments):
        board = machine._board
        marks.append(
            board.marks[0]
            .rows(in_dram=False)[board.chip.l1_nodes.index(board.chip.node_of[board.chip.cores[0]])]
            .copy()
        )
        return run(machine, *arguments)

    pads, start = [], Runner.run
    monkeypatch.setattr(
        Runner, "run", lambda runner, one, *rest: (pads.extend(one.scratchpads), start(runner, one, *rest))[1]
    )
    monkeypatch.setattr(CompiledMachine, "run", note_marks)
    tiles = put(X)
    for _ in range(2):
        ttnn.slice(tiles, (32, 0), (64, 32))
    assert pads and all((marks[-1][pad.address :][: pad.size] == UNWRITTEN).all() for pad in pads)
