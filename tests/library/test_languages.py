"""The examples in other languages, with the plugin from a wheel and SDKs from its schema."""

import importlib.metadata
import json
import os
import shutil

import httpx
import pytest
import yaml

from kimi_serving.kube._client import LEASE, POD, SERVICE
from kimi_serving.rehearsal._embedded import EmbeddedCluster
from kimi_serving.rehearsal._faults import Injected, inject
from kimi_serving.rehearsal._toolchain.packages import pulumi_program
from kimi_serving.rehearsal._toolchain.small_model import small_model_folder
from kimi_serving.rehearsal._workspace import Workspace, pulumi_env
from tests.library.language_tools import NODE, go, language_hosts, node, node_modules, run
from tests.support import ROOT
from tests.upgrade.released_stacks import trust_scripts
from tests.upgrade.releases import installed, keeping_pods

KEY = "a-key-for-other-languages-0123456789"
UP = ("up", "--yes", "--skip-preview")
DESTROY = ("destroy", "--yes", "--skip-preview")


@pytest.fixture(scope="module")
def plugin(cluster, venv, kubernetes_sdk):
    """Installs the wheel's executable, as docs/library.md says."""
    program = venv / "bin" / "pulumi-resource-kimi-serving"
    name = ("resource", "kimi-serving", importlib.metadata.version("kimi-serving"))
    env = pulumi_env(cluster.folder)
    run(pulumi_program(), "plugin", "install", *name, "--file", program, env=env)
    yield
    # Pulumi would start it for the Python programs of later tests.
    run(pulumi_program(), "plugin", "rm", *name, "--yes", env=env)


@pytest.fixture
def example(cluster, plugin, request):
    """`example(language)` is a stack of that example, ready to run, and destroyed afterwards."""
    stacks = []

    def prepare(language):
        stack = Workspace(cluster.folder, request.node.originalname[5:25], project=language)
        (stack.path / "__main__.py").unlink()
        shutil.copytree(ROOT / "examples" / language, stack.path, dirs_exist_ok=True)
        folders = [stack.env["PATH"], str(language_hosts())]
        stack.env["PATH"] = os.pathsep.join([str(NODE.prefix() / "bin"), *folders])
        stack.require("config", "set", "--secret", "apiKey", stdin=KEY)
        stack.require("config", "set", "mirror", cluster.hub_url)
        {"typescript": _build_typescript, "go": _build_go, "yaml": lambda _: None}[language](stack)
        stacks.append(stack)
        return stack

    small_model_folder()
    yield prepare
    for stack in stacks:
        if stack.has_resources:
            stack.require(*DESTROY)


def _generate_sdk(stack, language):
    command = ["package", "gen-sdk", "kimi-serving", "--language", language, "--out", "sdks"]
    run(pulumi_program(), *command, cwd=stack.path, env=stack.env)
    return stack.path / "sdks" / language


def _build_typescript(stack):
    """Builds and links the SDK as `pulumi package add` does, and checks the program's types."""
    sdk, modules = _generate_sdk(stack, "nodejs"), stack.path / "node_modules"
    (modules / "@pulumi").mkdir(parents=True)
    for name in ("@pulumi/pulumi", "@types", "typescript"):
        (modules / name).symlink_to(node_modules() / name)
    tsc = ("node", modules / "typescript" / "bin" / "tsc")
    node(*tsc, "--skipLibCheck", cwd=sdk)
    shutil.copy(sdk / "package.json", sdk / "bin")
    (modules / "@pulumi" / "kimi-serving").symlink_to(sdk / "bin")
    node(*tsc, "--noEmit", cwd=stack.path)


def _build_go(stack):
    module, sdk = "example.com/pulumi-kimi-serving/sdk/go", _generate_sdk(stack, "go")
    (sdk / "go.mod").write_text(f"module {module}\n\ngo 1.24\n")
    go("mod", "edit", f"-require={module}@v0.0.0", f"-replace={module}={sdk}", cwd=stack.path)
    go("build", "-ldflags=-s -w", "-o", "program", ".", cwd=stack.path)


def _ask(cluster, outputs, key):
    question = [{"role": "user", "content": "What is the capital of France?"}]
    request = {"model": outputs["model"], "messages": question, "temperature": 0, "max_tokens": 10}
    url = f"{cluster.local_url(outputs['endpoint'])}/chat/completions"
    headers = {"Authorization": f"Bearer {key}"}
    return httpx.post(url, json=request, headers=headers, timeout=120, trust_env=False)


@pytest.mark.library
def test_typescript_deploys_to_an_answer(cluster, example):
    stack = example("typescript")

    printed = stack.require(*UP)

    outputs = stack.outputs()
    assert "Paris" in _ask(cluster, outputs, KEY).text
    assert _ask(cluster, outputs, "another").status_code == 401
    (worker,) = cluster.client.each(POD, labels={"kimi-serving/serves": "true"})
    assert {"name": "OLLAMA_CONTEXT_LENGTH", "value": "2048"} in worker["spec"]["containers"][0][
        "env"
    ]
    assert KEY not in printed + stack.require("stack", "export")
    assert not list(cluster.client.each(LEASE, worker["metadata"]["namespace"]))
    stack.require("preview", "--expect-no-changes")

    stack.require(*DESTROY)
    assert not list(cluster.client.each(SERVICE, worker["metadata"]["namespace"]))


@pytest.mark.library
@pytest.mark.parametrize("language", ["go", "yaml"])
def test_the_others_preview(example, language):
    printed = example(language).require("preview", "--diff")

    assert "Checks: passed" in printed
    assert "HuggingFaceTB/SmolLM2-135M-Instruct" in printed
    assert "-endpoint-keys" in printed
    assert KEY not in printed


def _rewrite(stack, **resources):
    """Gives the YAML example these resources. It exports nothing then."""
    project = yaml.safe_load((ROOT / "examples" / "yaml" / "Pulumi.yaml").read_text())
    del project["outputs"]
    (stack.path / "Pulumi.yaml").write_text(yaml.safe_dump(project | {"resources": resources}))


def _serving(options=None, **properties):
    small = {"model": "smollm2", "gpu": "cpu", "weights": {"mirror": "${mirror}"}}
    serving = {"type": "kimi-serving:KimiServing", "properties": small | properties}
    return serving | ({"options": options} if options else {})


def _state(stack):
    """Each resource by its name."""
    resources = json.loads(stack.require("stack", "export"))["deployment"]["resources"]
    return {each["urn"].rpartition("::")[2]: each for each in resources}


def _failure(stack, *command):
    done = stack.pulumi(*command)
    assert done.returncode, done.stdout
    assert "Traceback" not in done.stdout and 'File "' not in done.stdout, done.stdout
    return done.stdout


@pytest.mark.long
def test_go_deploys_to_an_answer(cluster, example):
    stack = example("go")
    stack.require(*UP)
    assert "Paris" in _ask(cluster, stack.outputs(), KEY).text


@pytest.mark.long
def test_the_last_outputs_outlive_a_refusal_and_a_failure(cluster, example):
    stack = example("yaml")
    _rewrite(stack, chat=_serving(), other=_serving(paused=True))
    stack.require(*UP)
    before = _state(stack)["chat"]["outputs"]
    assert before["stackId"] != _state(stack)["other"]["outputs"]["stackId"]
    assert "Paris" in _ask(cluster, before | {"model": before["servedModel"]}, KEY).text

    _rewrite(stack, chat=_serving(workers={"env": {"TOKEN": "${apiKey}"}}))
    printed = _failure(stack, *UP)
    assert "workers.env.TOKEN: holds a secret" in printed and KEY not in printed
    assert "other-record-map" in _state(stack)

    inject(cluster.folder, Injected("bad-image", {"kimi-serving/serves": "true"}))
    try:
        _rewrite(stack, chat=_serving(servedModel="next"))
        assert "[image-pull]" in _failure(stack, *UP)
    finally:
        inject(cluster.folder)
    assert _state(stack)["chat"]["outputs"] == before

    # Offline, nothing but the last outputs can tell what clients use now.
    _rewrite(stack, chat=_serving(servedModel="next", cluster={"offline": True}))
    assert f"requests for {before['servedModel']} get 404" in stack.require("preview")


@pytest.mark.long
def test_a_stack_of_the_released_plugin_is_taken_over(cluster, example, tmp_path):
    stack, plugin = example("yaml"), ("resource", "kimi-serving", "0.1.0")
    file = tmp_path / "Pulumi.old.yaml"
    file.write_text("config: {kimi-serving:model: smollm2, kimi-serving:gpu: cpu}")
    trust_scripts("316fd1d", cluster, file)
    program = installed("316fd1d") / "bin" / "pulumi-resource-kimi-serving"
    run(pulumi_program(), "plugin", "install", *plugin, "--file", program, env=stack.env)
    try:
        _rewrite(stack, chat=_serving({"version": "0.1.0"}))
        assert "Gate passed" not in stack.require(*UP)
    finally:
        run(pulumi_program(), "plugin", "rm", *plugin, "--yes", env=stack.env)
    before = _state(stack)["chat"]["outputs"]

    version = {"version": importlib.metadata.version("kimi-serving")}
    _rewrite(stack, chat=_serving(version, **keeping_pods(_serving()["properties"])))
    assert "Restarts: none" in stack.require(*UP)

    stack.require("preview", "--expect-no-changes")
    after = _state(stack)["chat"]["outputs"]
    assert {key: after.get(key) for key in before} == before
    assert "Paris" in _ask(cluster, after | {"model": after["servedModel"]}, KEY).text


WITH_OPTIONS = """
import * as kimi from "@pulumi/kimi-serving";
import * as pulumi from "@pulumi/pulumi";

class Provider extends pulumi.ProviderResource {}
class Resource extends pulumi.CustomResource {}

const config = new pulumi.Config();
const version = config.require("version");
const kubeconfig = config.requireSecret("kubeconfig");
const provider = new Provider("kubernetes", "gpus", { kubeconfig }, { version });
const first = new Resource("kubernetes:core/v1:ConfigMap", "first", {
  apiVersion: "v1",
  kind: "ConfigMap",
}, { provider });
const later = (value: pulumi.Input<string>) =>
  pulumi.all([value, first.id]).apply(([known]) => known);
const parent = new pulumi.ComponentResource("test:index:Team", "team", {}, {
  providers: [provider],
});

const weights = { mirror: config.get("mirror") };
const shared = { model: "smollm2", gpu: "cpu", paused: true, weights };
const protect = config.getBoolean("protect");
new kimi.KimiServing("a", shared, { parent, protect, dependsOn: [first] });
export const endpoint = new kimi.KimiServing("b", {
  ...shared,
  namespace: later("made-later"),
  cluster: { kubeconfig: later(kubeconfig) },
  hfToken: later("hf_made_later"),
}).endpoint;
"""


@pytest.mark.long
def test_options_and_inputs_that_are_unknown_or_secret(cluster, example, kubernetes_sdk, tmp_path):
    stack = example("typescript")
    (stack.path / "index.ts").write_text(WITH_OPTIONS)
    stack.env["KUBECONFIG"] = str(tmp_path / "absent")
    kubeconfig = cluster.folder.kubeconfig.read_text()
    stack.require("config", "set", "--secret", "kubeconfig", stdin=kubeconfig)
    stack.require("config", "set", "version", kubernetes_sdk)
    stack.require("config", "set", "protect", "true")

    printed = stack.require("preview", "--diff")
    assert "Unknown until the update: namespace, cluster.kubeconfig" in printed
    printed += stack.require(*UP)

    state = _state(stack)
    assert ".made-later.svc" in stack.outputs()["endpoint"]
    assert state["a"]["parent"] == state["team"]["urn"]
    assert state["first"]["urn"] in state["a"]["dependencies"]
    assert state["a-endpoint-service"]["protect"]
    token = yaml.safe_load(kubeconfig)["users"][0]["user"]["token"]
    assert [s for s in (token, "hf_made_later") if s in printed + json.dumps(state)] == []

    other = EmbeddedCluster(tmp_path / "cluster").start()
    try:
        elsewhere = other.folder.kubeconfig.read_text()
        stack.require("config", "set", "--secret", "kubeconfig", stdin=elsewhere)
        assert "[check: same-cluster]" in _failure(stack, "preview")
    finally:
        other.stop()
        stack.require("config", "set", "--secret", "kubeconfig", stdin=kubeconfig)
        stack.require("state", "unprotect", "--all", "--yes")
