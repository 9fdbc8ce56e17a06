import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_folder():
    """The public data sets of docs/performance.md. Tests that need them skip without."""
    if not (folder := os.environ.get("DATA")):
        pytest.skip("DATA does not name a folder of data sets")
    return Path(folder)
