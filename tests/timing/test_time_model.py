"""The model against published latencies, and its dependencies one by one."""

import pytest
from timed_run import Written, pipeline

from engine.events import work
from engine.events.tables import Act
from engine.hardware.cards import chip_on
from engine.hardware.chips import BLACKHOLE, WORMHOLE
from engine.timing.costs import COSTS
from engine.timing.floor_plan import link_name

# From tt-metal's noc_latencies.yaml: the cycles for so many transfers of a size, and then a barrier.
PUBLISHED = [
    (WORMHOLE, "write", 1, 64, 293),
    (WORMHOLE, "write along a row", 1, 64, 210),
    (WORMHOLE, "write", 1, 8192, 613),
    (WORMHOLE, "write", 64, 2048, 4611),
    (WORMHOLE, "read", 1, 2048, 485),
    (WORMHOLE, "read", 64, 8192, 23785),
    (BLACKHOLE, "write", 1, 64, 358),
    (BLACKHOLE, "write", 4, 16384, 1438),
    (BLACKHOLE, "read", 1, 2048, 538),
    (BLACKHOLE, "read", 64, 16384, 22818),
]
ISSUE_CYCLES, BARRIER_CYCLES = 25, 10


@pytest.mark.parametrize(("chip", "kind", "count", "size", "cycles"), PUBLISHED)
def test_transfers_take_their_published_time(chip, kind, count, size, cycles):
    run = Written(chip)
    thread = run.thread("reader")
    for _ in range(count):
        if kind == "read":
            run.act(thread, Act.READ, run.dram(0), [run.l1(0)], size, cycles=ISSUE_CYCLES)
        else:
            run.act(thread, Act.WRITE, run.l1(0), [run.l1(1, kind == "write")], size, cycles=ISSUE_CYCLES)
    run.act(thread, Act.READ_BARRIER if kind == "read" else Act.WRITE_BARRIER, cycles=BARRIER_CYCLES)
    assert run.account().schedule.cycles - COSTS[chip.name].data_movement_start == pytest.approx(cycles, rel=0.1)


def test_all_cores_that_write_to_dram_get_about_the_published_rate():
    run = Written(chip_on("n150"))
    for core in run.chip.cores:
        thread = run.thread("writer", *core)
        for page in range(24):
            run.act(thread, Act.WRITE, run.l1(*core), [run.dram(page % 12)], 2048, cycles=ISSUE_CYCLES)
        run.act(thread, Act.WRITE_BARRIER)
    # On NoC 0, which is the worse one for it, 64 pages from each core are published as 147,895 cycles.
    assert run.account().schedule.cycles == pytest.approx(147_895 * 24 / 64, rel=0.25)


def test_a_second_page_lets_the_reader_work_ahead():
    one, two = pipeline(pages=1).account(), pipeline(pages=2).account()
    assert two.time.bounds["sfpu"] == 8000 and one.time.bound_by == "sfpu"
    assert pipeline(rounds=20, cycles=600, pages=1).account().time.bound_by == "latency"
    assert one.time.bounds["latency"] > 2.5 * two.time.bounds["latency"]
    assert (one.cures[1].what, one.cures[1].ns) == ("a second page in CB 0", two.time.ns)


def test_two_flows_that_share_a_link_take_turns_on_it():
    def sending(*flows):
        run = Written()
        for x, y, target in flows:
            thread = run.thread("reader", target, y)
            for _ in range(64):
                run.act(thread, Act.READ, run.l1(x, y), [run.l1(target, y)], 8192)
            run.act(thread, Act.READ_BARRIER)
        return run.account()

    shared, apart = sending((0, 0, 2), (1, 0, 3)), sending((0, 0, 2), (1, 1, 3))
    assert shared.time.ns == pytest.approx(2 * apart.time.ns, rel=0.1) and shared.time.bound_by == "noc"
    busiest = max(shared.facts.links, key=shared.facts.links.get)
    assert link_name(WORMHOLE, busiest) == "NoC 0 along the row at core (1,0)"
    assert shared.facts.links[busiest] == (128 * 8192, 128)


@pytest.mark.parametrize(
    ("wait", "value", "is_late"), [(Act.AWAIT_AT_LEAST, 1, False), (Act.AWAIT_EQUAL, 2, True), (Act.LOAD, 0, True)]
)
def test_a_semaphore_waits_only_for_the_signals_that_it_needs(wait, value, is_late):
    run = Written()
    waiter, early, late = (run.thread("reader", x) for x in range(3))
    for thread, cycles in ((early, 1000), (late, 5000)):
        run.act(thread, Act.INCREMENT, 0, [run.l1(0)], 4, 1, cycles)
    run.act(waiter, wait, run.l1(0), size=4, value=value)
    run.do(waiter, work.DELAY, 10_000)
    assert run.account().time.ns == pytest.approx(10_300 + (5000 if is_late else 1000), abs=300)


def test_a_barrier_with_a_transaction_waits_for_that_one_alone():
    def waiting_for(transaction):
        run = Written()
        thread = run.thread("reader")
        for number, size in enumerate((64, 64_000)):
            run.act(thread, Act.READ, run.dram(number), [run.l1(0)], size, transaction=number)
        run.act(thread, Act.READ_BARRIER, transaction=transaction)
        return run.account().time.ns

    assert waiting_for(0) < 1000 < 3000 < waiting_for(1) == waiting_for(-1)


def test_the_unpacker_is_at_most_two_banks_ahead_of_the_matrix_unit():
    run = Written()
    unpack, math = run.thread("unpack"), run.thread("math")
    for _ in range(10):
        run.do(unpack, work.BYTES_TO_A, 64)
        run.do(unpack, work.HAND_OVER, 0)
        run.do(math, work.MOVES_FROM_A, 1000)
        run.do(math, work.RELEASE, 0)
    account = run.account()
    assert account.time.bound_by == "fpu" and account.time.bounds["fpu"] == 10_000
    assert account.stalls[0][:4] == ("unpack", "a free source register", "math", pytest.approx(8000, rel=0.01))


def test_a_multicast_crosses_each_link_once():
    run = Written()
    run.act(run.thread("writer"), Act.WRITE, run.l1(0), [run.l1(x) for x in (1, 2, 3)], 2048)
    facts = run.account().facts
    assert facts.sizes == {2048: 1} and list(facts.links.values()) == [(2048, 1)] * (1 + 3 + 3)


def test_bytes_read_again_and_the_fill_of_a_cb():
    run = pipeline(rounds=3)
    for offset in (1024, 1024):
        run.act(0, Act.READ, run.dram(0, offset), [run.l1(0)], 2048)
    for _ in range(2):
        run.act(0, Act.PUSH, value=1)
    facts = run.account().facts
    assert (facts.bytes_read_again, facts.cbs[0], facts.idle_cores) == (1024 + 2048, (2, 2, 2048), 71)
