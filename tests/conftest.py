import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest  # noqa: E402
from hypothesis import HealthCheck, settings  # noqa: E402

from engine import ttnn  # noqa: E402
from engine.runtime.session import Session  # noqa: E402

_quick = settings(
    derandomize=True, deadline=None, database=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.register_profile("quick", _quick)
settings.register_profile("long", _quick, derandomize=False, max_examples=600)
settings.load_profile("quick")


@pytest.fixture
def session():
    with Session(thorough=True).active() as active:
        yield active


@pytest.fixture
def device(session):
    return ttnn.open_device()
