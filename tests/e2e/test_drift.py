"""Each object of a guarded stack is deleted, and edited, by hand."""

import copy

import pytest

from kimi_serving.kube import _labels as labels
from kimi_serving.kube._client import DEPLOYMENT, POD, SERVICE, Kind
from kimi_serving.kube._objects import is_ready, name_of
from kimi_serving.operations._check import check_file
from kimi_serving.operations._status import read_status
from kimi_serving.rehearsal._faults import Injected, inject
from kimi_serving.rehearsal._rehearse import Rehearsal, remove_gpu_nodes, remove_left_operators
from kimi_serving.stacks._config.secrets import Secret
from kimi_serving.stacks._plan.kubernetes.applied import lasting_objects
from tests.support import INFERA, cli, deployed_plan, eventually

pytestmark = pytest.mark.long

CONFIG = {
    **INFERA,
    "namespace": "drift",
    "apiKeys": Secret(),
    "expose": {"type": "gateway", "host": "kimi.example.com", "className": "edge", "tls": False},
    "networkPolicy": True,
    "monitoring": {"namespace": "watch"},
}
REFRESH = ("up", "--yes", "--skip-preview", "--refresh")
ELSEWHERE = {"matchLabels": {"kimi-serving/name": "other"}}
EDITS = {
    "Service": {"spec": {"selector": {"kimi-serving/name": "other"}}},
    "NetworkPolicy": {"spec": {"podSelector": ELSEWHERE}},
    "PodMonitor": {"spec": {"selector": ELSEWHERE}},
    "PodDisruptionBudget": {"spec": {"selector": ELSEWHERE}},
    "Deployment": {"spec": {"replicas": 3}},
    "Secret": {"stringData": {"keys": "someone-elses-key"}},
    "ConfigMap": {"metadata": {"labels": {labels.NAME: "other"}}},
    "Gateway": {"spec": {"gatewayClassName": "other"}},
    "HTTPRoute": {"spec": {"hostnames": ["other.example.com"]}},
    "InferaDeployment": {"spec": {"discoveryBackend": "etcd"}},
}


@pytest.fixture(scope="module")
def stack(cluster):
    deployed = Rehearsal(cluster, "drift")
    deployed.stage(CONFIG)
    deployed.said = deployed.up()
    yield deployed
    deployed.destroy()
    remove_left_operators(cluster)
    remove_gpu_nodes(cluster)


@pytest.fixture(autouse=True)
def _its_cluster(cluster, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(cluster.folder.kubeconfig))


def status(stack):
    return read_status(stack.plan, stack.cluster.client)


def edit(stack, item, changes, manager="kubectl-edit"):
    path = Kind.of(item).path("drift", name_of(item))
    kind = "application/merge-patch+json"
    stack.cluster.client.request("PATCH", path, changes, {"fieldManager": manager}, kind)


def worker_pods(stack):
    pods = stack.cluster.client.each(POD, "drift", {labels.ROLE: "worker"})
    return {pod["metadata"]["uid"] for pod in pods if is_ready(pod)}


def assert_named(stack, items, words):
    lines = status(stack).fields["drift"]
    summary = "\n".join(check_file(stack.stack_file).review.summary)
    for item in items:
        own = [line for line in lines if line.startswith(f"{item['kind']} {name_of(item)}")]
        assert own and words in own[0] and own[0] in summary, (name_of(item), item["kind"], lines)


def assert_mended(stack):
    said = stack.require(*REFRESH)
    assert (status(stack).fields["drift"], status(stack).is_well) == ([], True)
    return said


def test_a_fresh_stack_has_no_drift_and_says_that_no_controller_answered(stack):
    assert status(stack).fields["drift"] == [] and status(stack).fields["serving"]
    assert "No controller has accepted the HTTPRoute" in stack.said
    assert "Smoke test passed: text, streaming" in stack.said
    assert {item["kind"] for item in lasting_objects(stack.plan)} == EDITS.keys()


@pytest.mark.parametrize(
    ("dropped", "said"),
    [
        (["networkPolicy"], "the namespaces that may connect become all"),
        (["expose"], "http://kimi.example.com/v1 stops answering"),
        (["expose", "apiKeys"], "no key is checked any more"),
    ],
    ids=["networkPolicy", "expose", "apiKeys"],
)
def test_the_cost_says_what_the_deployed_stacks_clients_would_see(stack, dropped, said):
    stack.stage({key: value for key, value in CONFIG.items() if key not in dropped})
    try:
        summary = "\n".join(check_file(stack.stack_file).review.summary)
    finally:
        stack.stage(CONFIG)
    assert said in summary, summary


@pytest.mark.parametrize(
    ("kind", "name"),
    [(SERVICE, "drift"), (SERVICE, "drift-proxy"), (DEPLOYMENT, "drift-proxy")],
    ids=["service", "proxy-service", "proxy"],
)
def test_a_plain_up_fails_without_a_service_or_the_proxy(stack, kind, name):
    stack.cluster.client.delete(kind, name, "drift")
    shown = cli("status", stack.stack_file)
    assert shown.returncode == 1 and f"{kind.kind} {name} is missing" in shown.stdout
    failed = stack.pulumi("up", "--yes", "--skip-preview")
    assert failed.returncode and f"The {kind.kind} {name} is " in failed.stdout, failed.stdout
    assert "pulumi up --refresh" in failed.stdout
    before = worker_pods(stack)
    assert "Restarts: none" in assert_mended(stack)
    assert worker_pods(stack) == before


def test_each_object_deleted(stack):
    client, items = stack.cluster.client, lasting_objects(deployed_plan(stack))
    for index, item in enumerate(items, 1):
        client.delete(Kind.of(item), name_of(item), "drift")
        assert_named(stack, items[:index], "is missing")
    assert not status(stack).is_well
    eventually(lambda: not worker_pods(stack))
    assert "Starts: frontend 0 -> 1 replica, worker 0 -> 1 replica" in assert_mended(stack)


@pytest.mark.parametrize("manager", ["kubectl-edit", "argocd-controller"])
def test_each_object_edited(stack, manager):
    items, before = lasting_objects(deployed_plan(stack)), worker_pods(stack)
    for item in items:
        edit(stack, item, EDITS[item["kind"]], manager)
        assert_named(stack, [item], f", by {manager}")
    assert not status(stack).is_well
    assert "someone-elses-key" not in str(status(stack).as_json())
    said = assert_mended(stack)
    assert "Restarts: none" in said, said
    assert worker_pods(stack) == before


def test_an_edited_flag_is_listed_and_its_undoing_is_in_the_cost(stack):
    engine, before = copy.deepcopy(deployed_plan(stack).workload.engine), worker_pods(stack)
    command = engine["spec"]["services"]["worker"]["extraPodSpec"]["containers"][0]["command"]
    command[command.index("--max-num-seqs") + 1] = "7"
    edit(stack, engine, {"spec": engine["spec"]})
    edited = eventually(lambda: worker_pods(stack) - before)

    fields = status(stack).fields
    assert not fields["matchesFile"]
    line = "worker --max-num-seqs 128 -> 7, by kubectl-edit"
    assert fields["drift"] == [f"InferaDeployment {name_of(engine)}: {line}"]
    said = assert_mended(stack)
    assert "worker: with --refresh" in said and "Outage: yes, until the pods" in said, said
    assert worker_pods(stack) and not worker_pods(stack) & edited


def test_whoever_scaled_the_workers_is_named_and_a_plain_up_starts_them(stack):
    changes = {"spec": {"services": {"worker": {"replicas": 0}}}}
    edit(stack, deployed_plan(stack).workload.engine, changes, "night-scaler")
    eventually(lambda: not worker_pods(stack))
    assert not status(stack).is_well

    assert "worker replicas 1 -> 0, by night-scaler" in stack.up()

    assert (status(stack).fields["drift"], status(stack).is_well) == ([], True)


def test_an_up_with_nothing_to_change_fails_if_the_endpoint_is_dead(stack, cluster):
    stack.stage(CONFIG | {"smoke": {"settleTimeout": "2s"}})
    stack.up()
    inject(cluster.folder, Injected("unregistered"))
    try:
        failed = stack.pulumi("up", "--yes", "--skip-preview")
    finally:
        inject(cluster.folder)
    assert failed.returncode and "the model list at" in failed.stdout


def test_a_proxy_that_is_ready_and_passes_nothing_fails_the_update(stack):
    stack.stage(CONFIG | {"smoke": {"settleTimeout": "2s"}})
    service = stack.cluster.client.get(SERVICE, "drift-proxy", "drift")
    edit(stack, service, EDITS["Service"])
    try:
        failed = stack.pulumi("up", "--yes", "--skip-preview")
    finally:
        edit(stack, service, {"spec": {"selector": service["spec"]["selector"]}})
    assert failed.returncode and "its proxy does not" in failed.stdout, failed.stdout


def test_a_route_that_its_controller_rejects_fails_the_update(stack):
    (route,) = [item for item in lasting_objects(stack.plan) if item["kind"] == "HTTPRoute"]
    client, kind = stack.cluster.client, Kind.of(route)

    def answer(accepted):
        seen = client.get(kind, name_of(route), "drift")["metadata"]["generation"]
        conditions = [
            {
                "type": name,
                "status": value,
                "reason": "UnsupportedValue",
                "observedGeneration": seen,
            }
            for name, value in (("Accepted", accepted), ("ResolvedRefs", "True"))
        ]
        changes = {"status": {"parents": [{"conditions": conditions}]}}
        client.patch(kind, name_of(route), "drift", changes, "/status")

    answer("False")
    failed = stack.pulumi("up", "--yes", "--skip-preview")
    assert failed.returncode and "Accepted is False (UnsupportedValue)" in failed.stdout
    assert not status(stack).is_well
    answer("True")
    assert "accepted the HTTPRoute" not in stack.up()
