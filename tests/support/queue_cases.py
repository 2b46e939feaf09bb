"""What a card says of traces and queues. Each host's tests inherit these, and give `ttnn` and `open_device`."""

import pytest
import torch


def found(session):
    return [finding.kind for finding in session.recording.findings]


def filled(ttnn, value, device=None, **options):
    values = torch.full((32, 32), value).bfloat16()
    return ttnn.from_torch(values, layout=ttnn.TILE_LAYOUT, device=device, **options)


def captured(ttnn, device, program):
    trace = ttnn.begin_trace_capture(device)
    try:
        result = program()
    finally:
        ttnn.end_trace_capture(device, trace)
    return trace, result


class TraceCases:
    @pytest.mark.parametrize("warm_up", ["the same op", "another op", "with no cache"])
    def test_a_trace_needs_its_programs_in_the_cache(self, ttnn, open_device, warm_up):
        device = open_device()
        x = filled(ttnn, 2.0, device)
        if warm_up == "with no cache":
            device.disable_and_clear_program_cache()
        (ttnn.relu if warm_up == "another op" else ttnn.neg)(x)
        if warm_up != "the same op":
            with pytest.raises(RuntimeError, match="Cannot load new binaries during trace capture"):
                captured(ttnn, device, lambda: ttnn.neg(x))
            return
        trace, result = captured(ttnn, device, lambda: ttnn.neg(x))
        ttnn.execute_trace(device, trace)
        assert (ttnn.to_torch(result) == -2).all()

    def test_a_capture_refuses_reads_and_events_on_its_own_queue(self, ttnn, open_device, session):
        device = open_device(num_command_queues=2)
        x, on_host, event = filled(ttnn, 2.0, device), filled(ttnn, 3.0), ttnn.record_event(device, 0)
        ttnn.synchronize_device(device)
        for call in (lambda: ttnn.to_torch(x), lambda: ttnn.from_device(x), x.cpu):
            with pytest.raises(RuntimeError, match="Reads are not supported"):
                captured(ttnn, device, call)
        waits = (ttnn.synchronize_device, ttnn.record_event, lambda _: ttnn.wait_for_event(0, event))
        for wait in waits:
            with pytest.raises(RuntimeError, match="Event Synchronization is not supported"):
                captured(ttnn, device, lambda wait=wait: wait(device))
        captured(ttnn, device, lambda: ttnn.to_torch(on_host))
        captured(ttnn, device, lambda: ttnn.copy_host_to_device_tensor(on_host, x, cq_id=1))
        assert (captured(ttnn, device, lambda: ttnn.to_torch(x, cq_id=1))[1] == 3).all() and found(session) == []

    @pytest.mark.parametrize("region, fits", [(0, True), (1 << 20, True), (1024, False)])
    def test_a_trace_must_fit_its_region(self, ttnn, open_device, region, fits):
        device = open_device(trace_region_size=region)
        x = filled(ttnn, 2.0, device)
        ttnn.neg(x)
        trace = ttnn.begin_trace_capture(device)
        for _ in range(5):
            ttnn.neg(x)
        if fits:
            ttnn.end_trace_capture(device, trace)
            ttnn.execute_trace(device, trace)
            return
        with pytest.raises(RuntimeError, match="only 1024B is allocated for trace region"):
            ttnn.end_trace_capture(device, trace)


class QueueCases:
    @pytest.mark.parametrize("order", ["event", "host's wait", "synchronize", "none", "early event", "other queue"])
    def test_an_op_must_wait_for_a_write_on_another_queue(self, ttnn, open_device, session, order):
        device = open_device(num_command_queues=2)
        x, early = filled(ttnn, 1.0, device), ttnn.record_event(device, 1)
        ttnn.copy_host_to_device_tensor(filled(ttnn, 2.0), x, 1)
        {
            "event": lambda: ttnn.wait_for_event(0, ttnn.record_event(device, 1)),
            "host's wait": lambda: ttnn.event_synchronize(ttnn.record_event(device, 1)),
            "synchronize": lambda: ttnn.synchronize_device(device),
            "none": lambda: None,
            "early event": lambda: ttnn.wait_for_event(0, early),
            "other queue": lambda: ttnn.synchronize_device(device, 0),
        }[order]()
        ttnn.neg(x)
        assert found(session) == ([] if order in ("event", "host's wait", "synchronize") else ["race"])

    @pytest.mark.parametrize("blocking", [True, False])
    def test_the_next_input_must_wait_for_the_trace_that_reads_this_one(self, ttnn, open_device, session, blocking):
        device = open_device(num_command_queues=2)
        x = filled(ttnn, 1.0, device)
        ttnn.to_torch(ttnn.neg(x))
        trace, _result = captured(ttnn, device, lambda: ttnn.neg(x))
        ttnn.execute_trace(device, trace, cq_id=0, blocking=blocking)
        ttnn.copy_host_to_device_tensor(filled(ttnn, 2.0), x, cq_id=1)
        assert found(session) == ([] if blocking else ["race"])
        assert blocking or "wait_for_event(1, ttnn.record_event(device, 0))" in session.recording.findings[0].advice

    @pytest.mark.parametrize("queue", [0, 1])
    def test_a_result_is_read_on_the_queue_that_made_it(self, ttnn, open_device, session, queue):
        ttnn.to_torch(ttnn.neg(filled(ttnn, 1.0, open_device(num_command_queues=2))), cq_id=queue)
        assert found(session) == ["race"] * queue

    def test_a_queue_that_the_device_lacks_is_refused(self, ttnn, open_device):
        device = open_device(num_command_queues=1)
        x = filled(ttnn, 1.0, device)
        trace, _ = captured(ttnn, device, lambda: None)
        for call in (
            lambda: ttnn.begin_trace_capture(device, cq_id=1),
            lambda: ttnn.execute_trace(device, trace, cq_id=1),
            lambda: ttnn.neg(x, queue_id=1),
            lambda: ttnn.to_torch(x, cq_id=1),
            lambda: ttnn.copy_host_to_device_tensor(filled(ttnn, 2.0), x, 1),
            lambda: filled(ttnn, 2.0, device, cq_id=1),
            lambda: ttnn.record_event(device, 1),
            lambda: ttnn.synchronize_device(device, 1),
        ):
            with pytest.raises(RuntimeError, match="cq_id 1 is out of range"):
                call()
        assert (ttnn.to_torch(filled(ttnn, 2.0, cq_id=1)) == 2).all()
