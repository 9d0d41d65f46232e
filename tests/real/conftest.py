import pytest

from tests.real.harness.controllers import stop_workloads, uninstall_lws
from tests.real.harness.sandbox import is_in_sandbox
from tests.real.harness.tools import LWS
from tests.real.stacks import SMALL, RealCluster, RealStack


def pytest_configure():
    if not is_in_sandbox():
        raise pytest.UsageError("These tests need real nodes. Run `make test-real`.")


@pytest.fixture(scope="session")
def real_cluster():
    return RealCluster()


@pytest.fixture(scope="module")
def stack(real_cluster, request):
    """One stack for a file's tests, in a namespace of its own."""
    name = request.path.stem.removeprefix("test_").replace("_", "-")
    yield RealStack(real_cluster, name)
    stop_workloads(name)


@pytest.fixture(scope="module")
def lws(stack):
    """The config with which a file's stack installs LeaderWorkerSet, from the source's chart."""
    values = {"resources": SMALL}
    yield {"operators": {"lws": {"chart": str(LWS.prefix() / "charts" / "lws"), "values": values}}}
    uninstall_lws()
