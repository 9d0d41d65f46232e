"""Autoscaling by schedule: who owns the count, on Infera and behind Dynamo's adapter."""

import base64
import json
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
import yaml

from kimi_serving.components._scaling.objects import CRON_JOB
from kimi_serving.kube import _labels as labels
from kimi_serving.kube._client import POD, Kind
from kimi_serving.kube._objects import is_ready
from kimi_serving.operations._status import read_status
from kimi_serving.rehearsal._faults import Injected, inject
from tests.support import INFERA, K26, eventually

pytestmark = pytest.mark.long

ALWAYS = {"start": "* * * * *", "end": "0 0 29 2 *", "replicas": 2}
NEVER = {"start": "0 0 29 2 *", "end": "* * * * *", "replicas": 3}


def scheduled(*windows, least=1):
    return {"workers": {"autoscaling": {"min": least, "max": 3, "schedule": list(windows)}}}


def workers(stack):
    pods = stack.cluster.client.each(POD, stack.plan.namespace, {labels.ROLE: "worker"})
    return {pod["metadata"]["uid"] for pod in pods if is_ready(pod)}


def run_cron_job(stack, folder, **changes):
    """As its pod would, with its service account's token."""
    client, namespace = stack.cluster.client, stack.plan.namespace
    (job,) = client.each(CRON_JOB, namespace)
    pod = job["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    account = Kind("v1", "ServiceAccount").path(namespace, pod["serviceAccountName"])
    token = client.request("POST", f"{account}/token", {"spec": {}})["status"]["token"]
    (folder / "token").write_text(token)
    (cluster,) = yaml.safe_load(stack.cluster.folder.kubeconfig.read_text())["clusters"]
    (folder / "ca.crt").write_bytes(
        base64.b64decode(cluster["cluster"]["certificate-authority-data"])
    )
    env = {item["name"]: item["value"] for item in pod["containers"][0]["env"]} | {
        "KUBERNETES_SERVICE_HOST": "127.0.0.1",
        "KUBERNETES_SERVICE_PORT": str(urlsplit(client.server).port),
        "ACCOUNT_FOLDER": str(folder),
        "RESULT_FILE": str(folder / "result"),
    }
    script = [sys.executable, "-m", "kimi_serving.components._scripts.worker.schedule"]
    subprocess.run(script, env=env | changes, check=True)


def test_on_infera_a_cron_job_sets_the_count(cluster, rehearse, tmp_path):
    inject(cluster.folder, Injected("paced"))
    config = {**INFERA, "namespace": "schedule"}
    stack = rehearse("schedule", config | {"workers": {"replicas": 2}})
    stack.up()
    first = workers(stack)

    assert "Restarts: none" in rehearse("schedule", config | scheduled(ALWAYS, NEVER)).up()
    assert workers(stack) == first
    run_cron_job(
        stack, tmp_path, WINDOWS=json.dumps([{**ALWAYS, "timezone": "UTC", "replicas": 3}])
    )
    eventually(lambda: len(workers(stack)) == 3)
    status = read_status(stack.plan, cluster.client).fields
    assert (status["state"], status["drift"]) == ("ready", [])
    stack.require("preview", "--refresh", "--expect-no-changes")
    run_cron_job(stack, tmp_path)
    kept = eventually(lambda: len(found := workers(stack)) == 2 and found)
    assert read_status(stack.plan, cluster.client).fields["matchesFile"]

    rehearse("schedule", config | {"workers": {"replicas": 2}}).up()
    assert workers(stack) == kept and not list(cluster.client.each(CRON_JOB, "schedule"))


def test_on_dynamo_a_new_engine_starts_with_the_old_ones_count(cluster, rehearse):
    inject(cluster.folder, Injected("paced"))
    config = {**K26, "namespace": "adapter", "rollout": {"strategy": "blueGreen", "drain": "1s"}}
    stack = rehearse("adapter", config | scheduled(NEVER, least=2))
    stack.up()
    assert len(workers(stack)) == 2
    target = stack.plan.scalers[0].target
    cluster.client.patch(Kind.of(target), target["name"], "adapter", {"spec": {"replicas": 3}})
    old = eventually(lambda: len(found := workers(stack)) == 3 and found)

    changed = scheduled(NEVER, least=2)["workers"] | {"env": {"A": "1"}}
    assert "GPUs: 24 -> 24" in rehearse("adapter", config | {"workers": changed}).up()
    assert len(workers(stack)) == 3 and not workers(stack) & old
