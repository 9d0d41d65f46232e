"""`pulumi` is killed at ten seeded points, and recovered with `kimi-serving recover` alone."""

import base64
import gzip
import json
import random
import shutil
import subprocess

import psutil
import pytest

from kimi_serving.kube import _labels as labels
from kimi_serving.kube._client import CONFIG_MAP, DEPLOYMENT, JOB, POD, SECRET, SERVICE, Kind
from kimi_serving.kube._objects import is_ready, labels_of, name_of
from kimi_serving.rehearsal._faults import Injected, inject
from kimi_serving.stacks._config.stack import PROJECT
from tests.cache_stacks import stored_files
from tests.killing import kill_during, recover
from tests.support import DEV, INFERA, awaited_pods, cli, deployed_plan, eventually

# Each round is killed once while it creates a resource and once while it deletes one. The seed
# chooses how far into that step.
ROUNDS = [
    ("NamespacePatch", "smoke-job"),
    ("helm.sh/v3:Release", "Service "),
    ("Job kimi-weights", "InferaDeployment kimi-engine-workload"),
    ("InferaDeployment kimi-engine-workload", "helm.sh/v3:Release"),
    ("Job kimi-smoke", "ConfigMap kimi-record"),
]
SEED = 7
# The round that `make test` runs: it is killed during the download.
QUICK = 2
# So that a destroy has a Helm release to be killed in.
UNINSTALLED = {**INFERA, "operators": {"infera": {"retain": False}}}


def _live(stack):
    """What the stack has on the cluster, its operator included."""
    client, namespace = stack.cluster.client, stack.plan.namespace
    kinds = (CONFIG_MAP, JOB, SERVICE, SECRET, Kind.of(stack.plan.workload.engine))
    ours = {
        (kind.kind, name_of(item))
        for kind in kinds
        for item in client.each(kind, namespace, {labels.NAME: stack.stack})
    }
    return ours, [name_of(item) for item in client.each(DEPLOYMENT, "infera-system")]


def _in_state(stack):
    state = json.loads(stack.require("stack", "export"))["deployment"]
    assert not state.get("pending_operations")
    outputs = [resource.get("outputs", {}) for resource in state.get("resources", [])]
    return {(item["kind"], name_of(item)) for item in outputs if "metadata" in item}


@pytest.mark.parametrize(
    "number",
    [pytest.param(n, marks=[] if n == QUICK else [pytest.mark.long]) for n in range(len(ROUNDS))],
)
def test_a_killed_up_and_a_killed_destroy_converge(cluster, rehearse, number):
    creating, deleting = ROUNDS[number]
    seeded = random.Random(SEED + number)
    namespace = f"killed-{number}"
    stack = rehearse(
        namespace, {**UNINSTALLED, "namespace": namespace, "smoke": {"checks": ["text"]}}
    )

    kill_during(stack, "up", creating, "creating", seeded.uniform(0, 0.6))
    recover(stack)
    finished = stored_files(cluster, namespace, "*")
    stack.up()

    objects, operators = _live(stack)
    # The cluster deletes these with their owners.
    owned = (f"{namespace}-scores", f"{deployed_plan(stack).workload.name}-pods")
    assert objects - _in_state(stack) == {("ConfigMap", name) for name in owned}
    assert len(objects) >= 8
    assert operators == ["infera-operator"]
    engine_pods = [p for p in cluster.client.each(POD, namespace) if labels.ENGINE in labels_of(p)]
    assert [is_ready(pod) for pod in engine_pods] == [True, True]
    downloaded = stored_files(cluster, namespace, "*")
    assert finished.items() <= downloaded.items()

    kill_during(stack, "destroy", deleting, "deleting", seeded.uniform(0, 0.03))
    recover(stack)
    stack.destroy()

    eventually(lambda: _live(stack) == (set(), []), 10)
    assert awaited_pods(cluster, namespace) == []
    assert stored_files(cluster, namespace, "*") == downloaded != {}


@pytest.mark.long
def test_a_destroy_killed_inside_helms_uninstall_converges(cluster, rehearse):
    """The window is too short to hit every time, so this leaves what Helm would."""
    stack = rehearse("halfway", {**UNINSTALLED, "namespace": "halfway", "paused": True})
    stack.up()
    (secret,) = cluster.client.each(SECRET, "infera-system", {"owner": "helm"})
    packed = base64.b64decode(base64.b64decode(secret["data"]["release"]))
    release = json.loads(gzip.decompress(packed))
    release["info"]["status"] = "uninstalling"
    stored = base64.b64encode(gzip.compress(json.dumps(release).encode())).decode()
    change = {"metadata": {"labels": {"status": "uninstalling"}}, "stringData": {"release": stored}}
    cluster.client.patch(SECRET, name_of(secret), "infera-system", change)

    assert "helm uninstall --namespace infera-system" in stack.pulumi("preview").stdout
    recover(stack)
    stack.destroy()

    assert _live(stack) == (set(), [])


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("saving", {}),
        ("saving-gzip", {"PULUMI_DIY_BACKEND_GZIP": "true"}),
        ("saving-here", {"PULUMI_BACKEND_URL": "file://../../../pulumi/state?no_tmp_dir=true"}),
    ],
)
def test_an_update_killed_while_it_saves_the_state_converges(cluster, rehearse, name, settings):
    """The window is too short to hit every time, so this leaves what the file backend would."""
    stack = rehearse(name, {**DEV, "namespace": name, "paused": True})
    stack.env |= settings
    stack.up()
    before = _in_state(stack)
    (stacks,) = cluster.folder.part("pulumi", "state").glob(f".pulumi/stacks/{PROJECT}")
    attributes = stacks / f"{name}.json{'.gz' if 'gzip' in name else ''}.attrs"
    another_stacks = stacks / f"{name}.json.old.json.attrs"
    attributes.write_text("")
    another_stacks.write_text("")
    assert "failed to load checkpoint: EOF" in stack.pulumi("preview").stdout

    shown = cli("recover", stack.stack_file, env=stack.env)
    assert shown.returncode == 0 and f"Would: delete {attributes}" in shown.stdout, shown.stderr
    assert attributes.read_text() == ""
    recover(stack)

    assert _in_state(stack) == before != set()
    assert another_stacks.exists()
    stack.up()


@pytest.mark.long
def test_recover_refuses_while_an_update_runs_and_only_shows_without_yes(
    cluster, rehearse, tmp_path
):
    stack = rehearse("running", {**INFERA, "namespace": "running"})
    inject(cluster.folder, Injected("never-ready", {labels.ROLE: "worker"}))
    command = stack.command("up", "--yes", "--skip-preview")
    update = psutil.Popen(command, cwd=stack.path, env=stack.env, stdout=subprocess.DEVNULL)
    try:
        eventually(lambda: any(cluster.client.each(POD, "running", {labels.ROLE: "worker"})), 90)
        # A copy of the project stands for another machine, where no process shows.
        elsewhere = shutil.copytree(stack.path, tmp_path / "copy") / stack.stack_file.name
        for file, words in ((stack.stack_file, "running here"), (elsewhere, "running elsewhere")):
            refused = cli("recover", file, "--yes", env=stack.env)
            assert refused.returncode == 1 and words in refused.stderr, refused.stderr
    finally:
        for process in [update, *update.children(recursive=True)]:
            process.kill()
        update.wait()

    shown = cli("recover", stack.stack_file, env=stack.env)
    assert shown.returncode == 0 and "Would: release Pulumi's lock" in shown.stdout
    assert "locked" in stack.pulumi("destroy", "--yes", "--skip-preview").stdout
    recover(stack)
