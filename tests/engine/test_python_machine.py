"""What Python kernels share with C++ ones: pointers, three compute threads, turns, and 32-bit words."""

import pytest
import torch
from copy_program import CBS, X, assert_clean, run
from programs import (
    accessor,
    launch,
    line_of,
    my_pages,
    only_finding,
    pack_one,
    put,
    read_tiles,
    recorded,
)

from engine import kernel as k
from engine import limits, ttnn
from engine.explain.why import why_output
from engine.recording.replay import Replay

BF16, U32 = ttnn.bfloat16, ttnn.uint32


@pytest.mark.parametrize("role, slots", [("reader", [2, 4, 6]), ("compute", [2, 1, 0])])
def test_only_compute_pointers_wrap_after_passing_the_end(role, slots, capsys):
    def kernel():
        start = k.get_write_ptr(0)
        for _ in range(3):
            k.cb_push_back(0, 2)
            k.cb_pop_front(0, 2)
            print((k.get_write_ptr(0) - start) // 2048, (k.get_read_ptr(0) - start) // 2048)

    with recorded() as (_, device):
        x = put(X, device)
        launch([x], ttnn.empty_like(x), {0: (BF16, 3)}, **{role: kernel})
    assert capsys.readouterr().out == "".join(f"{slot} {slot}\n" for slot in slots)


def through_a_full_cb(push=lambda make: make(), laps=2, waits=True):
    """Each tile goes round a CB of one page, which is reserved again while it is still full."""

    def move(source, target, waits=True):
        push(lambda: k.cb_reserve_back(target, 1))
        k.tile_regs_acquire()
        if waits:
            k.cb_wait_front(source, 1)
        k.copy_tile(source, 0, 0)
        k.cb_pop_front(source, 1)
        k.tile_regs_commit()
        k.tile_regs_wait()
        k.pack_tile(0, target)
        k.tile_regs_release()
        push(lambda: k.cb_push_back(target, 1))

    def compute():
        k.init_sfpu(0, 16)
        for _ in my_pages():
            move(0, 24)
            for _ in range(laps):
                move(24, 24, waits)
            move(24, 16)

    return run(compute=compute, cbs=CBS | {24: (BF16, 1)})


def test_reserving_a_full_cb_and_then_popping_it():
    assert_clean(*through_a_full_cb())
    assert_clean(*through_a_full_cb(push=k.PACK))


def test_the_unpacker_must_wait_for_its_own_kernels_packer():
    assert only_finding(through_a_full_cb(waits=False)[0], "cb-protocol").cb == 24


def test_a_reserve_still_blocks_what_needs_the_packer():
    def compute():
        k.cb_reserve_back(16, 2)
        k.cb_push_back(16, 2)
        k.cb_reserve_back(16, 1)
        k.cb_reserve_back(0, 1)
        k.cb_push_back(0, 1)

    recording, _ = run(lambda: None, compute, lambda: k.cb_wait_front(0, 1))
    assert only_finding(recording, "deadlock").line == line_of(compute, "cb_reserve_back(16, 1)")


def test_a_push_on_the_unpack_thread_does_nothing():
    def compute():
        k.UNPACK(lambda: k.cb_reserve_back(16, 1))
        k.UNPACK(lambda: k.cb_push_back(16, 1))

    finding = only_finding(run(lambda: None, compute)[0], "deadlock")
    assert "cb_reserve_back and cb_push_back inside UNPACK" in finding.message and "do nothing on" in finding.message
    assert finding.line == line_of(compute, "cb_reserve_back")


def test_a_call_that_two_threads_share_is_refused_on_one():
    recording, _ = run(compute=lambda: k.MATH(lambda: k.copy_tile(0, 0, 0)))
    assert "not modelled on the math thread alone" in only_finding(recording, "invalid-program").message


def test_a_store_keeps_every_byte_of_its_width(capsys):
    def reader():
        k.cb_reserve_back(1, 1)
        k.l1_store(k.get_write_ptr(1), 5 << 32 | 7, 8)
        print("high word", k.l1_load(k.get_write_ptr(1) + 4))

    run(reader=reader, cbs=CBS | {1: (U32, 1)})
    assert "high word 5" in capsys.readouterr().out


@pytest.mark.parametrize(
    "kernel, words",
    [
        ({"reader": lambda: k.l1_store(k.get_write_ptr(0), 1, 16)}, "1, 2, 4 or 8 bytes"),
        ({"reader": lambda: k.get_noc_addr(1, 2)}, "(x, y, address)"),
        ({"compute": lambda: k.reconfig_data_format(0, 0, 0)}, "two CBs or four"),
    ],
)
def test_a_call_in_a_form_that_it_does_not_have_is_named(kernel, words):
    recording, _ = run(**kernel)
    assert words in only_finding(recording, "invalid-program").message


def test_what_shipped_kernels_do_is_no_fault():
    def reader():
        k.cb_reserve_back(1, 1)
        k.cb_push_back(1, 1)
        k.l1_fill(k.get_write_ptr(1), 64, 7)
        k.l1_load(k.get_write_ptr(1))
        k.cb_pop_front(1, 1)
        read_tiles(0)()

    def compute():
        k.init_sfpu(0, 16)
        k.negative_tile_init()
        k.abs_tile_init()
        k.relu_tile_init()
        for _ in my_pages():
            k.cb_wait_front(0, 1)
            k.tile_regs_acquire()
            k.copy_tile(0, 0, 0)
            k.negative_tile(0)
            k.negative_tile(0)
            k.cb_pop_front(0, 1)
            pack_one()

    assert_clean(*run(reader, compute, cbs=CBS | {1: (BF16, 1)}))


def word_by_word(change, fetches=True):
    def reader():
        a, b = k.l1_ptr(k.get_write_ptr(0)), k.l1_ptr(k.get_write_ptr(1))
        if fetches:
            k.noc_async_read_page(0, accessor(0), k.get_write_ptr(0))
            k.noc_async_read_barrier()
        change(a, b)
        k.noc_async_write_page(0, accessor(1), k.get_write_ptr(1))
        k.noc_async_write_barrier()

    with recorded() as (recording, device):
        x = put(torch.arange(100, 108, dtype=torch.int32)[None], device, U32, ttnn.ROW_MAJOR_LAYOUT)
        result = ttnn.to_torch(launch([x], ttnn.empty_like(x), {0: (U32, 1, 32), 1: (U32, 1, 32)}, reader))
    return recording, result[0].tolist()


def each(function):
    def change(a, b):
        for i in range(8):
            b[i] = function(a[i])

    return change


@pytest.mark.parametrize("function", [lambda word: word, lambda word: (3 * word + 1) >> 1])
def test_unwritten_l1_copied_word_by_word(function):
    only_finding(word_by_word(each(function), fetches=False)[0], "uninitialized-read")
    recording, result = word_by_word(each(function))
    assert recording.findings == [] and result == [function(word) for word in range(100, 108)]


def test_why_follows_a_word_that_was_loaded_before_it_was_overwritten():
    def swap(a, b):
        a[0], a[5] = a[5], a[0]
        each(lambda word: word)(a, b)

    recording, result = word_by_word(swap)
    op = recording.ops[-2]
    hops = why_output(Replay(recording), op, op.outputs[0], (0, 5))
    assert result[5] == hops[-1].value == 100 and "host value" in hops[-1].text and hops[-1].place.index == (0, 0)


@pytest.mark.parametrize(
    "function, severities",
    [
        (lambda word: (word * 2654435761) >> 16, ["error"]),
        (lambda word: (word - 200) % 7, ["error"]),
        (lambda word: max(word - 200, 0), ["warning"]),
        (lambda word: (word * 2654435761 & 0xFFFFFFFF) >> 16, []),
        (lambda word: (int(word) * 2654435761) >> 16, []),
        (lambda word: (word - 200) % 8, []),
        (lambda word: word * 2654435761**3 - 5, []),
    ],
)
def test_a_result_that_depends_on_not_wrapping(function, severities):
    recording, result = word_by_word(each(function))
    assert [finding.severity for finding in recording.findings] == severities
    assert [word & 0xFFFFFFFF for word in result] == [function(word) & 0xFFFFFFFF for word in range(100, 108)]
    assert all(finding.line == function.__code__.co_firstlineno for finding in recording.findings)


def test_a_kernel_that_holds_yield():
    def reader():
        yield read_tiles(0)()

    finding = only_finding(run(reader)[0], "invalid-program")
    assert "holds `yield`" in finding.message and finding.line == line_of(reader, "def")


def test_a_kernel_that_only_prints(monkeypatch, capsys):
    monkeypatch.setattr(limits, "MAX_CALLS", 3000)

    def reader():
        while True:
            print("again")

    assert "3,000 calls" in only_finding(run(reader)[0], "deadlock").message
    assert 0 < capsys.readouterr().out.count("again") <= 3000


def after(wait, signal, **options):
    """Core 0 waits for core 1, which is scheduled after it."""

    def reader():
        (signal if k.get_arg_val(0) else wait)(k.get_write_ptr(1))
        read_tiles(0)()

    return run(reader, cbs=CBS | {1: (BF16, 1)}, semaphores=[0, 0], **options)


def spin_on_two(_):
    first, second = (k.l1_ptr(k.get_semaphore(number)) for number in range(2))
    while first[0] + second[0] == 0:
        pass


def spin_and_count(_):
    tries = 0
    while not k.l1_load(k.get_semaphore(1)):
        tries += 1


def poll_by_reads(landing):
    while True:
        k.noc_async_read(k.get_noc_addr(19, 18, k.get_semaphore(1)), landing, 4)
        k.noc_async_read_barrier()
        if k.l1_load(landing):
            return


def increment(_):
    k.noc_semaphore_inc(k.get_noc_addr(18, 18, k.get_semaphore(1)), 1)


def set_own(_):
    k.noc_semaphore_set(k.get_semaphore(1), 1)


def write_with_no_barrier(_):
    set_own(_)
    k.noc_async_write(k.get_semaphore(1), k.get_noc_addr(18, 18, k.get_semaphore(1)), 4)


@pytest.mark.parametrize("schedule", [None, 1])
@pytest.mark.parametrize(
    "wait, signal",
    [
        (spin_on_two, increment),
        (spin_and_count, increment),
        (poll_by_reads, set_own),
        (spin_on_two, write_with_no_barrier),
    ],
)
def test_every_kernel_gets_its_turn(wait, signal, schedule):
    assert_clean(*after(wait, signal, schedule=schedule))


@pytest.mark.parametrize("wait", [spin_on_two, spin_and_count, poll_by_reads])
def test_a_spin_that_nothing_ends(wait, monkeypatch):
    monkeypatch.setattr(limits, "MAX_IDLE_LOADS", 3000)
    recording, _ = after(wait, lambda _: None)
    assert "to change" in only_finding(recording, "deadlock").message
    loads = recording.ops[-1].launches[0].steps
    assert (loads > 3000) == (wait is not spin_on_two)


@pytest.mark.parametrize("semaphores", [(), (0,)])
@pytest.mark.parametrize("schedule", [None, 2])
def test_a_chain_of_waits_on_a_semaphore_in_a_tensor(semaphores, schedule, capsys):
    """The cores make the same calls, and each can go on only after the one before it."""
    with recorded(schedule=schedule) as (recording, device):
        memory = ttnn.create_sharded_memory_config((4, 8), ttnn.CoreGrid(y=1, x=4), ttnn.ShardStrategy.HEIGHT)
        start = torch.zeros(4, 8, dtype=torch.int32)
        start[0, 0] = 1
        flags = put(start, device, U32, ttnn.ROW_MAJOR_LAYOUT, memory_config=memory)

        def reader():
            core, flag = k.get_absolute_logical_x(), k.get_common_arg_val(0)
            print("starts")
            k.noc_semaphore_inc(k.get_noc_addr(flag + 4), 1)
            k.noc_semaphore_wait_min(flag, 1)
            k.noc_semaphore_inc(k.get_noc_addr(18 + (core + 1) % 4, 18, flag), 1)

        result = ttnn.to_torch(launch([flags], flags, {}, reader, cores=4, semaphores=semaphores))
    assert recording.findings == [] and result[:, :2].tolist() == [[2, 1], [1, 1], [1, 1], [1, 1]]
    assert capsys.readouterr().out == "starts\n" * 4


def test_an_unused_semaphore_changes_nothing():
    plain, declared = (run(semaphores=semaphores)[0].ops[2].launches[0].events for semaphores in ((), (0,)))
    assert (plain.calls == declared.calls).all() and (plain.actions == declared.actions).all()
