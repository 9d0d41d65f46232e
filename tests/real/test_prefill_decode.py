"""Real SGLang as prefill and decode, with the real router, under the real LeaderWorkerSet."""

import json
import re

import httpx
import pytest

from kimi_serving.kube import _labels as labels
from kimi_serving.kube._client import POD
from kimi_serving.stacks._config.secrets import Secret
from tests.real.stacks import SMALL
from tests.real.test_sglang import KEY, REQUEST, SGLANG
from tests.support import eventually

ALIAS = "an-alias"
ASKED = {
    "chat/completions": {**REQUEST, "max_tokens": 16},
    "messages": {**REQUEST, "max_tokens": 16},
    "responses": {"input": REQUEST["messages"], "temperature": 0},
}


@pytest.fixture(scope="module")
def deployed(stack, lws):
    stack.up(
        {key: SGLANG[key] for key in ("recipes", "model", "gpu", "engine")},
        {
            "topology": "disaggregated",
            "apiKeys": Secret(KEY),
            "modelAliases": [ALIAS],
            "eval": {"minScore": 0, "samples": 2},
            "workers": {"resources": SMALL},
        },
        lws,
    )
    with httpx.Client(base_url=stack.base_url, timeout=120) as client:
        client.headers["Authorization"] = f"Bearer {KEY}"
        yield client


def pod_of(stack, role):
    (pod,) = stack.client.each(POD, stack.namespace, {labels.ROLE: role})
    return pod


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("path", ASKED)
def test_it_answers_each_api(deployed, path, stream):
    reply = deployed.post(path, json=ASKED[path] | {"model": ALIAS, "stream": stream})
    assert reply.status_code == 200 and "Paris" in reply.text, reply.text


def test_prefill_has_computed_the_prompts(stack, deployed):
    address = pod_of(stack, "prefill")["status"]["podIP"]
    metrics = httpx.get(f"http://{address}:30100/metrics", timeout=30).text
    counts = re.findall(r"^sglang.prompt_tokens_total\S* (\S+)$", metrics, re.M)
    assert sum(map(float, counts)) > 30 * len(ASKED)


def test_the_proxy_sends_a_conversation_to_the_pod_itself(stack, deployed):
    def replicas():
        proxies = stack.client.each(POD, stack.namespace, {labels.ROLE: "proxy"})
        lines = "".join(stack.client.logs(pod, "nginx", 3) for pod in proxies).splitlines()
        return {json.loads(line)["replica"] for line in lines if '"POST"' in line}

    assert f"{pod_of(stack, 'decode')['status']['podIP']}:30000" in eventually(replicas)


def test_the_router_and_both_engines_are_out_of_reach(stack, deployed):
    assert deployed.get(stack.base_url.replace("/v1", "/workers")).status_code == 404
    node = f"http://{pod_of(stack, 'decode')['status']['podIP']}"
    for url in (f"{node}:30000/workers", f"{node}:30000/generate", f"{node}:30100/generate"):
        assert httpx.post(url, json={"text": "a"}, timeout=30).status_code == 401
    assert httpx.put(f"{node}:18998/route", json={}, timeout=30).status_code == 403
    for port in (8998, 18000, 18002, 18080, 29000):
        with pytest.raises(httpx.ConnectError):
            httpx.get(f"{node}:{port}/health")


def test_status_finds_it_ready(stack, deployed):
    code, status = stack.status()
    assert (code, status["state"], status["drift"]) == (0, "ready", [])
