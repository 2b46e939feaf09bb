"""Races and missing barriers, found from one run under the default schedule; each beside a repaired twin."""

import pytest
import torch
from programs import accessor, launch, line_of, only_finding, put, read_tiles, recorded, whole_numbers, write_tiles

from engine import kernel as k
from engine import ttnn
from engine.checks.loops import compiling

BF16, TILE = ttnn.bfloat16, 2048
X = whole_numbers(128, 32)
TILES = X.reshape(4, 32, 32)


@pytest.fixture(autouse=True, params=["interpreted", "compiled"])
def loops(request, monkeypatch):
    monkeypatch.setattr(compiling, "_actions_seen", 0 if request.param == "interpreted" else 1 << 40)


def run(reader, writer=None, cores=4, pages=1, semaphores=(0, 0), schedule=None, values=X):
    """The output starts as a copy of the input, so that kernels can work in place."""
    result = None
    with recorded(schedule=schedule) as (recording, device):
        x, output, cbs = put(values, device), put(values, device), {0: (BF16, pages)}
        launch([x], output, cbs, reader, None, writer, cores, units=cores, semaphores=semaphores)
        result = ttnn.to_torch(output).float().reshape(-1, 32, 32)
    return recording, result


def assert_clean(outcome, wanted):
    assert [finding.message for finding in outcome[0].findings] == []
    assert torch.equal(outcome[1], wanted)


def me():
    return k.get_arg_val(0)


def on_core(number, address):
    return k.get_noc_addr(18 + number, 18, address)


def fetch(page, tensor=0):
    k.noc_async_read_page(page, accessor(tensor), k.get_write_ptr(0))
    k.noc_async_read_barrier()


def store(page):
    k.noc_async_write_page(page, accessor(1), k.get_write_ptr(0))
    k.noc_async_write_barrier()


def test_four_cores_write_one_page():
    finding = only_finding(run(lambda: (fetch(me()), store(0)))[0], "race")
    assert "page 0 of" in finding.message and finding.line == line_of(store, "noc_async_write_page")
    assert "core (0,0) writes" in finding.message and "core (1,0) writes" in finding.message
    assert_clean(run(lambda: (fetch(me()), store(3 - me()))), TILES.flip(0))


def shift(waits):
    def reader():
        fetch((me() + 1) % 4, tensor=1)
        if waits:
            k.noc_semaphore_inc(on_core((me() + 1) % 4, k.get_semaphore(0)), 1)
            k.noc_semaphore_wait(k.get_semaphore(0), 1)
        store(me())

    return reader


@pytest.mark.parametrize("schedule", [None, 3])
def test_a_shift_in_place(schedule):
    message = only_finding(run(shift(waits=False), schedule=schedule)[0], "race").message
    assert "reads them in noc_async_read_page" in message and "writes them in noc_async_write_page" in message
    assert_clean(run(shift(waits=True), schedule=schedule), TILES.roll(-1, 0))


def test_a_wait_for_too_few_signals_is_a_race_although_all_have_come():
    def gather(count):
        def reader():
            if me() < 3:
                fetch(me())
                k.noc_async_write(k.get_write_ptr(0), on_core(3, k.get_write_ptr(0) + (me() + 1) * TILE), TILE)
                k.noc_semaphore_inc(on_core(3, k.get_semaphore(0)), 1)
                k.noc_async_write_barrier()
            else:
                k.noc_semaphore_wait_min(k.get_semaphore(0), count)
                k.noc_async_write_page(3, accessor(1), k.get_write_ptr(0) + 3 * TILE)
                k.noc_async_write_barrier()

        return run(reader, pages=4)

    assert_clean(gather(3), TILES[[0, 1, 2, 2]])
    recording, result = gather(2)
    assert only_finding(recording, "race") and torch.equal(result, TILES[[0, 1, 2, 2]])


def broadcast(skip=None, corners=(19, 18, 21, 18), noc=0):
    """Core 0 sends tiles 0 and 1 in turn, and each other core writes out the second."""

    def reader():
        ready, sent, page = k.get_semaphore(0), k.get_semaphore(1), k.get_write_ptr(0)
        for lap in range(2):
            if me() == 0:
                fetch(lap)
                if skip != "ready":
                    k.noc_semaphore_wait_min(ready, 3 * lap + 3)
                k.noc_async_write_multicast(page, k.get_noc_multicast_addr(*corners, page), TILE, 3, noc=noc)
                k.noc_semaphore_set(sent, lap + 1)
                k.noc_semaphore_set_multicast(sent, k.get_noc_multicast_addr(*corners, sent), 3, noc=noc)
                k.noc_async_write_barrier(noc)
            else:
                k.noc_semaphore_inc(on_core(0, ready), 1)
                if skip != "sent":
                    k.noc_semaphore_wait_min(sent, lap + 1)
                store(me())

    return run(reader)


@pytest.mark.parametrize("skip, word, core", [("ready", 0, "(0,0)"), ("sent", 1, "(1,0)")])
def test_a_multicast_that_lacks_a_wait(skip, word, core):
    assert_clean(broadcast(), TILES[[0, 1, 1, 1]])
    finding = only_finding(broadcast(skip)[0], "race")
    assert f"missing on core {core}: call noc_semaphore_wait on semaphore {word}" in finding.message


@pytest.mark.parametrize(
    "noc, right, wrong", [(0, (19, 18, 21, 18), (21, 18, 19, 18)), (1, (21, 18, 19, 18), (19, 18, 21, 18))]
)
def test_multicast_corners_follow_the_noc(noc, right, wrong):
    assert_clean(broadcast(corners=right, noc=noc), TILES[[0, 1, 1, 1]])
    finding = only_finding(broadcast(corners=wrong, noc=noc)[0], "out-of-bounds")
    assert f"get_noc_multicast_addr({', '.join(map(str, right))}, …)" in finding.message


def test_a_sender_that_waits_for_its_own_flag_to_loop_back():
    def reader():
        flag, page = k.get_semaphore(0), k.get_write_ptr(0)
        if me() == 0:
            k.noc_async_read_page(2, accessor(0), page + TILE)
            k.noc_async_read_barrier()
            everyone = k.get_noc_multicast_addr(18, 18, 21, 18, 0)
            k.noc_async_write_multicast_loopback_src(page + TILE, everyone + page, TILE, 4)
            k.noc_semaphore_set(flag, 1)
            k.noc_semaphore_set_multicast_loopback_src(flag, everyone + flag, 4)
        k.noc_semaphore_wait(flag, 1)
        store(me())

    assert_clean(run(reader, pages=2), TILES[[2, 2, 2, 2]])


def many_reads(barrier_first):
    def reader():
        for page in range(65):
            k.noc_async_read_page(page % 4, accessor(0), k.get_write_ptr(0) + page * TILE)
        if barrier_first:
            k.noc_async_read_barrier()
        k.l1_load(k.get_write_ptr(0))
        k.noc_async_read_barrier()

    return run(reader, cores=1, pages=65)


def test_a_load_from_the_first_of_65_reads():
    assert only_finding(many_reads(False)[0], "missing-barrier").line == line_of(many_reads, "l1_load")
    assert_clean(many_reads(True), TILES)


@pytest.mark.parametrize("offset, kinds", [(0, ["missing-barrier"]), (TILE, [])])
def test_a_store_into_bytes_that_are_being_fetched(offset, kinds):
    def reader():
        k.noc_async_read_page(0, accessor(0), k.get_write_ptr(0))
        k.l1_store(k.get_write_ptr(0) + offset, 1)
        k.noc_async_read_barrier()

    assert [finding.kind for finding in run(reader, cores=1, pages=2)[0].findings] == kinds


def read_on(noc, barrier_noc):
    def reader():
        k.cb_reserve_back(0, 1)
        k.noc_async_read_page(3 - me(), accessor(0), k.get_write_ptr(0), noc=noc)
        k.noc_async_read_barrier(barrier_noc)
        k.cb_push_back(0, 1)

    return run(reader, write_tiles(0))


def test_each_noc_has_its_own_barriers():
    recording, result = read_on(0, 1)
    assert "is for NoC 1, and the transfer is on NoC 0" in only_finding(recording, "missing-barrier").message
    assert not torch.equal(result, TILES.flip(0))
    for nocs in ((0, 0), (1, 1), (None, 0)):
        assert_clean(read_on(*nocs), TILES.flip(0))


def signal_and_pop(flush):
    def writer():
        k.cb_wait_front(0, 1)
        k.noc_async_write_page(me(), accessor(1), k.get_read_ptr(0))
        k.noc_semaphore_inc(on_core(0, k.get_semaphore(0)), 1)
        flush()
        k.cb_pop_front(0, 1)
        k.noc_async_write_barrier()

    return run(read_tiles(0), writer)


def test_an_increment_flushes_nothing():
    finding = only_finding(signal_and_pop(lambda: None)[0], "missing-barrier")
    assert "flushes nothing" in finding.message and finding.line == line_of(signal_and_pop, "cb_pop_front")
    assert_clean(signal_and_pop(k.noc_async_writes_flushed), TILES)


def read_back(settle):
    def reader():
        fetch(1)
        k.noc_async_write_page(0, accessor(1), k.get_write_ptr(0))
        settle()
        fetch(0, tensor=1)
        store(2)

    return run(reader, cores=1)


def test_flushed_is_not_landed():
    recording, result = read_back(k.noc_async_writes_flushed)
    assert "only until the write has left" in only_finding(recording, "missing-barrier").message
    assert torch.equal(result, TILES[[1, 1, 0, 3]])
    assert_clean(read_back(k.noc_async_write_barrier), TILES[[1, 1, 1, 3]])


def hand_over(signal_noc):
    """The sender has no barrier until the receiver is done."""

    def reader():
        page, flag = k.get_write_ptr(0), k.get_semaphore(0)
        if me() == 0:
            fetch(0)
            k.noc_async_write(page, on_core(1, page), TILE)
            k.noc_semaphore_inc(on_core(1, flag), 1, noc=signal_noc)
            k.noc_semaphore_wait(flag, 1)
            fetch(2)
        else:
            k.noc_semaphore_wait(flag, 1)
            store(1)
            k.noc_semaphore_inc(on_core(0, flag), 1)

    return run(reader, cores=2)


def test_an_increment_never_overtakes_earlier_writes_on_its_noc():
    assert_clean(hand_over(signal_noc=0), TILES[[0, 0, 2, 3]])
    recording, result = hand_over(signal_noc=1)
    assert only_finding(recording, "missing-barrier") and not torch.equal(result[1], TILES[0])


def test_a_kernel_that_ends_with_a_write_in_flight():
    def reader():
        fetch(1)
        k.noc_async_write_page(0, accessor(1), k.get_write_ptr(0))

    recording, result = run(reader, cores=1)
    assert "ends while" in only_finding(recording, "missing-barrier").message and torch.equal(result[0], TILES[1])


def test_a_kernel_that_ends_with_a_read_in_flight():
    def reader(waits):
        def kernel():
            k.noc_async_read_page(1, accessor(0), k.get_write_ptr(0))
            if waits:
                k.noc_async_read_barrier()

        return kernel

    assert_clean(run(reader(waits=True), cores=1), TILES)
    message = only_finding(run(reader(waits=False), cores=1)[0], "missing-barrier").message
    assert "ends while its noc_async_read_page" in message and "noc_async_read_barrier()" in message


def test_scalar_stores_that_another_kernel_loads_without_a_wait():
    def scalars(waits):
        def reader():
            for word in range(8):
                k.l1_store(k.get_write_ptr(0) + 4 * word, word)
            k.noc_semaphore_set(k.get_semaphore(0), 1)

        def writer():
            if waits:
                k.noc_semaphore_wait(k.get_semaphore(0), 1)
            k.l1_load(k.get_write_ptr(0) + 8)

        return run(reader, writer, cores=1)[0]

    assert only_finding(scalars(waits=False), "race") and scalars(waits=True).findings == []


@pytest.mark.parametrize("declared, kinds", [((0,), ["out-of-bounds"]), ((0, 0), [])])
def test_a_semaphore_that_was_never_declared(declared, kinds):
    recording, _ = run(lambda: k.noc_semaphore_inc(on_core(0, k.get_semaphore(1)), 1), semaphores=declared)
    assert [finding.kind for finding in recording.findings] == kinds
    assert all("semaphore 1 on core (0,0)" in finding.message for finding in recording.findings)


@pytest.mark.parametrize("listed", [False, True])
def test_a_write_into_a_tensor_that_the_op_was_not_given(listed):
    with recorded() as (recording, device):
        x, bystander, output = (put(X, device) for _ in range(3))
        address = bystander.buffer_address()

        def reader():
            fetch(1)
            k.noc_async_write_page(0, k.TensorAccessor(k.TensorAccessorArgs(0), address), k.get_write_ptr(0))
            k.noc_async_write_barrier()

        launch([x, bystander] if listed else [x], output, {0: (BF16, 1)}, reader)
    assert [finding.kind for finding in recording.findings] == ([] if listed else ["input-overwritten"])
    for finding in recording.findings:
        assert f"{int((TILES[0] != TILES[1]).sum()):,} elements change" in finding.message
        assert "was not given" in finding.message and finding.line == line_of(reader, "noc_async_write_page")
