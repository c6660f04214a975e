import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def corpora():
    """The folder of public corpora; tests that need it are skipped without KNOCK_CORPORA."""
    if not os.environ.get("KNOCK_CORPORA"):
        pytest.skip("KNOCK_CORPORA is not set")
    return Path(os.environ["KNOCK_CORPORA"]).resolve()
