import pytest

import weightd


@pytest.fixture
def client(sqlite_api):
    with weightd.Client(sqlite_api.url, "") as connected:
        yield connected
