"""The states that the embedded cluster cannot produce, and the ones that only look fatal."""

import asyncio

import pytest

from kimi_serving.kube import _waiting as waiting
from kimi_serving.kube._client import ClusterError
from kimi_serving.kube._diagnosis import fault_of
from kimi_serving.kube._faults import tidy
from kimi_serving.kube._rollout import watch
from kimi_serving.kube._waiting import Progress, WaitFailed, wait_until
from tests.kube.staged_cluster import (
    BACK_OFF,
    CLAIM,
    Cluster,
    at,
    engine,
    event,
    pod,
    unplaced,
    waits,
)
from tests.support import KUBERNETES_TARGETS, config_for, plan_of, target_id

pytestmark = pytest.mark.usefixtures("clock_stands_still")

FATAL = {
    "[unschedulable]": [
        [unplaced()],
        [unplaced(), pod("old", ready=True, revision="old")],
        [unplaced(), event("TriggeredScaleUp", last=-9), event("FailedScaleUp")],
    ],
    "[image-pull]": [
        [waits("InvalidImageName")],
        [waits("ErrImagePull", "no match for platform in manifest")],
        [waits("ImagePullBackOff"), event("Failed", "Failed to pull image: 401 Unauthorized")],
        [waits("ImagePullBackOff"), event("Failed", "Failed to pull image: i/o timeout", count=3)],
    ],
    "image disk": [[waits("ErrImagePull", "write /var/lib: no space left on device")]],
    "[container-config]": [[waits("CreateContainerConfigError", 'secret "s" not found')]],
    "[volume]": [
        [waits("ContainerCreating"), event("FailedMount", 'secret "s" not found', first=-15)],
        [waits("ContainerCreating"), event("FailedMount", "mount.nfs: timed out", first=-200)],
        [unplaced("unbound claims"), CLAIM, event("ProvisioningFailed", "no RWX", of="claim")],
    ],
    "| the latest run": [[pod(state=BACK_OFF, restarts=1)]],
    "no multinode orchestrator": [
        [
            engine(
                state="failed",
                conditions=[{"status": "False", "message": "no multinode orchestrator available"}],
            )
        ]
    ],
    "exceeded quota": [[engine(), event("FailedCreate", "exceeded quota", of="e-1-worker-5d")]],
    "[engine-gone]": [[]],
}
SLOW = {
    "loading": [pod()],
    "restarted once": [pod(restarts=1)],
    "backing off once": [pod(state=BACK_OFF)],
    "loading again after crashes before this update": [pod(restarts=4)],
    "old pod giving GPUs back": [unplaced(), pod("old", revision="old", deletionTimestamp=at(900))],
    "autoscaler": [unplaced(), event("TriggeredScaleUp")],
    "karpenter": [unplaced(), event("Nominated")],
    "volume being made": [
        unplaced("pod has unbound immediate PersistentVolumeClaims"),
        CLAIM,
        event("ProvisioningFailed", "rpc error: code = DeadlineExceeded", of="claim"),
    ],
    "one pull timed out": [waits("ErrImagePull"), event("Failed", "Failed to pull image: EOF")],
    "secret came late": [waits("ContainerCreating"), event("FailedMount", 'secret "s" not found')],
    "mounted since": [
        waits("ContainerCreating"),
        event("FailedMount", "timed out", first=-400, last=-9),
        event("Pulling"),
    ],
}


@pytest.mark.parametrize(
    ("says", "objects"), [(says, case) for says, cases in FATAL.items() for case in cases]
)
def test_a_dead_start_is_named_within_20_seconds(says, objects):
    assert says in Cluster().after(20, *objects)


@pytest.mark.parametrize("case", SLOW)
def test_a_slow_start_is_not_called_dead(case):
    assert Cluster().after(3600, *SLOW[case]) == ""


def test_patience_starts_again_when_a_sign_goes_away():
    cluster = Cluster()
    assert [cluster.after(15, item) for item in (unplaced(), pod(), unplaced())] == ["", "", ""]
    assert "[unschedulable]" in cluster.after(5, unplaced())


def test_without_the_right_to_read_events_it_still_judges_pods():
    cluster = Cluster()
    cluster.forbidden = ("Event", "PersistentVolumeClaim")
    assert "[unschedulable]" in cluster.after(20, unplaced())


def test_a_complaint_about_an_earlier_revision_is_not_the_cause():
    cluster, stale = Cluster(), event("FailedCreate", "exceeded quota", last=-200, of="e-1-w")
    assert cluster.after(60, engine(), stale) == ""
    assert "[no-pods]" in cluster.after(120, engine(), stale)


def test_only_deaths_during_the_wait_count_against_a_running_pod():
    cluster = Cluster()
    assert cluster.after(1, pod(restarts=3)) == cluster.after(1, pod(restarts=4)) == ""
    assert "| the run before" in cluster.after(0, pod(restarts=5))


def test_a_container_that_is_stopped_with_its_pod_has_not_crashed():
    cluster = Cluster()
    stopped = pod(state={"terminated": {"exitCode": 137}}, deletionTimestamp=at(900))
    history = [pod(), stopped, pod(uid="2"), pod(uid="2", restarts=1)]
    assert [cluster.after(1, engine(), item) for item in history] == [""] * 4


def test_a_dead_rank_is_fatal_unless_its_peers_start_again_too():
    stranded, together = Cluster(2, 2), Cluster(2, 2)
    for cluster in (stranded, together):
        cluster.after(1, pod("head"), pod("rank", ready=True))
    again = {"running": {"startedAt": at(0)}}
    rank = pod("rank", again, restarts=1, ready=True)
    assert "[rank-died]" in stranded.after(20, pod("head"), rank)
    assert together.after(600, pod("head", again, restarts=1), rank) == ""


def test_a_group_that_is_recreated_between_looks_is_noticed_the_second_time():
    cluster = Cluster(2, 2)
    said = [cluster.after(1, pod("a", uid=f"a{n}"), pod("b", uid=f"b{n}")) for n in range(3)]
    assert said[:2] == ["", ""]
    assert "[recreated]" in said[2]


def test_scaling_down_and_old_evictions_are_no_fault():
    cluster = Cluster()
    records = [{**pod(n), "status": {"phase": "Failed", "reason": "Evicted"}} for n in "xy"]
    assert cluster.after(1, *records, *map(pod, "abcd")) == ""
    assert cluster.after(600, *records, pod("a")) == ""


def test_a_caller_without_history_gets_only_what_is_certain():
    assert fault_of(Cluster(), pod(restarts=1)) is None
    assert fault_of(Cluster(), pod(state=BACK_OFF, restarts=1)).kind == "crash"
    assert fault_of(Cluster(), unplaced()).kind == "unschedulable"


def test_a_timeout_shows_the_log_and_the_gpus():
    cluster = Cluster(timeout=0)
    cluster.objects = [pod()]
    with pytest.raises(WaitFailed, match=r"(?s)load-timeout.*the latest run.*4 are still held"):
        asyncio.run(watch(cluster, cluster.rollout, print))


def _wait(monkeypatch, answers, timeout):
    """Each look takes ten seconds of a clock of the test's own."""
    clock = type("Clock", (), {"now": 0, "monotonic": lambda self: self.now})()
    monkeypatch.setattr(waiting, "time", clock)
    monkeypatch.setattr(waiting.asyncio, "sleep", lambda _, sleep=asyncio.sleep: sleep(0))

    def look():
        clock.now += 10
        if isinstance(answer := answers.pop(0), Exception):
            raise answer
        return answer

    asyncio.run(wait_until(look, timeout, print, "wait"))


def test_each_replica_gets_the_whole_timeout_and_a_flapping_one_does_not(monkeypatch):
    def steps(*counts):
        return [*(Progress(False, "", count) for count in counts), Progress(True, "")]

    _wait(monkeypatch, steps(1, 1, 2, 2, 3, 3), 15)
    with pytest.raises(WaitFailed, match="Gave up"):
        _wait(monkeypatch, steps(1, 0, 1, 0, 1), 15)


def test_a_refusal_is_ridden_out_only_while_it_may_be_a_restart(monkeypatch):
    down, refused = ClusterError("no answer"), ClusterError("forbidden", 403)
    _wait(monkeypatch, [down, down, refused, Progress(True, "")], 600)
    with pytest.raises(WaitFailed, match="forbidden"):
        _wait(monkeypatch, [refused, refused, Progress(True, "")], 600)


def test_a_log_is_shown_without_codes_bars_or_tokens():
    log = f"\x1b[31mERROR\x1b[0m hf_{'a' * 34}\n 10%\r 90%\r\n\n{'x' * 9000}\n"
    assert tidy(log) == f"ERROR [secret]\n 90%\n{'x' * 400}"


@pytest.mark.parametrize("target", KUBERNETES_TARGETS, ids=target_id)
def test_one_load_timeout_drives_the_probe_the_engine_and_the_wait(target):
    plan = plan_of(config_for(target), loadTimeout="5h")
    assert plan.engine.load_timeout_seconds == 18000

    def mains(value):
        if isinstance(value, dict) and value.get("name") == "main":
            yield value
        for child in value.values() if isinstance(value, dict) else value:
            yield from mains(child) if isinstance(child, dict | list) else ()

    containers = list(mains(plan.workload.engine))
    probes = [item["startupProbe"] for item in containers if "startupProbe" in item]
    assert {probe["periodSeconds"] * probe["failureThreshold"] for probe in probes} == {18000}
    env = [entry for item in containers for entry in item.get("env", [])]
    assert {e["value"] for e in env if "ENGINE_READY_TIMEOUT" in e["name"]} <= {"18000"}
