import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("LINEWISE_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("LINEWISE_TEST_DATA does not name the folder of public clips")
    return Path(folder)
