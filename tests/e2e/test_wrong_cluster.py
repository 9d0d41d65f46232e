"""Every way to name a cluster, against two real API servers; and two teams' stacks of one name."""

import pytest
import yaml

from kimi_serving.kube import _labels as labels
from kimi_serving.kube._client import CLAIM, SERVICE
from kimi_serving.kube._objects import labels_of
from kimi_serving.rehearsal._embedded import EmbeddedCluster
from kimi_serving.rehearsal._folder import ClusterFolder
from kimi_serving.rehearsal._workspace import PROGRAM, Workspace
from tests.mocks.coreweave import MIB, local_coreweave
from tests.mocks.coreweave_storage import seaweedfs
from tests.support import DEV

pytestmark = pytest.mark.long

UP = ("up", "--yes", "--skip-preview")
WITH_PROVIDER = """
import pulumi
import pulumi_kubernetes
from kimi_serving.components import Cluster, ModelCache, ModelCacheArgs
from kimi_serving.stacks import KimiServing

provider = pulumi_kubernetes.Provider("theirs", context="{context}")
opts = pulumi.ResourceOptions(providers=[provider])
{line}
"""
SERVING = "KimiServing('kimi', {settings!r}, {cluster}, opts=opts)"


@pytest.fixture(scope="module")
def prod(tmp_path_factory):
    other = EmbeddedCluster(tmp_path_factory.mktemp("prod") / "cluster").start()
    yield other
    other.stop()


@pytest.fixture(scope="module")
def both(cluster, prod, tmp_path_factory):
    """A kubeconfig whose current context is `staging`."""
    merged = {"current-context": "staging", "clusters": [], "contexts": [], "users": []}
    for name, each in (("staging", cluster), ("prod", prod)):
        own = yaml.safe_load(each.folder.kubeconfig.read_text())
        merged["clusters"].append({**own["clusters"][0], "name": name})
        merged["users"].append({**own["users"][0], "name": name})
        merged["contexts"].append({"name": name, "context": {"cluster": name, "user": name}})
    file = tmp_path_factory.mktemp("kube") / "config"
    file.write_text(yaml.safe_dump({"apiVersion": "v1", "kind": "Config", **merged}))
    return file


def workspace(cluster, both, name, program=PROGRAM, **pulumi_keys):
    stack = Workspace(cluster.folder, name, program)
    stack.env["KUBECONFIG"] = str(both)
    stack.configure(paused(cluster, name))
    for key, value in pulumi_keys.items():
        stack.require("config", "set", f"kubernetes:{key}", value)
    return stack


def paused(cluster, namespace):
    weights = {"mirror": cluster.hub_url}
    return {**DEV, "namespace": namespace, "paused": True, "weights": weights}


def services(cluster, namespace):
    """The stacks that have Services there, by name."""
    return sorted(
        {labels_of(item)[labels.NAME] for item in cluster.client.each(SERVICE, namespace)}
    )


def refusal(stack):
    done = stack.pulumi(*UP)
    assert done.returncode and "Traceback" not in done.stdout, done.stdout
    return done.stdout


@pytest.mark.parametrize("key", ["context", "kubeconfig"])
def test_the_providers_config_is_honoured_and_then_held_to(cluster, prod, both, key):
    value = "prod" if key == "context" else str(prod.folder.kubeconfig)
    stack = workspace(cluster, both, key, **{key: value})
    stack.require(*UP)
    assert (services(cluster, key), services(prod, key)) == ([], [key])

    stack.require("config", "rm", f"kubernetes:{key}")
    assert "[check: same-cluster]" in refusal(stack)
    assert services(cluster, key) == []


def test_two_names_that_disagree_are_refused(cluster, both):
    stack = workspace(cluster, both, "disagree", context="prod")
    stack.require("config", "set", "--path", "cluster.context", "staging")
    assert "differs from `kubernetes:context`" in refusal(stack)


def test_a_provider_in_the_options_is_honoured_and_then_held_to(cluster, prod, both):
    def program(context, own="None"):
        line = SERVING.format(settings=paused(cluster, "options"), cluster=own)
        return workspace(cluster, both, "options", WITH_PROVIDER.format(context=context, line=line))

    assert "Cluster: context prod" in program("prod").require("preview")
    program("prod").require(*UP)
    program("prod").require("preview", "--expect-no-changes")
    assert (services(cluster, "options"), services(prod, "options")) == ([], ["options"])
    # This program passes no `previous`.
    assert "[check: same-cluster]" in refusal(program("staging"))
    assert "opts.providers: names" in refusal(program("staging", "Cluster(context='prod')"))


def test_a_provider_that_is_unknown_in_the_preview_is_checked_in_the_update(cluster, prod, both):
    program = WITH_PROVIDER.format(
        context="", line=SERVING.format(settings=paused(cluster, "late"), cluster="None")
    )
    first = "pulumi.ProviderResource('pulumi', 'first', {'later': None})"
    late = f"{first}.later.apply(lambda _: '{prod.folder.kubeconfig}')"
    stack = workspace(cluster, both, "late", program.replace('context=""', f"kubeconfig={late}"))
    assert "Cluster: not read" in stack.require("preview")
    stack.require(*UP)
    assert (services(cluster, "late"), services(prod, "late")) == ([], ["late"])


def test_a_provider_on_one_component_is_honoured(cluster, prod, both):
    args = "ModelCacheArgs(namespace='one', name='c', size='1Gi')"
    line = f"ModelCache('c', {args}, Cluster(), opts=opts)"
    workspace(cluster, both, "one", WITH_PROVIDER.format(context="prod", line=line)).require(*UP)
    assert [bool(each.client.get(CLAIM, "c", "one")) for each in (cluster, prod)] == [False, True]


def test_a_second_teams_stack_of_the_same_name_is_refused(cluster, tmp_path):
    first, second = Workspace(cluster.folder, "prod"), Workspace(ClusterFolder(tmp_path), "prod")
    second.env["KUBECONFIG"] = first.env["KUBECONFIG"]
    for stack in (first, second):
        stack.configure(paused(cluster, "teams"))
    first.require(*UP)
    assert "in another Pulumi state" in second.pulumi("preview").stdout
    assert "in another Pulumi state" in refusal(second)
    first.require("preview", "--expect-no-changes")

    second.configure(paused(cluster, "teams") | {"name": "theirs"})
    second.require(*UP)
    assert services(cluster, "teams") == ["prod", "theirs"]
    for stack in (second, first):
        stack.require("destroy", "--yes", "--skip-preview")


def test_a_second_teams_stack_is_refused_on_coreweave(tmp_path):
    (tmp_path / "s3").mkdir()
    with seaweedfs(tmp_path / "s3") as port, local_coreweave(port, MIB) as coreweave:
        first, second = (Workspace(ClusterFolder(tmp_path / team), "prod") for team in "ab")
        for stack in (first, second):
            stack.env |= coreweave.api.env
            stack.configure(coreweave.config)
        first.require(*UP)
        assert "[check: name-taken]" in refusal(second)
        first.require("preview", "--expect-no-changes")
