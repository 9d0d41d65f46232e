"""A release deploys a stack, and the working tree takes it over without disturbing it."""

import itertools
import json
import re

import pytest

from kimi_serving.kube import _labels as labels
from kimi_serving.kube._client import CLAIM, DEPLOYMENT, POD, SECRET
from kimi_serving.kube._objects import container_statuses, labels_of, name_of
from kimi_serving.rehearsal._folder import ClusterFolder
from kimi_serving.rehearsal._workspace import Workspace
from kimi_serving.stacks._config.secrets import Secret
from tests.cache_stacks import stored_files
from tests.mocks.coreweave import MIB, local_coreweave
from tests.mocks.coreweave_storage import seaweedfs
from tests.support import DEV, GB300_PD, INFERA, INFERA_PD, K26, NIM_H20
from tests.upgrade.released_stacks import as_released, deployed_by, running
from tests.upgrade.releases import RELEASES, keeping_pods

pytestmark = pytest.mark.e2e
each_release = pytest.mark.parametrize("release", RELEASES)

UP = ("up", "--yes", "--skip-preview")
# Our own Jobs are named by their scripts, so they and their ConfigMaps come and go.
DISPOSABLE = ("kubernetes:batch/v1:Job", "kubernetes:core/v1:ConfigMap")
KEYS = {"apiKeys": Secret("k" * 32)}
STACKS = {
    # SGLang on Dynamo has model_card.py in its pods, and NIM on several nodes await_name.py.
    "dynamo": {**GB300_PD, "engine": "sglang", **KEYS},
    "infera": {**INFERA_PD, "variant": "kvd"},
    "nim": NIM_H20,
    "kubernetes": {**DEV, **KEYS},
}
IN_CI = (RELEASES[-1], "dynamo")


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
    weights = stored_files(cluster, namespace)
    assert pods and claims and weights
    return {"pods": pods, "claims": claims, "weights": weights}


@pytest.mark.parametrize(
    ("release", "platform"),
    [
        pytest.param(*case, marks=pytest.mark.library if case == IN_CI else pytest.mark.long)
        for case in itertools.product(RELEASES, STACKS)
    ],
)
def test_with_the_changelogs_keys_no_worker_restarts(cluster, rehearse, release, platform):
    namespace = f"kept-{release}-{platform}"
    config = {**STACKS[platform], "namespace": namespace}
    stack = deployed_by(release, rehearse, config)
    outputs, before = stack.outputs(), what_must_stay(cluster, namespace)

    rehearse("upgrade", keeping_pods(config))
    assert disturbances(stack) == []
    assert "Restarts: none" in stack.up()

    assert what_must_stay(cluster, namespace) == before
    assert_is_taken_over(stack, outputs)


@pytest.mark.long
@each_release
@pytest.mark.parametrize("platform", ["kubernetes", "dynamo"])
def test_without_them_each_restarts_once_as_the_preview_says(cluster, rehearse, release, platform):
    namespace = f"closed-{release}-{platform}"
    config = {**STACKS[platform], "namespace": namespace}
    stack = deployed_by(release, rehearse, config)
    outputs, before = stack.outputs(), what_must_stay(cluster, namespace)

    # The update waits for all of it, since the old pods cannot tell when they are idle.
    rehearse("upgrade", config | {"rollout": {"drain": "4s"}})
    said = re.search(r"Restarts:\n((?:.*\n)+?)\s*Outage", stack.require("preview"))[1]
    assert "weights.checkAtStart adds a check" in said
    stack.up()

    after = what_must_stay(cluster, namespace)
    assert (after["claims"], after["weights"]) == (before["claims"], before["weights"])
    pods = [pod for pod in cluster.client.each(POD, namespace) if name_of(pod) in after["pods"]]
    old = {uid for uid, _ in before["pods"].values()}
    new = {labels_of(pod)[labels.ROLE] for pod in pods if pod["metadata"]["uid"] not in old}
    roles = {group.role for group in stack.plan.workload.groups}
    assert roles - {"frontend"} <= new == {role for role in roles if role in said}, said
    assert not any(any(restarts) for _, restarts in after["pods"].values())
    assert_is_taken_over(stack, outputs)


def assert_is_taken_over(stack, outputs):
    after = stack.outputs()
    assert {key: after.get(key) for key in outputs} == outputs
    question = [{"role": "user", "content": "What is the capital of France?"}]
    request = {"model": outputs["servedModel"], "messages": question, "temperature": 0}
    assert "Paris" in stack.ask({**request, "max_tokens": 10})
    stack.require("preview", "--expect-no-changes")


@pytest.mark.long
def test_the_preview_states_an_operators_upgrade_and_how_to_put_it_off(rehearse):
    config = {**NIM_H20, "namespace": "upgraded-operator"}
    held = config | {"operators": {"lws": {"version": "0.8.0"}}}
    deployed_by("316fd1d", rehearse, held)
    assert "Restarts: none" in rehearse("upgrade", keeping_pods(held)).require("preview")

    said = rehearse("upgrade", keeping_pods(config)).require("preview")

    assert "worker: perhaps all at once, since the operator lws goes from 0.8.0 to 0.10.0" in said
    assert 'set `operators.lws.version: "0.8.0"`' in said


@pytest.mark.long
def test_a_stack_that_had_the_check_at_a_start_restarts_nothing(cluster, rehearse):
    config = {**INFERA, "namespace": "checked", "weights": {"checkAtStart": True}}
    stack = deployed_by("316fd1d", rehearse, config)
    outputs, before = stack.outputs(), what_must_stay(cluster, "checked")

    assert "Restarts: none" in rehearse("upgrade", keeping_pods(config)).up()

    assert what_must_stay(cluster, "checked") == before
    assert_is_taken_over(stack, outputs)


@pytest.mark.long
@each_release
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
@each_release
def test_after_one_update_a_destroy_leaves_the_operator(cluster, rehearse, release):
    stack = rehearse("operator", {**K26, "paused": True, "namespace": f"operator-{release}"})
    as_released(release, stack)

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
