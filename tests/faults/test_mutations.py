"""Remove or alter one synchronisation call of a correct program: the result is still right, or there is a finding."""

import collections

import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from programs import accessor, launch, my_pages, put, recorded, whole_numbers

from engine import kernel as k
from engine import ttnn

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
