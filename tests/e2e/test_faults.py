"""Each fault under a real `pulumi up`. One deployed stack suffers them in turn."""

import json
import os
import signal
import subprocess

import psutil
import pytest

from kimi_serving.kube import _labels as labels
from kimi_serving.kube._client import DEPLOYMENT, POD
from kimi_serving.kube._objects import condition, container_statuses, is_ready, name_of
from kimi_serving.rehearsal._faults import Injected, inject
from kimi_serving.rehearsal._processes import session_members
from kimi_serving.rehearsal._rehearse import Rehearsal, remove_gpu_nodes, remove_left_operators
from tests.fault_scenarios import GATED, WORKER_FAULTS, failed_up
from tests.support import INFERA, cli, deployed_plan, eventually

long = pytest.mark.long

# A short budget shortens the watch's patience too, here to 5 s.
CONFIG = {
    **INFERA,
    "namespace": "faults",
    "loadTimeout": "50s",
    "smoke": {"checks": ["text"]},
    # The preview would refuse some of these faults, which can also arise after it.
    "checks": {"skip": ["capacity", "hardware", "spare-gpus", "named-objects"]},
}
WORKER = {labels.NAME: "faults", labels.ROLE: "worker"}
ROUTER = {labels.NAME: "faults", labels.ROLE: "frontend"}


@pytest.fixture(scope="module")
def deployed(cluster):
    stack = Rehearsal(cluster, "faults")
    yield stack
    inject(cluster.folder)
    stack.destroy()
    remove_left_operators(cluster)
    remove_gpu_nodes(cluster)


@pytest.fixture
def stack(cluster, deployed):
    yield deployed
    inject(cluster.folder)


def _stage(stack, revision, **more):
    stack.stage({**CONFIG, "workers": {"env": {"SCENARIO": revision}}, **more})


def _new_worker(stack):
    new = deployed_plan(stack).workload.groups[-1].labels
    return eventually(lambda: next(stack.cluster.client.each(POD, "faults", new), None))


def _start_up(stack):
    return subprocess.Popen(
        stack.command("up", "--yes", "--skip-preview"),
        cwd=stack.path,
        env=stack.env,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )


def _read_until(update, text):
    assert any(text in line for line in update.stdout), f"the update never said {text!r}"


@pytest.mark.parametrize(
    "scenario",
    [
        pytest.param(s, id=s.name, marks=[] if s.name == "crash" else [long])
        for s in [*WORKER_FAULTS, GATED]
    ],
)
def test_a_worker_fault_fails_the_update_with_its_cause(cluster, stack, scenario):
    stack.stage({**CONFIG, "workers": scenario.overrides()})
    inject(cluster.folder, *scenario.injected(deployed_plan(stack).workload))
    assert "Gave up" not in failed_up(stack, *scenario.says)
    if scenario.name in ("crash", "rejected"):
        done = cli("status", stack.stack_file, "--json", env=stack.env)
        status = json.loads(done.stdout)
        assert (done.returncode, status["state"], status["matchesFile"]) == (1, "failing", False)
        assert scenario.says[0] in [f"[{fault['kind']}]" for fault in status["faults"]]


@long
def test_ctrl_c_stops_cleanly_and_the_next_up_rides_out_a_restart_of_pod_and_api(cluster, stack):
    _stage(stack, "patient")
    inject(cluster.folder, Injected("never-ready", WORKER))
    update = _start_up(stack)
    _read_until(update, "worker 0/1 ready, 1 loading")
    os.killpg(update.pid, signal.SIGINT)
    assert "Traceback" not in update.communicate(timeout=20)[0]
    assert update.returncode != 0
    worker = _new_worker(stack)

    update = _start_up(stack)
    _read_until(update, "worker 0/1 ready, 1 loading")
    inject(cluster.folder, Injected("never-ready", WORKER), Injected("crash", WORKER, times=1))
    _read_until(update, "loading after a restart")
    ours = session_members(cluster.folder.session)
    server = next(process for process in ours if process.name() == "kube-apiserver")
    # The supervisor could have it listening again between two looks of the watch.
    supervisor = server.parent()
    supervisor.suspend()
    try:
        server.kill()
        _read_until(update, "cannot reach the cluster")
    finally:
        supervisor.resume()
    inject(cluster.folder)
    output = update.communicate(timeout=120)[0]
    assert update.returncode == 0, output
    assert "Smoke test passed: text" in output
    assert not psutil.pid_exists(server.pid)
    survivor = _new_worker(stack)
    assert survivor["metadata"]["uid"] == worker["metadata"]["uid"]
    assert container_statuses(survivor)[-1]["restartCount"] == 1


@long
def test_a_start_slower_than_the_progress_deadline_succeeds_and_so_does_a_wordy_model(
    cluster, stack
):
    _stage(stack, "slow")
    inject(cluster.folder, Injected("never-ready", WORKER), Injected("overthink", ROUTER))
    update = _start_up(stack)
    _new_worker(stack)
    name = f"{deployed_plan(stack).workload.name}-worker"
    # The real deadline is ten minutes. The real controller enforces this one just the same.
    cluster.client.patch(DEPLOYMENT, name, "faults", {"spec": {"progressDeadlineSeconds": 2}})
    eventually(
        lambda: (
            condition(cluster.client.get(DEPLOYMENT, name, "faults"), "Progressing")["reason"]
            == "ProgressDeadlineExceeded"
        )
    )
    _read_until(update, "1 loading")
    inject(cluster.folder, Injected("overthink", ROUTER))
    output = update.communicate(timeout=120)[0]
    assert update.returncode == 0, output
    assert is_ready(_new_worker(stack))


@long
def test_ready_pods_and_a_dead_endpoint_fail_and_the_next_up_asks_again(cluster, stack):
    smoke = {"checks": ["text"], "settleTimeout": "1s", "requestTimeout": "2s"}
    _stage(stack, "slow", smoke=smoke)
    inject(cluster.folder, Injected("unregistered", WORKER))
    failed_up(stack, "the model list at", "is empty")
    inject(cluster.folder, Injected("hang", ROUTER))
    failed_up(stack, "text: ", "hung: no complete answer within 2 s")


@long
def test_text_that_works_does_not_hide_an_image_that_does_not(stack):
    _stage(stack, "slow")
    # A rehearsal leaves out what the small model cannot do. Here that is the fault.
    stack.require("config", "set", "--path", "kimi-serving:smoke.checks[1]", "image")
    failed_up(stack, "image: ", "Passed: text")


@long
def test_a_deleted_pod_that_keeps_its_gpus_is_named(cluster, stack):
    _stage(stack, "stuck")
    inject(cluster.folder, Injected("slow-stop", WORKER, seconds=600))
    for pod in cluster.client.each(POD, "faults", WORKER):
        cluster.client.delete(POD, name_of(pod), "faults", gracePeriodSeconds=1)
    failed_up(stack, "[stuck-terminating]", "still holds 8 GPUs", "rocm-smi --showpids")


@long
def test_an_evicted_operator_fails_an_update_whose_old_pods_stay_ready(cluster, stack):
    _stage(stack, "slow")
    stack.up()
    _stage(stack, "orphaned")
    operator = {"kimi-serving/stand-in": "infera"}
    inject(
        cluster.folder,
        Injected("evict", operator, times=1),
        Injected("never-ready", operator),
    )
    eventually(lambda: not any(map(is_ready, cluster.client.each(POD, labels=operator))))
    failed_up(stack, "[operator-down]", "Evicted", "image disk", "no more replicas are stopped")
    assert [is_ready(pod) for pod in cluster.client.each(POD, "faults", WORKER)] == [True]
