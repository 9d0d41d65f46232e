"""Each Python program in examples/, installed from a wheel and run under the real Pulumi CLI."""

import json
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest
from pulumi.runtime.rpc import UNKNOWN

from kimi_serving.kube._client import CLAIM, NAMESPACE
from kimi_serving.rehearsal._operators.charts import write_chart
from kimi_serving.rehearsal._toolchain.small_model import SMALL_MODEL
from kimi_serving.stacks._config.stack import stack_file_config
from tests.cli.test_pull_request_workflow import Runner
from tests.support import ROOT
from tests.upgrade.releases import RELEASES, git

pytestmark = pytest.mark.library

EXAMPLES = ROOT / "examples"
UP = ("up", "--yes", "--skip-preview")


def _answer(cluster, endpoint, model):
    question = [{"role": "user", "content": "What is the capital of France?"}]
    request = {"model": model, "messages": question, "temperature": 0, "max_tokens": 10}
    url = f"{cluster.local_url(endpoint)}/chat/completions"
    reply = httpx.post(url, json=request, timeout=120, trust_env=False).raise_for_status()
    return reply.json()["choices"][0]["message"]["content"]


def _deployed(stack):
    stack.require(*UP)
    return stack.outputs()


@pytest.mark.parametrize("release", RELEASES)
def test_the_released_examples_are_the_ones_that_run_here(release):
    """To change one, keep its released copy running as well."""
    # The workflow's own tests run its released copy.
    programs = ("examples", ":!examples/pull-requests/kimi-serving.yml")
    assert git("diff", "--name-only", "--diff-filter=MDR", release, "--", *programs) == ""


def test_weights_only(cluster, example):
    outputs = _deployed(example("weights-only", mirror=cluster.hub_url))

    claim = cluster.client.get(
        CLAIM, outputs["volume"]["persistentVolumeClaim"]["claimName"], "models"
    )
    view = (
        cluster.folder.part("volumes", claim["spec"]["volumeName"])
        / outputs["volumeMount"]["subPath"]
    )
    assert view.resolve().name == outputs["commits"][SMALL_MODEL]
    assert (view / "model.safetensors").stat().st_size > 200_000_000


def test_shared_operators_and_a_stack_reference(cluster, example, rehearse, venv):
    chart = write_chart(cluster.folder.part("charts"), "dynamo", "1.7.0")
    example("shared-operators/owner", chart=chart).require(*UP)
    teams, folder = {}, EXAMPLES / "shared-operators" / "teams"
    for name in ("chat", "agentic"):
        team = teams[name] = rehearse(name, stack_file_config(folder / f"Pulumi.{name}.yaml"))
        shutil.copy(folder / "__main__.py", team.path)
        _run_from(venv, team)
        assert "helm.sh" not in team.up()

    teams["agentic"].destroy()

    env = _deployed(example("stack-reference", kimiStack="organization/kimi-serving/chat"))["env"]
    assert env["OPENAI_MODEL"] == "moonshotai/Kimi-K2.6"
    assert "Paris" in _answer(cluster, env["OPENAI_BASE_URL"], env["OPENAI_MODEL"])


def _run_from(venv, stack):
    runtime = {"name": "python", "options": {"virtualenv": str(venv)}}
    (stack.path / "Pulumi.yaml").write_text(
        json.dumps({"name": "kimi-serving", "runtime": runtime})
    )


def test_two_models(cluster, example):
    program = example("two-models", kubeconfig=cluster.folder.kubeconfig, mirror=cluster.hub_url)

    outputs = _deployed(program)
    assert outputs["stable"]["endpoint"] != outputs["canary"]["endpoint"]
    for served in outputs.values():
        assert "Paris" in _answer(cluster, served["endpoint"], served["model"])
    program.require("preview", "--expect-no-changes")


def test_own_recipe(venv, tmp_path):
    folder = shutil.copytree(EXAMPLES / "own-recipe", tmp_path / "own-recipe")
    command = [venv / "bin" / "kimi-serving", "check", "Pulumi.b300.yaml", "--offline"]
    assert "GPUs: 8" in subprocess.check_output(command, cwd=folder, text=True)


def test_the_pull_request_workflow(venv, tmp_path):
    runner = Runner(tmp_path)
    (tmp_path / "bin" / "kimi-serving").symlink_to(venv / "bin" / "kimi-serving")
    runner.commit({"Pulumi.one.yaml": "config: {model: kimi-k3, gpu: mi355x}\n"})

    assert runner.run("preview").returncode == 0
    assert "GPUs: 8" in runner.read("job-summary")


def test_the_components_one_by_one(cluster, example):
    outputs = _deployed(example("components", mirror=cluster.hub_url))

    assert "Paris" in outputs["answer"]
    assert "Paris" in _answer(cluster, outputs["endpoint"], outputs["model"])


def test_a_new_cluster_previews_and_then_answers(cluster, example):
    own = {"serving.weights.mirror": cluster.hub_url, "serving.namespace": "new-cluster"}
    program = example("new-cluster", embedded="true", **own)

    shown = program.require("preview")
    assert "Unknown until the update: cache.storageClass, cluster" in shown
    assert "capacity" in shown.partition("Checks that did not run:")[2].splitlines()[0]

    assert "Checks that did not run" not in program.require(*UP)
    outputs = program.outputs()
    assert "Paris" in _answer(cluster, outputs["endpoint"], outputs["model"])
    token = cluster.folder.kubeconfig.read_text().partition("token: ")[2].strip()
    assert token and token not in program.require("stack", "export")


def test_a_new_cluster_with_too_few_gpus_is_refused_before_anything_is_created(cluster, example):
    own = {"model": "kimi-k2.6", "gpu": "h200", "platform": "kubernetes", "namespace": "no-gpus"}
    serving = {f"serving.{key}": value for key, value in own.items()}
    program = example("new-cluster", "no-gpus", embedded="true", **serving)

    done = program.pulumi("up", "--yes")

    preview, _, update = done.stdout.partition("Updating (")
    assert "Checks: passed" in preview
    assert done.returncode and "[check: capacity]" in update and "Traceback" not in update
    resources = json.loads(program.require("stack", "export"))["deployment"]["resources"]
    assert not [r for r in resources if r["type"].startswith(("kubernetes:", "kimi-serving:"))]
    assert cluster.client.get(NAMESPACE, "no-gpus") is None


def _eks_preview(venv, tmp_path, *kubeconfig):
    folder = shutil.copytree(EXAMPLES / "new-cluster", tmp_path / "example")
    script = shutil.copy(Path(__file__).with_name("eks_under_mocks.py"), tmp_path)
    command = [venv / "bin" / "python", script, folder, *kubeconfig]
    found = json.loads(subprocess.check_output(command, cwd=tmp_path, env={"HOME": tmp_path}))
    assert "feedface" not in json.dumps([each["props"] for each in found["declared"].values()])

    def of(kind):
        return [item for name, item in found["declared"].items() if name.startswith(f"{kind} ")]

    assert len(of("aws:efs/mountTarget:MountTarget")) == 2
    assert len(of("kubernetes:apps/v1:Deployment")) == 2, "the engine and the proxy"
    assert {"device-plugin", "pod-identity"} <= set(
        of("kimi-serving:index:KimiServing")[0]["after"]
    )
    assert "gpus" in found["declared"]["pulumi:providers:kubernetes cluster"]["after"]
    return found, of("aws:ec2/securityGroup:SecurityGroup")[0]["props"]["vpcId"]


def test_eks_under_mocks_before_the_cluster_exists(venv, tmp_path):
    found, vpc = _eks_preview(venv, tmp_path)

    assert vpc == UNKNOWN and "getCluster" not in found["calls"]
    assert "Unknown until the update: cache.eksCluster, cluster" in found["log"]


def test_eks_under_mocks_once_it_does(cluster, venv, tmp_path):
    found, vpc = _eks_preview(venv, tmp_path, cluster.folder.kubeconfig)

    assert vpc == "vpc-1"
    assert "Cluster: context kimi-serving-rehearsal" in found["log"]
    # It has no GPU node, and the node group may yet bring one.
    assert "that this one depends on. [check: capacity]" in found["log"]
