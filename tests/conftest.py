import sys

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("support", "oracles.process", "oracles.restricted")

settings.register_profile(
    "repeatable",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.too_slow],
)
# `pytest --hypothesis-profile=explore` tries many more examples, and new ones on each run.
settings.register_profile(
    "explore", settings.get_profile("repeatable"), derandomize=False, max_examples=3000
)
settings.load_profile("repeatable")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
