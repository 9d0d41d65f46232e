import os
from collections import Counter
from importlib.metadata import version

import pytest
from hypothesis import settings

from kimi_serving.kube._client import POD
from kimi_serving.kube._objects import name_of
from kimi_serving.rehearsal._embedded import EmbeddedCluster
from kimi_serving.rehearsal._errors import RehearsalError
from kimi_serving.rehearsal._faults import inject
from kimi_serving.rehearsal._rehearse import Rehearsal, remove_gpu_nodes, remove_left_operators
from kimi_serving.rehearsal._toolchain.given import dotted
from kimi_serving.rehearsal._toolchain.packages import installed_pulumi, program_version
from kimi_serving.rehearsal._toolchain.provider import given_provider, installed_plugin
from kimi_serving.rehearsal._toolchain.provider_version import plugin_version

SLOW_FOLDERS = ("e2e", "library", "upgrade")
# `make test-real` names it, from inside the sandbox that it needs.
collect_ignore = ["real"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# With no token and no profile, nothing can call CoreWeave. Its tests bring their own mocks.
for name in [name for name in os.environ if name.startswith(("CW_", "COREWEAVE_", "AWS_"))]:
    del os.environ[name]
os.environ["AWS_CONFIG_FILE"] = os.environ["AWS_SHARED_CREDENTIALS_FILE"] = os.devnull
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
# The tests start thousands of Python processes, and each would compile the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def pytest_configure():
    try:
        installed_pulumi()
        given_provider()
    except RehearsalError as error:
        raise pytest.UsageError(str(error)) from None


def pytest_report_header():
    """Installs nothing, since most tests need no Pulumi."""
    cli, plugin = installed_pulumi(), installed_plugin()
    absent = "not installed yet"
    return [
        f"pulumi: CLI {dotted(program_version(cli)) if cli else absent}, SDK {version('pulumi')}",
        f"pulumi-kubernetes: provider {dotted(plugin_version(plugin)) if plugin else absent}, "
        f"SDK {version('pulumi-kubernetes')}",
    ]


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "cluster" in item.fixturenames or item.path.parent.name == "e2e":
            item.add_marker("e2e")
    yield  # Tests are deselected here.
    # Files with many rehearsals go first, so that no worker is left with a long one at the end.
    rehearsals = Counter(item.path for item in items if item.path.parent.name in SLOW_FOLDERS)
    items.sort(key=lambda item: -rehearsals[item.path])


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """One embedded cluster for the whole run, apart from the one that `make up` uses."""
    embedded = EmbeddedCluster(tmp_path_factory.mktemp("embedded") / "cluster").start()
    yield embedded
    embedded.stop()


@pytest.fixture
def rehearse(cluster):
    """`rehearse(stack, config)` stages a stack. Afterwards it is destroyed and its nodes go."""
    staged = {}

    def stage(stack, config):
        if stack not in staged:
            staged[stack] = Rehearsal(cluster, stack)
        staged[stack].stage(config)
        return staged[stack]

    yield stage
    inject(cluster.folder)
    for rehearsal in reversed(staged.values()):
        if rehearsal.has_resources:
            rehearsal.destroy()
    remove_left_operators(cluster)
    remove_gpu_nodes(cluster)
    held = [
        name_of(pod) for pod in cluster.client.each(POD, labels={"kimi-serving/serves": "true"})
    ]
    assert not held, "destroy left pods behind"
