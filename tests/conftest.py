import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest
from hypothesis import HealthCheck, settings

from engine import ttnn
from engine.runtime.session import Session

_quick = settings(
    derandomize=True, deadline=None, database=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.register_profile("quick", _quick)
settings.register_profile("long", _quick, derandomize=False, max_examples=500)
settings.load_profile("quick")


@pytest.fixture
def session():
    with Session(thorough=True).active() as active:
        yield active


@pytest.fixture
def device(session):
    return ttnn.open_device()
