"""The endpoint under the real Pulumi CLI, API server and nginx."""

import base64
import hashlib
import http.client
import json
import ssl
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import openai
import pytest

from kimi_serving.components._endpoint.objects import endpoint_objects
from kimi_serving.components._smoke.objects import smoke_job
from kimi_serving.kube import _labels as labels
from kimi_serving.kube._client import (
    CONFIG_MAP,
    DEPLOYMENT,
    POD,
    SECRET,
    SERVICE,
    ClusterError,
    Kind,
)
from kimi_serving.kube._engines import selected_by
from kimi_serving.kube._objects import is_deleting, name_of
from kimi_serving.rehearsal._endpoint import API_KEY
from kimi_serving.rehearsal._faults import Injected, inject
from kimi_serving.rehearsal._workspace import Workspace
from kimi_serving.stacks._config.secrets import Secret
from tests.pulled_images import MIRRORED, PulledImages
from tests.support import DEV, INFERA, eventually, plan_of

HOST = "kimi.example.com"
QUESTION = [{"role": "user", "content": "What is the capital of France?"}]
NEW_KEY = "sk-rotated/0123456789+abcdef="


def _status(url, path, key=None, context=None):
    """Sends `path` exactly as it is spelt."""
    host = urlsplit(url).netloc
    connection = (
        http.client.HTTPSConnection(host, timeout=30, context=context)
        if context
        else http.client.HTTPConnection(host, timeout=30)
    )
    connection.request("GET", path, headers={"Authorization": f"Bearer {key}"} if key else {})
    with connection.getresponse() as response:
        return response.status


def _client(url, key):
    direct = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(base_url=url, api_key=key, max_retries=0, http_client=direct)


def _engine_pods(cluster, namespace):
    return {
        pod["metadata"]["uid"]: [s["restartCount"] for s in pod["status"]["containerStatuses"]]
        for pod in cluster.client.each(POD, namespace)
        if labels.ENGINE in pod["metadata"]["labels"]
    }


def test_a_key_streams_nothing_else_passes_and_rotation_restarts_no_worker(cluster, rehearse):
    expose = {"type": "gateway", "host": HOST, "className": "edge", "tlsSecret": "kimi-tls"}
    guard = {"apiKeys": Secret(), "expose": expose, "monitoring": {"namespace": "watch"}}
    stack = rehearse("guarded", {**INFERA, "namespace": "guarded", **guard, "images": MIRRORED})
    pulled = PulledImages(cluster, "guarded")
    said = stack.up()
    pulled.assert_listed(stack.plan, roles={"download", "frontend", "worker", "proxy", "smoke"})
    outputs = stack.outputs()
    assert (outputs["endpoint"], outputs["auth"]) == (f"https://{HOST}/v1", "bearer")
    url = cluster.local_url(stack.plan.endpoint.cluster_url)

    stream = _client(url, API_KEY).chat.completions.create(
        model=outputs["servedModel"], messages=QUESTION, temperature=0, stream=True
    )
    pieces = [chunk.choices[0].delta.content or "" for chunk in stream if chunk.choices]
    assert len(pieces) > 2
    assert "Paris" in "".join(pieces)
    with pytest.raises(openai.AuthenticationError):
        _client(url, "wrong").models.list()
    assert _status(url, "/v1/models") == 401

    engine = cluster.local_url(outputs["internalEndpoint"])
    for path in ("/metrics", "/v1/admin/scale", "/v1/workers"):
        assert _status(engine, path) == 200
        encoded = path.replace("e", "%65")
        for spelt in (path, f"/{path}", f"/v1/models/../..{path}", f"/v1/%2e%2e{path}", encoded):
            assert (_status(url, spelt, API_KEY), _status(url, spelt)) == (404, 401)

    workers = _engine_pods(cluster, "guarded")
    stack.require("config", "set", "--secret", "apiKeys", stdin=f"{NEW_KEY},sk-second-0123456789")
    said += stack.up()
    assert "requests with the removed key key-1 get 401" in said
    assert (_status(url, "/v1/models", NEW_KEY), _status(url, "/v1/models", API_KEY)) == (200, 401)
    assert len(workers) == 2
    assert _engine_pods(cluster, "guarded") == workers

    stored = [list(cluster.client.each(kind, "guarded")) for kind in (CONFIG_MAP, DEPLOYMENT, POD)]
    logs = [cluster.client.logs(p, c["name"]) for p in stored[2] for c in p["spec"]["containers"]]
    public = "".join([said, stack.require("stack", "export"), json.dumps(stored), *logs])
    assert "Keys in force: 2" in public
    for key in (API_KEY.encode(), NEW_KEY.encode()):
        forms = (key.decode(), base64.b64encode(key).decode()[:24], hashlib.sha256(key).hexdigest())
        assert not any(form in public for form in forms)


def test_a_worker_that_spans_nodes_answers_behind_its_guards(cluster, rehearse):
    target = {"model": "kimi-k3", "gpu": "h200", "platform": "kubernetes", "loadTimeout": "2m"}
    stack = rehearse("ranks", {**target, "namespace": "guarded-ranks", "apiKeys": Secret()})
    stack.up()

    assert list(_engine_pods(cluster, "guarded-ranks").values()) == [[0, 0], [0, 0]]
    request = {"model": stack.outputs()["servedModel"], "messages": QUESTION, "temperature": 0}
    assert "Paris" in stack.ask({**request, "max_tokens": 10})


def _restricted_namespace(cluster, name):
    level = {"pod-security.kubernetes.io/enforce": "restricted"}
    metadata = {"name": name, "labels": level}
    cluster.client.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}, "test")


def test_a_restricted_namespace_admits_the_proxy_the_smoke_job_and_dev(cluster):
    _restricted_namespace(cluster, "strict")
    expose = {"type": "loadBalancer", "host": HOST, "tlsSecret": "kimi-tls"}
    plan = plan_of(DEV, namespace="strict", apiKeys=Secret(), expose=expose)
    items = [
        *plan.workload.objects(),
        *endpoint_objects(plan.endpoint),
        *smoke_job(plan.smoke).objects(),
    ]
    templates = [
        item["spec"]["template"] for item in items if item["kind"] in ("Deployment", "Job")
    ]
    accounts = "/api/v1/namespaces/strict/serviceaccounts"
    eventually(lambda: cluster.client.request("GET", accounts)["items"])
    for account in (item for item in items if item["kind"] == "ServiceAccount"):
        cluster.client.apply(account, "test")

    def admit(spec):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trial"}, "spec": spec}
        query = {"dryRun": "All", "fieldValidation": "Strict"}
        return cluster.client.request("POST", POD.path("strict"), pod, query)["spec"]

    roles = [template["metadata"]["labels"][labels.ROLE] for template in templates]
    assert roles == ["worker", "proxy", "smoke"]
    for template in templates:
        volumes = admit(template["spec"])["volumes"]
        assert not any(volume["name"].startswith("kube-api-access") for volume in volumes)
    with pytest.raises(ClusterError, match="violates PodSecurity"):
        admit({"containers": [{"name": "main", "image": "unconfined"}]})


@pytest.mark.parametrize(
    "expose",
    [
        {"type": "ingress", "host": HOST, "tlsSecret": "kimi-tls", "className": "nginx"},
        {
            "type": "loadBalancer",
            "className": "example.com/lb",
            "sourceRanges": ["10.0.0.0/8"],
            "tls": False,
        },
    ],
    ids=lambda expose: expose["type"],
)
def test_the_api_server_accepts_every_field(cluster, expose):
    _restricted_namespace(cluster, "strict")
    guard = {"apiKeys": Secret(), "expose": expose, "networkPolicy": {"clients": ["apps"]}}
    endpoint = plan_of(INFERA, namespace="strict", topology="pd", **guard).endpoint
    for item in endpoint_objects(endpoint):
        stored = cluster.client.apply(item, dryRun="All", fieldValidation="Strict")
        assert name_of(stored) == name_of(item)


@pytest.mark.long
def test_existing_secrets_behind_a_load_balancer_and_then_an_ingress(cluster, rehearse):
    """Paused, since only the proxy matters here."""
    expose = {"type": "loadBalancer", "apiKeySecret": "team-keys", "proxy": {"replicas": 1}}
    config = {**DEV, "namespace": "balanced", "paused": True}
    stack = rehearse("lb", {**config, "expose": {**expose, "host": HOST, "tlsSecret": "kimi-tls"}})

    def set_keys(text):
        cluster.client.patch(SECRET, "team-keys", "balanced", {"stringData": {"keys": text}})

    set_keys('not"usable')
    failed = stack.pulumi("up", "--yes", "--skip-preview")
    assert failed.returncode != 0
    assert "no usable API key" in failed.stdout
    assert 'not"usable' not in failed.stdout
    assert "Traceback" not in failed.stdout
    assert cluster.client.get(SERVICE, "lb-public", "balanced") is None

    set_keys(NEW_KEY)
    for pod in cluster.client.each(POD, "balanced", {labels.ROLE: "proxy"}):
        cluster.client.delete(POD, name_of(pod), "balanced")
    stack.up()
    stack.require("preview", "--refresh", "--expect-no-changes")
    certificate = cluster.client.get(SECRET, "kimi-tls", "balanced")["data"]["tls.crt"]
    trust = ssl.create_default_context(cadata=base64.b64decode(certificate).decode())
    trust.check_hostname = False  # It is reached by its address, and is the only one trusted.
    url = cluster.local_url("https://lb-public.balanced.svc:443")
    assert [_status(url, "/v1/models", key, trust) for key in (None, NEW_KEY)] == [401, 503]

    def give_an_address():
        def is_plain():
            service = cluster.client.get(SERVICE, "lb-public", "balanced")
            return (
                service and not is_deleting(service) and service["spec"]["ports"][0]["port"] == 80
            )

        eventually(is_plain, 120)
        status = {"loadBalancer": {"ingress": [{"hostname": "lb.example.com"}]}}
        cluster.client.patch(SERVICE, "lb-public", "balanced", {"status": status}, "/status")

    # Past the rehearsal's made-up host, with the test in the part of the cloud.
    expose["tls"] = False
    stack.configure({**stack.plan.stack.settings.given(), "expose": expose})
    with ThreadPoolExecutor() as pool:
        cloud = pool.submit(give_an_address)
        stack.up()
        cloud.result()
    assert stack.outputs()["endpoint"] == "http://lb.example.com/v1"
    stack.require("preview", "--expect-no-changes")

    rehearse("lb", {**config, "expose": {**expose, "type": "ingress", "host": HOST}}).up()
    assert stack.outputs()["endpoint"] == f"http://{HOST}/v1"
    assert cluster.client.get(Kind("networking.k8s.io/v1", "Ingress"), "lb-public", "balanced")
    assert cluster.client.get(SERVICE, "lb-public", "balanced") is None


ALONE = """
import pulumi
from kimi_serving.components import Cluster, Endpoint, EndpointArgs

args = EndpointArgs(name="own", namespace="alone", selector={"app": "mine"}, target_port=80)
keys = [pulumi.Output.from_input("sk-from-an-output"), pulumi.Config().require_secret("more")]
pulumi.export("url", Endpoint("own", args, Cluster(), api_keys=keys).url)
"""


@pytest.mark.long
def test_the_component_alone_takes_outputs_as_keys(cluster):
    _restricted_namespace(cluster, "alone")
    program = Workspace(cluster.folder, "alone", ALONE, "endpoint-alone")
    program.require("config", "set", "--secret", "more", stdin='hush"; }')
    refused = program.pulumi("preview")
    assert refused.returncode != 0
    assert "apiKeys: key 2 cannot be used" in refused.stdout
    assert "hush" not in refused.stdout
    assert "Traceback" not in refused.stdout

    program.require("config", "set", "--secret", "more", stdin=NEW_KEY)
    try:
        program.require("up", "--yes", "--skip-preview")
        url = cluster.local_url(program.outputs()["url"])
        keys = (None, "sk-from-an-output", NEW_KEY)
        assert [_status(url, "/v1/models", key) for key in keys] == [401, 503, 503]
        assert "sk-from-an-output" not in program.require("stack", "export")
    finally:
        program.require("destroy", "--yes", "--skip-preview")


@pytest.mark.long
def test_keys_are_written_even_though_the_engine_never_becomes_ready(cluster, rehearse):
    inject(cluster.folder, Injected("never-ready", {labels.ROLE: "worker"}))
    config = {**INFERA, "namespace": "unready", "loadTimeout": "3s", "apiKeys": Secret()}
    failed = rehearse("stuck", config).pulumi("up", "--yes", "--skip-preview")
    assert "worker 0/1 ready" in failed.stdout
    stored = cluster.client.get(SECRET, "stuck-api-keys", "unready")["data"]["keys"]
    assert base64.b64decode(stored).decode() == API_KEY
    assert selected_by(cluster.client.get(SERVICE, "stuck", "unready")) == "none"
