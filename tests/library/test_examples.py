"""Each program in examples/, run as it is under the real Pulumi CLI."""

import httpx
import pytest

from kimi_serving.kube._client import CLAIM
from kimi_serving.rehearsal._operators.charts import write_chart
from kimi_serving.rehearsal._toolchain.small_model import SMALL_MODEL, small_model_folder
from kimi_serving.rehearsal._workspace import Workspace
from kimi_serving.stacks._config.stack import stack_file_config
from tests.support import ROOT

pytestmark = pytest.mark.library

EXAMPLES = ROOT / "examples"


@pytest.fixture
def example(cluster):
    """`example(folder, **config)` deploys that program, and the test's end destroys it."""
    deployed = []

    def deploy(folder, **config):
        program = (EXAMPLES / folder / "__main__.py").read_text()
        workspace = Workspace(cluster.folder, "demo", program, folder.replace("/", "-"))
        deployed.append(workspace)
        for key, value in config.items():
            workspace.require("config", "set", key, str(value))
        workspace.require("up", "--yes", "--skip-preview")
        return workspace

    small_model_folder()
    yield deploy
    for workspace in reversed(deployed):
        workspace.require("destroy", "--yes", "--skip-preview")


def _answer(cluster, endpoint, model):
    question = [{"role": "user", "content": "What is the capital of France?"}]
    request = {"model": model, "messages": question, "temperature": 0, "max_tokens": 10}
    url = f"{cluster.local_url(endpoint)}/chat/completions"
    reply = httpx.post(url, json=request, timeout=120, trust_env=False).raise_for_status()
    return reply.json()["choices"][0]["message"]["content"]


def test_weights_only(cluster, example):
    outputs = example("weights-only", mirror=cluster.hub_url).outputs()

    claim = cluster.client.get(
        CLAIM, outputs["volume"]["persistentVolumeClaim"]["claimName"], "models"
    )
    view = (
        cluster.folder.part("volumes", claim["spec"]["volumeName"])
        / outputs["volumeMount"]["subPath"]
    )
    assert view.resolve().name == outputs["commits"][SMALL_MODEL]
    assert (view / "model.safetensors").stat().st_size > 200_000_000


def test_shared_operators_and_a_stack_reference(cluster, example, rehearse):
    chart = write_chart(cluster.folder.part("charts"), "dynamo", "1.7.0")
    example("shared-operators/owner", chart=chart)
    teams = {}
    for name in ("chat", "agentic"):
        file = EXAMPLES / "shared-operators" / "teams" / f"Pulumi.{name}.yaml"
        teams[name] = rehearse(name, stack_file_config(file))
        assert "helm.sh" not in teams[name].up()

    teams["agentic"].destroy()

    env = example("stack-reference", kimiStack="organization/kimi-serving/chat").outputs()["env"]
    assert env["OPENAI_MODEL"] == "moonshotai/Kimi-K2.6"
    assert "Paris" in _answer(cluster, env["OPENAI_BASE_URL"], env["OPENAI_MODEL"])


def test_two_models(cluster, example):
    program = example("two-models", kubeconfig=cluster.folder.kubeconfig, mirror=cluster.hub_url)

    outputs = program.outputs()
    assert outputs["stable"]["endpoint"] != outputs["canary"]["endpoint"]
    for served in outputs.values():
        assert "Paris" in _answer(cluster, served["endpoint"], served["model"])
    program.require("preview", "--expect-no-changes")
