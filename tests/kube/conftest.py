import time

import pytest

from tests.kube.staged_cluster import NOW


@pytest.fixture
def clock_stands_still(monkeypatch):
    """The cases are built at import, which in a long run is long before they are tested."""
    monkeypatch.setattr(time, "time", lambda: NOW)
