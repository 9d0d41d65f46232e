import itertools

import pytest

from kimi_serving.rehearsal._embedded import EmbeddedCluster
from tests.user_cluster import UserCluster

_numbers = itertools.count()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """One of its own: what other tests leave behind, such as CRDs, would change the verdicts."""
    embedded = EmbeddedCluster(tmp_path_factory.mktemp("checks") / "cluster").start()
    yield embedded
    embedded.stop()


@pytest.fixture
def site(cluster):
    made = UserCluster(cluster, f"site-{next(_numbers)}")
    yield made
    made.clear()
