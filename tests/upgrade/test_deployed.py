"""A release deploys a stack, and the working tree takes it over without disturbing it."""

import contextlib
import json
from pathlib import Path

import pytest
import yaml

from kimi_serving.kube import _labels as labels
from kimi_serving.kube._client import CLAIM, DEPLOYMENT, POD, SECRET
from kimi_serving.kube._objects import container_statuses, labels_of, name_of
from kimi_serving.rehearsal._folder import ClusterFolder
from kimi_serving.rehearsal._node.programs.trusted import trust
from kimi_serving.rehearsal._toolchain.provider import link_plugin, plugin_for_sdk, sdk_version
from kimi_serving.rehearsal._workspace import Workspace
from kimi_serving.stacks._config.secrets import Secret
from tests.mocks.coreweave import MIB, local_coreweave
from tests.mocks.coreweave_storage import seaweedfs
from tests.support import DEV, GB300_PD, INFERA, INFERA_PD, K26, NIM_H20
from tests.upgrade.releases import RELEASES, installed, keeping_pods, pinned_sdk, render

pytestmark = [pytest.mark.e2e, pytest.mark.parametrize("release", RELEASES)]

UP = ("up", "--yes", "--skip-preview")
# Our own Jobs are named by their scripts, so they and their ConfigMaps come and go.
DISPOSABLE = ("kubernetes:batch/v1:Job", "kubernetes:core/v1:ConfigMap")
STACKS = [
    # SGLang on Dynamo has model_card.py in its pods, and NIM on several nodes await_name.py.
    pytest.param(
        {**GB300_PD, "engine": "sglang", "apiKeys": Secret("k" * 32)},
        id="dynamo",
        marks=pytest.mark.library,
    ),
    pytest.param({**INFERA_PD, "variant": "kvd"}, id="infera", marks=pytest.mark.long),
    pytest.param(NIM_H20, id="nim", marks=pytest.mark.long),
    pytest.param(DEV, id="kubernetes", marks=pytest.mark.long),
]


@contextlib.contextmanager
def running(release, stack):
    """Meanwhile Pulumi runs the release, as it did before its user upgraded the package."""
    # It keeps the provider of its own SDK, whichever one the working tree is given.
    sdk = pinned_sdk(release)
    if sdk != sdk_version():
        link_plugin(Path(stack.env["PULUMI_HOME"]), plugin_for_sdk(sdk), sdk)
    file = stack.path / "Pulumi.yaml"
    text = file.read_text()
    runtime = {"name": "python", "options": {"virtualenv": str(installed(release))}}
    file.write_text(yaml.safe_dump({**yaml.safe_load(text), "runtime": runtime}))
    try:
        yield
    finally:
        file.write_text(text)


def disturbances(stack):
    """What a preview would delete or replace. A renamed resource shows as a deletion."""
    printed = stack.require("preview", "--json")
    steps = json.JSONDecoder().raw_decode(printed[printed.index("{") :])[0]["steps"]
    return [
        f"{step['op']} {step['urn']}"
        for step in steps
        if step["op"] not in ("same", "create", "update", "read")
        and step["urn"].split("::")[2].rpartition("$")[2] not in DISPOSABLE
    ]


def what_must_stay(cluster, namespace):
    pods = {
        name_of(pod): (pod["metadata"]["uid"], [s["restartCount"] for s in container_statuses(pod)])
        for pod in cluster.client.each(POD, namespace)
        if labels.ENGINE in labels_of(pod)
    }
    claims = {name_of(c): c["metadata"]["uid"] for c in cluster.client.each(CLAIM, namespace)}
    files = cluster.folder.part("volumes").glob("*/kimi-serving/store/*/*/*.safetensors")
    weights = {file: (file.stat().st_ino, file.stat().st_mtime_ns) for file in files}
    assert pods and claims and weights
    return {"pods": pods, "claims": claims, "weights": weights}


@pytest.mark.parametrize("config", STACKS)
def test_on_kubernetes(cluster, rehearse, release, config, request):
    namespace = f"upgrade-{request.node.callspec.id}"
    stack = rehearse("upgrade", {**config, "namespace": namespace})
    released = yaml.safe_load_all(render(release, stack.stack_file))
    trust(cluster.folder, [text for item in released for text in item.get("data", {}).values()])
    with running(release, stack):
        stack.up()
    outputs, before = stack.outputs(), what_must_stay(cluster, namespace)
    rehearse("upgrade", keeping_pods({**config, "namespace": namespace}))

    assert disturbances(stack) == []
    stack.up()

    assert what_must_stay(cluster, namespace) == before
    after = stack.outputs()
    assert {key: after.get(key) for key in outputs} == outputs
    question = [{"role": "user", "content": "What is the capital of France?"}]
    request = {"model": outputs["servedModel"], "messages": question, "temperature": 0}
    assert "Paris" in stack.ask({**request, "max_tokens": 10})
    stack.require("preview", "--expect-no-changes")


@pytest.mark.long
@pytest.mark.parametrize("had_the_check", [False, True], ids=["unchecked", "checked"])
def test_the_check_at_a_start_restarts_only_pods_without_it(
    cluster, rehearse, release, had_the_check, request
):
    if had_the_check and release == "a5281b7":
        pytest.skip("that release has no such key")
    namespace = f"check-{request.node.callspec.id}"
    own = {"weights": {"checkAtStart": True}} if had_the_check else {}
    stack = rehearse("upgrade", {**INFERA, "namespace": namespace, **own})
    released = yaml.safe_load_all(render(release, stack.stack_file))
    trust(cluster.folder, [text for item in released for text in item.get("data", {}).values()])
    with running(release, stack):
        stack.up()
    before = what_must_stay(cluster, namespace)

    says = "Restarts: none" if had_the_check else "weights.checkAtStart adds a check"
    assert says in stack.require("preview")
    stack.up()

    after = what_must_stay(cluster, namespace)
    assert (after["claims"], after["weights"]) == (before["claims"], before["weights"])
    assert (after["pods"] == before["pods"]) == had_the_check
    assert not any(any(restarts) for _, restarts in after["pods"].values())
    assert "Restarts: none" in stack.require("preview", "--expect-no-changes")


@pytest.mark.long
@pytest.mark.parametrize("first", ["up", "destroy"])
def test_on_coreweave(release, first, tmp_path):
    """A destroy runs no program: it loads the providers from the path that the state names."""
    (tmp_path / "s3").mkdir()
    with seaweedfs(tmp_path / "s3") as port, local_coreweave(port, MIB) as coreweave:
        api = coreweave.api
        stack = Workspace(ClusterFolder(tmp_path), "prod")
        stack.env |= api.env
        stack.configure(coreweave.config)
        with running(release, stack):
            stack.require(*UP)
        outputs, sent = stack.outputs(), coreweave.hub.bytes_sent
        specs = json.dumps([api.only(kind).spec for kind in ("gateway", "deployment")])

        if first == "up":
            assert disturbances(stack) == []
            stack.require(*UP)
            after = stack.outputs()
            assert {key: after.get(key) for key in outputs} == outputs
            assert json.dumps([api.only(kind).spec for kind in ("gateway", "deployment")]) == specs
            assert coreweave.hub.bytes_sent == sent

        stack.require("destroy", "--yes", "--skip-preview")
        assert not api.live("deployment") and not api.live("gateway")
        assert coreweave.stored() == coreweave.objects


@pytest.mark.long
def test_after_one_update_a_destroy_leaves_the_operator(cluster, rehearse, release):
    stack = rehearse("operator", {**K26, "paused": True, "namespace": f"operator-{release}"})
    released = yaml.safe_load_all(render(release, stack.stack_file))
    trust(cluster.folder, [text for item in released for text in item.get("data", {}).values()])

    def installed_now():
        revisions = cluster.client.each(SECRET, "dynamo-system", {"owner": "helm"})
        found = [*revisions, *cluster.client.each(DEPLOYMENT, "dynamo-system")]
        return [item["metadata"]["uid"] for item in found]

    with running(release, stack):
        stack.up()
    before = installed_now()
    stack.up()
    stack.destroy()
    assert installed_now() == before != []
