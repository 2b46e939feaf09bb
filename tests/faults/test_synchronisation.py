"""Deadlocks, broken CB protocol and missing barriers; each beside a repaired twin and a near miss."""

import pytest
import torch
from copy_program import CBS, X, assert_clean, run
from programs import (
    accessor,
    copy_tiles,
    launch,
    line_of,
    my_pages,
    only_finding,
    pack_one,
    put,
    read_tiles,
    recorded,
    write_tiles,
)

from engine import kernel as k
from engine import limits, ttnn
from engine.explain.moments import core_state
from engine.recording.replay import Replay

BF16 = ttnn.bfloat16


def with_scalers(pushed, waited):
    def reader():
        k.cb_reserve_back(2, pushed)
        k.l1_fill(k.get_write_ptr(2), 2048 * pushed, 0x3F80, 2)
        k.cb_push_back(2, pushed)
        read_tiles(0)()

    def compute():
        k.cb_wait_front(2, waited)
        copy_tiles()

    return (reader, compute), run(reader, compute, cbs={0: (BF16, 4), 2: (BF16, 2), 16: (BF16, 2)})


def test_waiting_for_two_scalers_when_one_is_pushed():
    (reader, compute), (recording, _) = with_scalers(pushed=1, waited=2)
    finding = only_finding(recording, "deadlock")
    assert (finding.file, finding.line, finding.cb) == (__file__, line_of(compute, "cb_wait_front"), 2)
    assert "2 pages on CB 2" in finding.message
    assert f"reader pushed 1 at test_synchronisation.py:{line_of(reader, 'cb_push_back')} and exited" in finding.message


@pytest.mark.parametrize("pushed, waited", [(2, 2), (2, 1)])
def test_enough_scalers(pushed, waited):
    assert_clean(*with_scalers(pushed, waited)[1])


def never_pops():
    k.compute_kernel_hw_startup(0, 16)
    k.copy_init(0)
    for tile, _ in enumerate(my_pages()):
        k.cb_wait_front(0, tile + 1)
        k.tile_regs_acquire()
        k.copy_tile(0, tile, 0)
        pack_one()


def test_a_cb_that_is_never_popped_is_the_root():
    def compute():
        k.compute_kernel_hw_startup(0, 0, 16)
        k.copy_init(0)
        for _ in my_pages():
            k.cb_wait_front(0, 1)
            k.cb_wait_front(1, 1)
            k.tile_regs_acquire()
            k.copy_tile(0, 0, 0)
            k.cb_pop_front(0, 1)
            pack_one()

    with recorded() as (recording, device):
        x = put(X, device)
        launch([x, x], ttnn.empty_like(x), CBS | {1: (BF16, 2)}, read_tiles(0, 1), compute, write_tiles(tensor=2))
    finding = only_finding(recording, "deadlock")
    assert finding.cb == 1 and "pushed and never popped" in finding.message
    waits = recording.ops[-1].launches[0].waits
    assert [(wait.resource, wait.is_root) for wait in waits] == [("CB 1", True), ("CB 0", False), ("CB 16", False)]


def test_a_cb_that_holds_everything_needs_no_pop():
    assert_clean(*run(compute=never_pops, cbs=CBS | {0: (BF16, 4)}))


def test_waiting_for_more_than_a_cb_holds():
    assert "holds only 2" in only_finding(run(compute=never_pops)[0], "deadlock").message


def test_two_consumers_of_one_cb():
    def writer():
        for page in my_pages():
            k.cb_wait_front(16, 1)
            k.noc_async_write_page(page, accessor(1), k.get_read_ptr(16))
            k.noc_async_write_barrier()
            k.cb_pop_front(16, 1)
            k.cb_pop_front(0, 1)

    finding = only_finding(run(writer=writer)[0], "cb-protocol")
    assert "two consumers" in finding.message and finding.line == line_of(writer, "cb_pop_front(0")


def test_a_second_consumer_that_starves_the_first():
    def compute():
        k.init_sfpu(0, 16)
        for _ in my_pages():
            k.cb_wait_front(0, 1)
            k.tile_regs_acquire()
            k.copy_tile(0, 0, 0)
            k.cb_pop_front(0, 1)
            pack_one()
            k.cb_wait_front(16, 1)
            k.cb_pop_front(16, 1)

    finding = only_finding(run(compute=compute)[0], "cb-protocol")
    assert "then hangs" in finding.message and finding.line == line_of(compute, "cb_pop_front(16")


def test_one_kernel_may_be_producer_and_consumer():
    def reader():
        for page in my_pages():
            k.cb_reserve_back(0, 1)
            k.noc_async_read_page(page, accessor(0), k.get_write_ptr(0))
            k.noc_async_read_barrier()
            k.cb_push_back(0, 1)
            k.cb_wait_front(0, 1)
            k.noc_async_write_page(page, accessor(1), k.get_read_ptr(0))
            k.noc_async_write_barrier()
            k.cb_pop_front(0, 1)

    assert_clean(*run(reader, None, lambda: None))


def test_push_before_the_read_barrier():
    def reader():
        for page in my_pages():
            k.cb_reserve_back(0, 1)
            k.noc_async_read_page(page, accessor(0), k.get_write_ptr(0))
            k.cb_push_back(0, 1)
            k.noc_async_read_barrier()

    recording, result = run(reader)
    assert only_finding(recording, "missing-barrier").line == line_of(reader, "cb_push_back")
    assert not torch.equal(result, X) and recording.ops[2].outputs[0].unset.any()


def test_pop_before_the_write_barrier():
    def writer():
        for page in my_pages():
            k.cb_wait_front(16, 1)
            k.noc_async_write_page(page, accessor(1), k.get_read_ptr(16))
            k.cb_pop_front(16, 1)
            k.noc_async_write_barrier()

    recording, result = run(writer=writer)
    assert only_finding(recording, "missing-barrier").line == line_of(writer, "cb_pop_front")
    assert not torch.equal(result, X)


def test_a_flush_and_a_prefetch_are_enough():
    def reader():
        for page in my_pages()[::2]:
            k.cb_reserve_back(0, 2)
            k.noc_async_read_page(page, accessor(0), k.get_write_ptr(0))
            k.noc_async_read_barrier()
            k.noc_async_read_page(page + 1, accessor(0), k.get_write_ptr(0) + 2048)
            k.cb_push_back(0, 1)
            k.noc_async_read_barrier()
            k.cb_push_back(0, 1)

    def writer():
        for page in my_pages():
            k.cb_wait_front(16, 1)
            k.noc_async_write_page(page, accessor(1), k.get_read_ptr(16))
            k.noc_async_writes_flushed()
            k.cb_pop_front(16, 1)
        k.noc_async_write_barrier()

    assert_clean(*run(reader, writer=writer))


def in_blocks(*counts):
    def reader():
        pages = iter(my_pages())
        for count in counts:
            k.cb_reserve_back(0, count)
            for slot in range(count):
                k.noc_async_read_page(next(pages), accessor(0), k.get_write_ptr(0) + slot * 2048)
            k.noc_async_read_barrier()
            k.cb_push_back(0, count)

    return run(reader, cbs=CBS | {0: (BF16, 5)}, cores=1)


def test_pushes_must_add_up_to_the_size_in_each_lap():
    assert_clean(*in_blocks(2, 3, 3))
    recording, _ = in_blocks(4, 4)
    assert len(recording.findings) == 1 and recording.findings[0].cb == 0
    assert recording.findings[0].kind == "cb-protocol" and "overshoots" in recording.findings[0].message


def handshake(expected):
    def reader():
        flag = k.get_semaphore(0)
        if k.get_arg_val(0) == 0:
            k.noc_semaphore_wait(k.l1_ptr(flag), expected)
        else:
            k.noc_semaphore_inc(k.get_noc_addr(18, 18, flag), 1)
        read_tiles(0)()

    return run(reader, cores=4, semaphores=[0])


def test_a_semaphore_that_never_reaches_its_value():
    assert_clean(*handshake(3))
    assert "semaphore 0 to equal 4; it holds 3" in only_finding(handshake(4)[0], "deadlock").message


@pytest.mark.parametrize("signals", [True, False])
def test_polling_a_word(signals):
    def reader():
        flag = k.l1_ptr(k.get_semaphore(0))
        while flag[0] != 7:
            pass
        read_tiles(0)()

    def writer():
        k.noc_semaphore_set(k.get_semaphore(0), 7 * signals)
        write_tiles()()

    recording, result = run(reader, writer=writer, semaphores=[0])
    if signals:
        assert_clean(recording, result)
    else:
        assert only_finding(recording, "deadlock").line == line_of(reader, "while")


def assert_browsable(recording):
    op = recording.ops[-1]
    launch_ = op.launches[0]
    assert op.error and op.last_step == launch_.last_step
    for step in (0, op.last_step // 2, op.last_step):
        assert core_state(Replay(recording), launch_, ttnn.CoreCoord(0, 0), step).threads


def test_a_kernel_that_calls_for_ever(monkeypatch):
    monkeypatch.setattr(limits, "MAX_CALLS", 3000)

    def reader():
        while True:
            k.cb_reserve_back(0, 1)

    recording, _ = run(reader)
    assert "3,000 calls" in only_finding(recording, "deadlock").message
    assert_browsable(recording)


def test_a_kernel_that_spins_without_a_call(monkeypatch):
    monkeypatch.setattr(limits, "MAX_SECONDS_WITHOUT_A_CALL", 0.2)

    def reader():
        k.cb_reserve_back(0, 1)
        while True:
            pass

    recording, _ = run(reader, cores=8)
    assert only_finding(recording, "deadlock").line in (line_of(reader, "while"), line_of(reader, "pass"))
    assert_browsable(recording)


def test_a_kernel_that_raises():
    def reader():
        read_tiles(0)()
        return 1 // 0

    with pytest.raises(ZeroDivisionError), recorded() as (recording, device):
        x = put(X, device)
        launch([x], ttnn.empty_like(x), CBS, reader, copy_tiles, write_tiles())
    finding = only_finding(recording, "invalid-program")
    assert "ZeroDivisionError" in finding.message and finding.line == line_of(reader, "1 // 0")
    assert_browsable(recording)


def test_a_print_appears_only_when_the_machine_gets_there(capsys):
    def compute():
        print("before")
        k.cb_wait_front(0, 3)
        print("after")

    run(compute=compute)
    assert capsys.readouterr().out == "before\nbefore\n"


def test_schedules_differ_and_agree():
    runs = [run(schedule=seed) for seed in (1, 1, 2, 3)]
    for recording, result in runs:
        assert_clean(recording, result)
    first, again, *others = (recording.ops[2].launches[0].events.calls["thread"].tolist() for recording, _ in runs)
    assert first == again and first not in others
