"""Real SGLang serves SmolLM2 on the CPU, behind keys and Traefik. The tests run in order."""

import ssl
from pathlib import Path

import httpx
import openai
import pytest

from kimi_serving.components._base.names import secret
from kimi_serving.components._cache.args import namespace_object
from kimi_serving.kube import _labels as labels
from kimi_serving.kube._client import CLAIM
from kimi_serving.rehearsal._control_plane import write_certificate
from kimi_serving.rehearsal._rehearse import QUESTION
from kimi_serving.stacks._config.secrets import Secret
from tests.real.harness.controllers import TRAEFIK_CLASS
from tests.real.harness.layout import PUBLIC_DOMAIN

KEY = "a-key-for-the-real-node"
HOST = f"sglang.{PUBLIC_DOMAIN}"
SGLANG = {
    "recipes": [str(Path(__file__).with_name("sglang-cpu.yaml"))],
    "model": "smollm2",
    "gpu": "cpu",
    "engine": "sglang",
    "apiKeys": Secret(KEY),
    "expose": {
        "type": "ingress",
        "host": HOST,
        "className": TRAEFIK_CLASS,
        "tlsSecret": "tls",
        "proxy": {"replicas": 1},
    },
}
REQUEST = {
    "model": "smollm2",
    "messages": [{"role": "user", "content": QUESTION}],
    "temperature": 0,
}


@pytest.fixture(scope="module")
def trusted(stack, tmp_path_factory):
    """Deploys the stack. Returns what a client needs to trust its certificate."""
    pair = [tmp_path_factory.mktemp("tls") / name for name in ("tls.crt", "tls.key")]
    write_certificate(*pair, HOST)
    data = {file.name: file.read_text() for file in pair}
    named = {"metadata": {"name": "tls", "namespace": stack.namespace}}
    stack.client.apply(namespace_object(stack.namespace))
    stack.client.apply(secret("tls", stack.namespace, stack.stack, data) | named)
    stack.up(SGLANG)
    return ssl.create_default_context(cafile=pair[0])


def _assert_answers_only_with_the_key(stack, trusted):
    endpoint = stack.outputs()["endpoint"]
    assert endpoint == f"https://{HOST}/v1"
    with httpx.Client(verify=trusted) as http:
        client = openai.OpenAI(base_url=endpoint, api_key=KEY, http_client=http)
        chunks = client.chat.completions.create(**REQUEST, stream=True)
        assert "Paris" in "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
        assert http.post(f"{endpoint}/chat/completions", json=REQUEST).status_code == 401


def test_it_answers_through_an_ingress(stack, trusted):
    _assert_answers_only_with_the_key(stack, trusted)
    code, status = stack.status()
    assert (code, status["state"], status["drift"]) == (0, "ready", [])


def test_the_network_policy_keeps_other_pods_from_the_engine(stack, trusted):
    assert stack.keyless_call("stranger") == "timed out"


def test_the_engine_itself_refuses_a_pod_with_no_key(stack, trusted):
    """The policy admits a pod with the stack's label, as a cluster with no enforcer admits any."""
    assert stack.keyless_call("insider", {labels.NAME: stack.stack}) == "401"


def test_it_answers_through_a_gateway_with_no_restart(stack, trusted):
    workers = stack.workers().keys()

    stack.up(SGLANG, {"expose": {"type": "gateway"}})

    _assert_answers_only_with_the_key(stack, trusted)
    assert stack.workers().keys() == workers


def test_a_destroy_keeps_the_weights(stack, trusted):
    def weights():
        files = stack.volume.rglob("model.safetensors")
        return {file: (file.stat().st_ino, file.stat().st_size) for file in files}

    before = weights()

    stack.require("destroy", "--yes", "--skip-preview")

    assert not stack.workers()
    assert weights() == before != {}
    (claim,) = stack.client.each(CLAIM, stack.namespace)
    assert claim["status"]["phase"] == "Bound" and "deletionTimestamp" not in claim["metadata"]
