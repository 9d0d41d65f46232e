"""With keys and nothing else set, only the proxy reaches the model."""

import json

import httpx
import pytest

from kimi_serving.kube import _labels as labels
from kimi_serving.kube._client import JOB, NODE, POD, SECRET, Kind
from kimi_serving.kube._objects import is_deleting, name_of
from kimi_serving.operations._check import check_file
from kimi_serving.operations._status import read_status
from kimi_serving.rehearsal._endpoint import API_KEY
from kimi_serving.rehearsal._faults import Injected, inject
from kimi_serving.stacks._config.secrets import Secret
from tests.streaming_clients import StreamingClients
from tests.support import DEV, INFERA, K26, QUESTION, eventually

UP = ("up", "--yes", "--skip-preview")
PLAIN = {**K26, "platform": "kubernetes", "apiKeys": Secret()}
POLICY = Kind("networking.k8s.io/v1", "NetworkPolicy")
NEW_KEY = "sk-new-0123456789abcdef"


def call(url, key=None, body=None):
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    method = "POST" if body else "GET"
    return httpx.request(method, url, json=body, headers=headers, trust_env=False, timeout=120)


def workers(stack):
    pods = stack.cluster.client.each(POD, stack.plan.namespace, {labels.ROLE: "worker"})
    return {pod["metadata"]["uid"]: pod for pod in pods if not is_deleting(pod)}


def test_a_real_engine_refuses_all_but_the_proxy_and_its_key_can_be_replaced(cluster, rehearse):
    stack = rehearse("closed", {**DEV, "namespace": "closed", "apiKeys": Secret()})
    said = stack.up()
    engine = cluster.local_url(stack.outputs()["internalEndpoint"]).removesuffix("/v1")
    for key in (None, API_KEY):
        for path in ("/v1/models", "/api/tags"):
            assert call(engine + path, key).status_code == 401
    assert [name_of(item) for item in cluster.client.each(POLICY, "closed")] == ["closed"]
    assert "service/closed-proxy " in read_status(stack.plan, cluster.client).fields["portForward"]
    question = {**QUESTION, "model": "smollm2"}
    assert "Paris" in stack.ask(question)
    image = {"type": "image_url", "image_url": {"url": "http://inside.invalid/a.png"}}
    asking = {"model": "smollm2", "messages": [{"role": "user", "content": [image]}]}
    refused = call(f"{stack.base_url}/chat/completions", API_KEY, asking)
    assert refused.json()["error"]["code"] == "media_url_not_allowed"

    first, pods = cluster.client.get(SECRET, "closed-engine-key", "closed")["data"], workers(stack)
    public = said + stack.require("stack", "export") + json.dumps(pods)
    assert not any(value in public for value in first.values())
    stack.require("preview", "--refresh", "--expect-no-changes")

    cluster.client.delete(SECRET, "closed-engine-key", "closed")
    stack.require(*UP, "--refresh")
    assert cluster.client.get(SECRET, "closed-engine-key", "closed")["data"] != first
    assert "Paris" in stack.ask(question)
    assert workers(stack).keys() == pods.keys()


@pytest.mark.long
def test_a_cluster_that_ignores_policies_is_refused_before_the_download(cluster, rehearse):
    """The simulated nodes enforce none, which a rehearsal otherwise excuses."""
    config = {**INFERA, "namespace": "ignored", "apiKeys": Secret()}
    stack = rehearse("ignored", config)
    stack.pulumi("config", "rm", "checks")
    failed = stack.pulumi(*UP)
    assert failed.returncode and "does not enforce it" in failed.stdout, failed.stdout
    assert "Traceback" not in failed.stdout
    eventually(lambda: not list(cluster.client.each(JOB, "ignored")))
    assert [name_of(item) for item in cluster.client.each(POLICY, "ignored")] == ["ignored"]
    assert not workers(stack)

    said = rehearse("ignored", {**config, "networkPolicy": False}).up()
    assert "any pod can call the engine's port 8000" in said


@pytest.mark.long
@pytest.mark.parametrize("strategy", ["rolling", "blueGreen"])
def test_closing_an_engine_that_serves_loses_no_request(cluster, rehearse, strategy):
    inject(cluster.folder, Injected("paced", seconds=1.2))
    config = {
        **PLAIN,
        "namespace": f"closing-{strategy.lower()}",
        "workers": {"replicas": 2},
        "rollout": {"strategy": strategy, "drain": "4s"},
    }
    stack = rehearse("closing", {**config, "networkPolicy": False})
    stack.up()
    engine = cluster.local_url(stack.plan.endpoint.internal_url)
    for change, status in (({}, 401), ({"networkPolicy": False}, 200)):
        with StreamingClients(stack, 16) as clients:
            rehearse("closing", config | change).up()
        assert not clients.lost
        assert call(f"{engine}/models").status_code == status


@pytest.mark.long
def test_a_pull_requests_summary_names_a_removed_key(cluster, rehearse, monkeypatch):
    """`check` cannot decrypt the stack file."""
    monkeypatch.setenv("KUBECONFIG", str(cluster.folder.kubeconfig))
    inject(cluster.folder, Injected("paced"))
    stack = rehearse("named", {**PLAIN, "namespace": "named"})
    stack.require("config", "rm", "apiKeys")
    for name, key in (("search", API_KEY), ("support", NEW_KEY)):
        stack.require("config", "set", "--secret", "--path", f"apiKeys.{name}", stdin=key)
    stack.up()
    assert "removed key" not in check_file(stack.stack_file).markdown()

    stack.require("config", "rm", "--path", "apiKeys.support")

    assert "the removed key support get 401" in check_file(stack.stack_file).markdown()


@pytest.mark.long
def test_a_key_is_revoked_while_a_gpu_node_is_down(cluster, rehearse):
    inject(cluster.folder, Injected("paced"))
    stack = rehearse("revoked", {**PLAIN, "namespace": "revoked", "loadTimeout": "40s"})
    stack.up()
    (pod,) = workers(stack).values()
    for node in cluster.client.each(NODE):
        if "nvidia.com/gpu" in node["status"]["capacity"]:
            cluster.client.patch(NODE, name_of(node), None, {"spec": {"unschedulable": True}})
    cluster.client.delete(POD, name_of(pod), "revoked")
    eventually(lambda: workers(stack))

    stack.require("config", "set", "--secret", "apiKeys", stdin=NEW_KEY)
    said = stack.pulumi(*UP).stdout
    assert "Checks: passed" in said and "[unschedulable]" in said, said
    models = f"{stack.base_url}/models"
    eventually(lambda: call(models, API_KEY).status_code == 401, 30)
    eventually(lambda: call(models, NEW_KEY).status_code == 503, 30)
