import pytest
from queue_cases import QueueCases, TraceCases

import engine.ttnn


class TestOnTheBuiltInTtnn(TraceCases, QueueCases):
    @pytest.fixture
    def ttnn(self):
        return engine.ttnn

    @pytest.fixture
    def open_device(self, session):
        return engine.ttnn.open_device


@pytest.mark.parametrize("count", [0, 3])
def test_a_device_has_one_queue_or_two(session, count):
    with pytest.raises(RuntimeError, match="num_command_queues"):
        engine.ttnn.open_device(num_command_queues=count)
