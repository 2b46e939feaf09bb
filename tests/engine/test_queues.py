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
