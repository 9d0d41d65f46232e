"""One Kubernetes target of each shape under the real Pulumi CLI. The snapshots cover the rest."""

import pytest

from kimi_serving.kube import _labels as labels
from kimi_serving.kube._client import CONFIG_MAP, POD
from kimi_serving.kube._objects import gpus_of, is_finished, name_of
from kimi_serving.operations._status import read_status
from kimi_serving.rehearsal._faults import Injected, inject
from tests.pulled_images import PulledImages
from tests.support import GB300, KUBERNETES_TARGETS, config_for, plan_of, target_id

# One per platform runs in `make test`. Infera's is in test_lifecycle.py.
QUICK = (
    "kimi-k3.1-pro-gb300-dynamo-disaggregated-sglang",
    "kimi-k3.1-pro-h20-3e-nim-aggregated-vllm",
)


def _shape(target):
    """What decides which code deploys a target: its platform, kinds of object and roles."""
    plan = plan_of(config_for(target))
    kinds = frozenset(item["kind"] for item in plan.platform.objects(plan.engine))
    return target.platform, kinds, target.topology


def _one_of_each_shape():
    targets = [target for target in KUBERNETES_TARGETS if target.gpu != "cpu"]
    by_shape = {}
    for target in sorted(targets, key=lambda target: target_id(target) not in QUICK):
        by_shape.setdefault(_shape(target), target)
    return by_shape.values()


CASES = [
    pytest.param(target, id=name, marks=[] if name in QUICK else [pytest.mark.long])
    for target in _one_of_each_shape()
    if (name := target_id(target))
]


def _gpu_pods(cluster, name):
    pods = cluster.client.each(POD, "targets", {labels.NAME: name})
    return [pod for pod in pods if gpus_of(pod["spec"]) and not is_finished(pod)]


@pytest.mark.parametrize("target", CASES)
def test_up_empty_preview_and_destroy(cluster, rehearse, target):
    stack = rehearse("target", {**config_for(target), "namespace": "targets"})
    pulled = PulledImages(cluster, "targets")

    stack.up()
    assert read_status(stack.plan, cluster.client).fields["drift"] == []

    outputs = stack.outputs()
    held = sum(gpus_of(pod["spec"]) for pod in _gpu_pods(cluster, "target"))
    assert held == outputs["gpus"] > 0
    assert outputs["target"] == target.keys
    assert list(outputs["weights"]) == sorted(c.repo for c in stack.plan.recipe.checkpoints)
    question = [{"role": "user", "content": "What is the capital of France?"}]
    request = {"model": outputs["servedModel"], "messages": question, "temperature": 0}
    assert "Paris" in stack.ask({**request, "max_tokens": 10})
    stack.require("refresh", "--yes", "--skip-preview", "--expect-no-changes")
    stack.require("preview", "--expect-no-changes")

    stack.destroy()
    assert _gpu_pods(cluster, "target") == []
    pulled.assert_listed(stack.plan, roles={"download", "smoke", *stack.plan.recipe.worker_roles})


@pytest.mark.long
def test_a_rollback_after_a_failed_update_keeps_the_config_map_that_pods_mount(cluster, rehearse):
    config = {**GB300, "engine": "sglang", "namespace": "targets"}
    stack = rehearse("back", config)
    stack.up()
    good = name_of(stack.plan.workload.support["sglang-worker"])
    inject(cluster.folder, Injected("never-ready", {labels.ROLE: "worker"}))
    rehearse("back", {**config, "loadTimeout": "2s", "workers": {"args": {"page-size": 1}}})
    bad = name_of(stack.plan.workload.support["sglang-worker"])
    assert stack.pulumi("up", "--yes", "--skip-preview").returncode != 0

    inject(cluster.folder)
    rehearse("back", config).up()

    assert cluster.client.get(CONFIG_MAP, good, "targets")
    assert not cluster.client.get(CONFIG_MAP, bad, "targets")
