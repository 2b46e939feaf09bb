"""Cores that make the same calls and wait for one another in turn must act as they do when each runs by itself."""

import numpy as np
import pytest
import torch
from programs import accessor, launch, line_of, only_finding, pack_one, put, recorded, whole_numbers

from engine import kernel as k
from engine import ttnn
from engine.events.tables import Act
from engine.explain.why import why_output
from engine.machine.python import machine
from engine.recording import archive
from engine.recording.replay import Moment, Replay

CORES, ROUNDS, TILE_BYTES = 6, 3, 2048
X = whole_numbers(32, 32 * CORES * ROUNDS) // 4  # Their sums are exact in bfloat16.
SUMS = X.view(32, CORES, ROUNDS * 32).cumsum(1).flatten(1)
OWN, GIVEN, SUM = 0, 1, 16
FILLED, FREE, FLAG = range(3)


def on_core(number, address):
    return k.get_noc_addr(18 + number, 18, address)


def running_sums(schedule, flushes=False, flags=False, waits=True, last_signals=ROUNDS, after_each=lambda: None):
    """Each core adds its tile to what the core before it sent. Its reader and its writer both wait for semaphores."""

    def reader():
        core = k.get_absolute_logical_x()
        for lap in range(ROUNDS):
            k.cb_reserve_back(OWN, 1)
            k.noc_async_read_page(k.get_arg_val(0) + lap, accessor(0), k.get_write_ptr(OWN))
            k.noc_async_read_barrier()
            k.cb_push_back(OWN, 1)
            k.cb_reserve_back(GIVEN, 1)
            if core:
                k.noc_semaphore_inc(on_core(core - 1, k.get_semaphore(FREE)), 1)
                k.noc_semaphore_wait(k.get_semaphore(FILLED), 100 * core * flags + lap + waits)
            else:
                k.l1_fill(k.get_write_ptr(GIVEN), TILE_BYTES, 0)
            k.cb_push_back(GIVEN, 1)
            after_each()
        k.noc_async_atomic_barrier()

    def compute():
        k.compute_kernel_hw_startup(OWN, GIVEN, SUM)
        k.add_init(OWN, GIVEN)
        for _ in range(ROUNDS):
            k.cb_wait_front(OWN, 1)
            k.cb_wait_front(GIVEN, 1)
            k.tile_regs_acquire()
            k.add_tiles(OWN, GIVEN, 0, 0, 0)
            k.cb_pop_front(OWN, 1)
            k.cb_pop_front(GIVEN, 1)
            pack_one(SUM)

    def writer():
        core = k.get_absolute_logical_x()
        filled, flag = (k.get_semaphore(number) for number in (FILLED, FLAG))
        for lap in range(ROUNDS):
            k.cb_wait_front(SUM, 1)
            k.noc_async_write_page(k.get_arg_val(0) + lap, accessor(1), k.get_read_ptr(SUM))
            if flushes:
                k.noc_async_writes_flushed()
            if core + 1 < CORES:
                k.noc_semaphore_wait_min(k.get_semaphore(FREE), lap + 1)
                k.noc_async_write(k.get_read_ptr(SUM), on_core(core + 1, k.get_write_ptr(GIVEN)), TILE_BYTES)
                if flags:
                    k.noc_semaphore_set(flag, 100 * (core + 1) + lap + 1)
                    k.noc_async_write(flag, on_core(core + 1, filled), 4)
                elif lap < last_signals:
                    k.noc_semaphore_inc(on_core(core + 1, filled), 1)
            (k.noc_async_writes_flushed if flushes else k.noc_async_write_barrier)()
            k.cb_pop_front(SUM, 1)
        k.noc_async_full_barrier()

    result, cbs = None, dict.fromkeys((OWN, GIVEN, SUM), (ttnn.bfloat16, 1))
    with recorded(schedule=schedule) as (recording, device):
        x = put(X, device)
        output = launch([x], ttnn.empty_like(x), cbs, reader, compute, writer, CORES, semaphores=[0, 0, 0])
        result = ttnn.to_torch(output).float()
    return recording, result


@pytest.fixture
def outcomes(monkeypatch):
    """Whether each launch that was tried in turns ended so."""
    found, run = [], machine._run_in_turns
    monkeypatch.setattr(machine, "_run_in_turns", lambda *arguments: found.append(run(*arguments)) or found[-1])
    return found


def actions_by_thread(recording):
    events = recording.ops[2].launches[0].events
    columns = ["act", "cb", "size", "source", "target", "value"]
    rows = (events.actions[own][columns].tolist() for own in events.actions_by_thread)
    return {(thread.core, thread.role): own for thread, own in zip(events.threads, rows, strict=True)}


@pytest.mark.parametrize("schedule", [None, 1, 2])
@pytest.mark.parametrize("options", [{}, {"flushes": True}, {"flags": True}])
def test_sums_along_a_chain(schedule, options, outcomes, monkeypatch, tmp_path):
    recording, result = running_sums(schedule, **options)
    assert outcomes == [True] and recording.findings == [] and torch.equal(result, SUMS)
    archive.save(recording, tmp_path / "run.tsrec")
    for run in (recording, archive.load(tmp_path / "run.tsrec")):
        op, replay = run.ops[2], Replay(run)
        hops = why_output(replay, op, op.outputs[0], (3, X.shape[1] - 1))
        assert hops[0].value == SUMS[3, -1] and "host value" in hops[-1].text
        assert_waits_end_on_their_values(replay, op.launches[0])
        assert_output_is_as_written(replay, op)
    monkeypatch.setattr(machine.Turns, "run", lambda _: False)
    assert actions_by_thread(running_sums(schedule, **options)[0]) == actions_by_thread(recording)


def assert_waits_end_on_their_values(replay, launch):
    actions = launch.events.actions
    waits = actions[np.isin(actions["act"], (Act.AWAIT_EQUAL, Act.AWAIT_AT_LEAST))]
    assert len(waits) == 2 * (CORES - 1) * ROUNDS
    for wait in waits:
        moment = Moment(launch, step=launch.step_of_call(int(wait["call"])))
        assert replay.read(moment, int(wait["source"]), 4).raw.view("u4") == wait["value"]


def assert_output_is_as_written(replay, op):
    output = op.launches[0].outputs[0]
    for page, address in enumerate(output.buffer.page_addresses()[:, 0].tolist()):
        assert np.array_equal(replay.read(Moment(op.launches[0]), address, TILE_BYTES).raw, output.raw[page])


def test_prints_come_in_the_order_of_the_steps(outcomes, capsys):
    events = running_sums(None, after_each=lambda: print("pushed"))[0].ops[2].launches[0].events
    prints = [call for call in range(events.steps) if events.site_of(call).name == "print"]
    assert outcomes == [True] and capsys.readouterr().out == "pushed\n" * len(prints) == "pushed\n" * CORES * ROUNDS


def test_a_finding_is_at_the_step_of_its_call(outcomes):
    def compare():
        return k.get_absolute_logical_x() in range(1, CORES - 1) and k.get_arg_val(1) - 200 < 0

    recording, _ = running_sums(None, after_each=compare)
    finding, launch = only_finding(recording, "invalid-program"), recording.ops[2].launches[0]
    call = launch.call_of(finding.step)
    assert outcomes == [True] and finding.line == line_of(compare, "200")
    assert (launch.events.site_of(call).name, launch.events.thread_of(call).core) == ("integer_wraps", finding.core)


def test_a_signal_that_never_comes(outcomes):
    recording, _ = running_sums(None, last_signals=ROUNDS - 1)
    assert outcomes == [False] and "to equal 3; it holds 2" in only_finding(recording, "deadlock").message


def test_a_wait_for_the_lap_before_is_found():
    assert any(finding.is_error for finding in running_sums(None, waits=False)[0].findings)
