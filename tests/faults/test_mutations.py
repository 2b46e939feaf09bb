"""Remove or alter one synchronisation call of a correct program: the result is still right, or there is a finding."""

import collections
import itertools

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from programs import accessor, launch, my_pages, put, recorded, whole_numbers, write_tiles

from engine import kernel as k
from engine import ttnn
from engine.hardware.addresses import noc_address, noc_node

A, B = whole_numbers(64, 192, seed=1), whole_numbers(64, 192, seed=2)
CB_CALLS = [
    (name, cb) for name in ("cb_reserve_back", "cb_push_back", "cb_wait_front", "cb_pop_front") for cb in (0, 1, 16)
]
OTHERS = [(f"noc_async_{side}_barrier", None) for side in ("read", "write")]
OTHERS += [(f"tile_regs_{verb}", None) for verb in ("acquire", "commit", "wait", "release")]


class Mutant:
    """The kernel calls, with one of them changed: every time, or only its n-th time on each core."""

    def __init__(self, site, change, when):
        self.site, self.change, self.when = site, change, when
        self.seen = collections.Counter()

    def __getattr__(self, name):
        real = getattr(k, name)

        def call(*args):
            if (name, args[0] if args else None) != self.site:
                return real(*args)
            self.seen[k.get_arg_val(0)] += 1
            if self.when not in (0, self.seen[k.get_arg_val(0)]):
                return real(*args)
            if self.change == "twice":
                real(*args)
                real(*args)
            elif args and self.change in (-1, 1):
                real(args[0], args[1] + self.change)
            elif args and self.change == "other cb":
                real({0: 1, 1: 16, 16: 0}[args[0]], args[1])

        return call


def add(m, block, depth, schedule):
    def reader():
        for first in my_pages()[::block]:
            for cb in (0, 1):
                m.cb_reserve_back(cb, block)
                for n in range(block):
                    k.noc_async_read_page(first + n, accessor(cb), k.get_write_ptr(cb) + n * 2048)
            m.noc_async_read_barrier()
            m.cb_push_back(0, block)
            m.cb_push_back(1, block)

    def compute():
        k.compute_kernel_hw_startup(0, 1, 16)
        k.add_init(0, 1)
        for _ in my_pages()[::block]:
            m.cb_wait_front(0, block)
            m.cb_wait_front(1, block)
            m.tile_regs_acquire()
            for n in range(block):
                k.add_tiles(0, 1, n, n, n)
            m.tile_regs_commit()
            m.cb_pop_front(0, block)
            m.cb_pop_front(1, block)
            m.cb_reserve_back(16, block)
            m.tile_regs_wait()
            for n in range(block):
                k.pack_tile(n, 16)
            m.tile_regs_release()
            m.cb_push_back(16, block)

    def writer():
        for first in my_pages()[::block]:
            m.cb_wait_front(16, block)
            for n in range(block):
                k.noc_async_write_page(first + n, accessor(2), k.get_read_ptr(16) + n * 2048)
            m.noc_async_write_barrier()
            m.cb_pop_front(16, block)

    right = False
    with recorded(schedule=schedule) as (recording, device):
        a, b = put(A, device), put(B, device)
        cbs = dict.fromkeys((0, 1, 16), (ttnn.bfloat16, block * depth))
        output = launch([a, b], ttnn.zeros_like(a), cbs, reader, compute, writer, cores=2)
        right = torch.equal(ttnn.to_torch(output).float(), A + B)
    return recording, right


SHAPES = {
    "block": st.sampled_from([1, 2, 3]),
    "depth": st.sampled_from([1, 2, 6]),
    "schedule": st.none() | st.integers(0, 99),
}


@given(**SHAPES)
def test_the_program_itself_is_right_and_silent(block, depth, schedule):
    recording, right = add(k, block, depth, schedule)
    assert right and recording.findings == []


@settings(max_examples=max(300, settings.default.max_examples * 5))
@given(
    site=st.sampled_from(CB_CALLS + OTHERS),
    change=st.sampled_from(["remove", "twice", "other cb", -1, 1]),
    when=st.integers(0, 3),
    **SHAPES,
)
def test_never_silently_wrong(site, change, when, block, depth, schedule):
    recording, right = add(Mutant(site, change, when), block, depth, schedule)
    assert right or recording.errors


def broadcast(m, depth, schedule):
    """Core 0 multicasts three tiles with the vendor's handshake, and every core writes out its copy of each."""

    def reader():
        ready, sent = k.get_semaphore(0), k.get_semaphore(1)
        for page in range(3):
            m.cb_reserve_back(0, 1)
            slot = k.get_write_ptr(0)
            if k.get_arg_val(0) == 0:
                k.noc_async_read_page(page, accessor(0), slot)
                m.noc_async_read_barrier()
                m.noc_semaphore_wait(ready, 2)
                m.noc_semaphore_set(ready, 0)
                k.noc_async_write_multicast(slot, k.get_noc_multicast_addr(19, 18, 20, 18, slot), 2048, 2)
                m.noc_semaphore_set(sent, 1)
                m.noc_semaphore_set_multicast(sent, k.get_noc_multicast_addr(19, 18, 20, 18, sent), 2)
                m.noc_async_writes_flushed()
            else:
                m.noc_semaphore_set(sent, 0)
                m.noc_semaphore_inc(k.get_noc_addr(18, 18, ready), 1)
                m.noc_semaphore_wait(sent, 1)
            m.cb_push_back(0, 1)

    right = False
    with recorded(schedule=schedule) as (recording, device):
        output = ttnn.zeros((96, 96), ttnn.bfloat16, ttnn.TILE_LAYOUT, device)
        launch(
            [put(A, device)], output, {0: (ttnn.bfloat16, depth)}, reader, None, write_tiles(0), 3, semaphores=[0, 0]
        )
        right = torch.equal(ttnn.to_torch(output).float(), A[:32, :96].repeat(3, 1))
    return recording, right


SIGNALS = [(f"noc_semaphore_{verb}", 0x8000 + 16 * number) for verb in ("wait", "set") for number in range(2)]
SIGNALS += [("noc_semaphore_inc", noc_address(noc_node(18, 18), 0x8000)), ("noc_semaphore_set_multicast", 0x8010)]
SIGNALS += [("noc_async_read_barrier", None), ("noc_async_writes_flushed", None), ("cb_reserve_back", 0)]


@pytest.mark.parametrize("depth, schedule", [(1, None), (2, None), (2, 5)])
def test_a_handshake_is_never_silently_wrong(depth, schedule):
    recording, right = broadcast(k, depth, schedule)
    assert right and recording.findings == []
    for site, change, when in itertools.product(SIGNALS, ["remove", "twice"], [0, 2]):
        recording, right = broadcast(Mutant(site, change, when), depth, schedule)
        assert right or recording.errors, (site, change, when)
        if (site[0], change, when) == ("noc_semaphore_wait", "remove", 0):
            assert recording.errors[0].kind == "race"
            assert f"noc_semaphore_wait on semaphore {(site[1] - 0x8000) // 16}" in recording.errors[0].message
