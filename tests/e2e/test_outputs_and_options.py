"""Programs of a user's own under the real CLI: Outputs as inputs, and Pulumi's options."""

import json
import textwrap

import pytest

from kimi_serving.kube import _labels as labels
from kimi_serving.kube._client import CLAIM, NAMESPACE, POD, SERVICE
from kimi_serving.kube._objects import is_finished, labels_of
from kimi_serving.rehearsal._workspace import Workspace
from tests.support import DEV

pytestmark = pytest.mark.long

UP = ("up", "--yes", "--skip-preview")
DESTROY = ("destroy", "--yes", "--skip-preview")
HEAD = """
import pulumi
import pulumi_kubernetes as kubernetes
from kimi_serving.stacks import KimiServing

def later(name, value):
    "Unknown in the preview of the update that creates the resource."
    return kubernetes.core.v1.ConfigMap(name).id.apply(lambda _: value)

settings = {settings!r}
"""


@pytest.fixture
def program(cluster, request):
    """`program(text)` makes that the stack's program. `settings` in it serve the small model."""
    name = request.node.name.split("_")[1]
    settings = {**DEV, "namespace": name, "weights": {"mirror": cluster.hub_url}}

    def write(text):
        whole = HEAD.format(settings=settings) + textwrap.dedent(text)
        return Workspace(cluster.folder, name, whole, "own-program")

    return write


def workers(cluster, namespace):
    pods = cluster.client.each(POD, namespace, {"kimi-serving/serves": "true"})
    return [pod["metadata"]["uid"] for pod in pods if not is_finished(pod)]


def state_of(stack):
    resources = json.loads(stack.require("stack", "export"))["deployment"]["resources"]
    return {item["urn"].rpartition("::")[2]: item for item in resources}


def test_unknown_values_are_unknown_in_the_preview_and_checked_in_the_update(cluster, program):
    text = """
        own = {{
            "paused": True,
            "namespace": later("namespace", "unknown"),
            "cache": {{"storageClass": {storage_class}}},
        }}
        pulumi.export("url", KimiServing("chat", settings | own).endpoint)
    """
    stack = program(text.format(storage_class="later('class', 'absent')"))
    shown = stack.require("preview", "--diff")
    assert "Unknown until the update: namespace, cache.storageClass" in shown
    assert "Checks that did not run:" in shown and "capacity" in shown
    assert "feedface" not in shown and "url: output<string>" in shown.replace(
        "[unknown]", "output<string>"
    )

    refused = stack.pulumi(*UP)
    assert refused.returncode and "[check: storage]" in refused.stdout
    assert cluster.client.get(NAMESPACE, "unknown") is None

    # Only this value is unknown now, so the cluster is read, and only its check is put off.
    stack = program(text.format(storage_class="later('other', 'standard')"))
    shown = stack.require("preview", "--diff")
    put_off = next(line for line in shown.splitlines() if "Checks that did not run:" in line)
    assert "Cluster: context" in shown and "feedface" not in shown
    assert "storage" in put_off and "capacity" not in put_off

    stack.require(*UP)
    assert stack.outputs()["url"] == "http://unknown-chat.unknown.svc:8000/v1"
    (claim,) = cluster.client.each(CLAIM, "unknown")
    assert claim["spec"]["storageClassName"] == "standard"
    needs = state_of(stack)["chat-cache-claim"]["dependencies"]
    assert any(urn.endswith("::other") for urn in needs)
    stack.require("preview", "--expect-no-changes")
    stack.require(*DESTROY)


def test_dependencies_come_before_the_checks(cluster, program):
    stack = program("""
        ns = kubernetes.core.v1.Namespace("ns", metadata={"name": "dependencies"})
        pull = kubernetes.core.v1.Secret("pull", metadata={"name": "pull", "namespace": ns.id})
        own = {"images": {"pullSecrets": ["pull"]}}
        KimiServing("chat", settings | own, opts=pulumi.ResourceOptions(depends_on=[pull]))
    """)
    assert "The update checks this again" in stack.require("preview")
    assert "checks this again" not in stack.require(*UP)
    assert workers(cluster, "dependencies")
    assert any(urn.endswith("::pull") for urn in state_of(stack)["chat"]["dependencies"])
    # The embedded cluster keeps claims, and with them their namespace.
    stack.require(*DESTROY, "--target", state_of(stack)["chat"]["urn"], "--target-dependents")


def test_protect_allows_updates_and_refuses_a_destroy(cluster, program):
    text = """
        def label(args):
            if args.type_ == "kubernetes:core/v1:Service":
                args.props["metadata"]["labels"]["team"] = "search"
                return pulumi.ResourceTransformResult(args.props, args.opts)

        own = {own}
        opts = pulumi.ResourceOptions(protect=True, transforms=[label])
        KimiServing("chat", settings | own, opts=opts)
    """
    program(text.format(own={})).require(*UP)
    before = workers(cluster, "protect")
    stack = program(text.format(own={"workers": {"env": {"A": "2"}}}))
    stack.require(*UP)
    after = workers(cluster, "protect")
    assert after and not set(after) & set(before)
    assert labels_of(cluster.client.get(SERVICE, "protect-chat", "protect"))["team"] == "search"

    refused = stack.pulumi(*DESTROY)
    assert refused.returncode and "protect" in refused.stdout
    refused = program(text.format(own={"paused": True})).pulumi(*UP)
    assert refused.returncode and "has `protect`" in refused.stdout
    assert workers(cluster, "protect") == after

    stack.require("state", "unprotect", "--all", "--yes")
    stack.require(*DESTROY)


def test_aliases_rename_it_and_move_it_without_a_restart(cluster, program):
    program('KimiServing("old", settings)').require(*UP)
    before = workers(cluster, "aliases")

    stack = program("""
        parent = pulumi.ComponentResource("acme:index:Team", "team")
        was = pulumi.Alias(name="old", parent=pulumi.ROOT_STACK_RESOURCE)
        KimiServing("new", settings, opts=pulumi.ResourceOptions(parent=parent, aliases=[was]))
    """)
    shown = stack.require(*UP)
    assert "deleted" not in shown and "replaced" not in shown, shown

    stack = program("""
        parent = pulumi.ComponentResource("acme:index:Team", "team")
        KimiServing("new", settings, opts=pulumi.ResourceOptions(parent=parent))
    """)
    stack.require("preview", "--expect-no-changes")
    assert workers(cluster, "aliases") == before
    owners = {labels_of(item)[labels.NAME] for item in cluster.client.each(SERVICE, "aliases")}
    assert owners == {"aliases-old"}
    stack.require(*DESTROY)


def test_sources_are_deleted_last_and_replacing_one_replaces_nothing_else(cluster, program):
    text = """
        opts = pulumi.ResourceOptions(delete_before_replace=True)
        source = kubernetes.core.v1.ConfigMap("source", metadata={{"name": {name!r}}}, opts=opts)
        registry = source.id.apply(lambda _: "mirror.example.com")
        KimiServing("chat", settings | {{"paused": True, "images": {{"registry": registry}}}})
    """
    stack = program(text.format(name="first"))
    stack.require(*UP)
    state = state_of(stack)
    users = [item for item in state.values() if "mirror.example.com" in json.dumps(item)]
    assert users and all(state["source"]["urn"] in item["dependencies"] for item in users)

    def uids():
        found = {n: item.get("outputs", {}).get("metadata") for n, item in state_of(stack).items()}
        return {name: metadata["uid"] for name, metadata in found.items() if metadata}

    before = uids()
    program(text.format(name="second")).require(*UP)
    assert [name for name, uid in uids().items() if before.get(name) != uid] == ["source"]
    stack.require(*DESTROY)
