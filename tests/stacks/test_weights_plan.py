"""The cache, the download and the pre-pull, as they are rendered."""

import itertools

import pytest

from kimi_serving.components._base.names import digest
from kimi_serving.components._pre_pull.objects import confined_spec, pre_pulls
from kimi_serving.kube import _labels as labels
from kimi_serving.kube._client import NODE, POD, ClusterError
from kimi_serving.kube._objects import containers_of, dig, gpus_of, name_of
from tests.support import (
    DEV,
    GB300_PD,
    INFERA,
    INFERA_PD,
    KUBERNETES_TARGETS,
    config_for,
    env_of,
    plan_of,
    pod_of,
    problems_of,
    target_id,
)

ON_NODES = {"type": "hostPath", "path": "/mnt/nvme/", "nodes": ["gpu-b", "gpu-a"]}
REQUIRED = ("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")


def jobs_of(plan, role):
    return [
        item
        for item in plan.documents()
        if item["kind"] == "Job"
        and item["spec"]["template"]["metadata"]["labels"][labels.ROLE] == role
    ]


def pod_in(job):
    return job["spec"]["template"]["spec"]


def hosts_of(pod):
    return dig(pod, *REQUIRED, "nodeSelectorTerms", 0, "matchExpressions", -1, "values")


@pytest.mark.parametrize(
    ("config", "pods"),
    [
        (INFERA_PD, 4),
        ({**INFERA_PD, "weights": {"parallelism": 9}}, 9),
        ({**INFERA, "cache": {"accessMode": "ReadWriteOnce"}}, 1),
        (DEV, 1),
    ],
)
def test_the_download_is_one_indexed_job(config, pods):
    (job,) = jobs_of(plan_of(config), "download")
    spec = job["spec"]
    assert (spec["completionMode"], spec["completions"], spec["parallelism"]) == (
        "Indexed",
        pods,
        pods,
    )
    assert env_of(pod_in(job)["containers"][0])["PODS"] == str(pods)
    assert ("topologySpreadConstraints" in pod_in(job)) == (pods > 1)


def test_a_one_node_claim_is_first_mounted_where_the_workers_run():
    workers = {"nodeSelector": {"pool": "gpu"}, "nodes": ["gpu-a"]}
    (job,) = jobs_of(
        plan_of(INFERA, cache={"accessMode": "ReadWriteOnce"}, workers=workers), "download"
    )
    assert (pod_in(job)["nodeSelector"], hosts_of(pod_in(job))) == ({"pool": "gpu"}, ["gpu-a"])


def test_each_node_of_a_host_path_cache_gets_a_job_and_confines_the_engine():
    plan = plan_of(INFERA_PD, stack="n" * 36, cache={**ON_NODES, "type": "HOSTPATH"})
    jobs = jobs_of(plan, "download")
    assert [hosts_of(pod_in(job)) for job in jobs] == [["gpu-a"], ["gpu-b"]]
    assert hosts_of(pod_of(plan, "prefill")) == ["gpu-a", "gpu-b"]
    assert pod_of(plan, "frontend")["tolerations"] == pod_of(plan, "prefill")["tolerations"]
    assert len(jobs_of(plan, "resolve")) == 1
    names = [(item["kind"], name_of(item)) for item in plan.documents()]
    assert len(set(names)) == len(names)
    assert max(len(f"{name_of(job)}-0000") for job in jobs) <= 63
    assert plan.weights.cache.claim is None
    assert not jobs_of(plan_of(INFERA, cache=ON_NODES, weights={"revision": "a" * 40}), "resolve")


def test_nodes_whose_names_hash_alike_get_jobs_and_scripts_of_their_own():
    tags = {}
    pair = next(
        [tags[tag], node]
        for node in map("gpu-{}".format, itertools.count())
        if tags.setdefault(tag := digest(node, 5), node) != node
    )
    plan = plan_of(INFERA, cache={**ON_NODES, "nodes": pair})
    names = [(item["kind"], name_of(item)) for item in plan.documents()]
    assert len(set(names)) == len(names)


def test_a_writer_is_named_by_its_job_s_uid_and_not_by_the_stack():
    env = env_of(pod_in(jobs_of(plan_of(INFERA), "download")[0])["containers"][0])
    assert "controller-uid" in env["JOB_UID"]["fieldRef"]["fieldPath"]


def test_the_user_s_own_claim_is_not_rendered_and_keeps_its_files_group():
    plan = plan_of(INFERA, cache={"type": "existing", "claim": "theirs", "user": 1234})
    assert "PersistentVolumeClaim" not in [item["kind"] for item in plan.documents()]
    pod = pod_in(jobs_of(plan, "download")[0])
    assert pod["volumes"][-1]["persistentVolumeClaim"] == {"claimName": "theirs"}
    assert pod["containers"][0]["securityContext"]["runAsUser"] == 1234
    assert "securityContext" not in pod


def test_only_certificates_reach_the_pod():
    certificate = "-----BEGIN CERTIFICATE-----\nQUJD\n-----END CERTIFICATE-----\n"
    weights = {
        "ca": certificate + certificate.replace("CERTIFICATE", "PRIVATE KEY"),
        "proxy": "http://p:3128",
    }
    env = env_of(pod_in(jobs_of(plan_of(INFERA, weights=weights), "download")[0])["containers"][0])
    assert (env["HUB_CA"], env["HTTPS_PROXY"]) == (certificate, "http://p:3128")


@pytest.mark.parametrize(
    ("more", "key"),
    [
        ({"cache": {"type": "existing"}}, "cache.claim"),
        ({"cache": {"claim": "theirs"}}, "cache.claim"),
        ({"cache": {**ON_NODES, "storageClass": "fast"}}, "cache.storageClass"),
        ({"cache": {**ON_NODES, "nodes": []}}, "cache.nodes"),
        ({"cache": {"type": "hostPath", "nodes": ["a"]}}, "cache.path"),
        *(({"cache": {**ON_NODES, "path": path}}, "cache.path") for path in ("/", "a", "/a/../b")),
        ({"cache": ON_NODES, "workers": {"nodes": ["gpu-c"]}}, "workers.nodes"),
        ({"cache": ON_NODES, "weights": {"parallelism": 2}}, "weights.parallelism"),
        ({"weights": {"parallelism": 0}}, "weights.parallelism"),
        ({"weights": {"ca": "/etc/ca.pem"}}, "weights.ca"),
    ],
)
def test_a_mistake_is_refused_under_its_key(more, key):
    assert key in problems_of(INFERA, **more)


@pytest.mark.parametrize("target", KUBERNETES_TARGETS, ids=target_id)
def test_the_pre_pull_has_a_pod_for_each_engine_pod_and_holds_no_gpu(target):
    plan = plan_of(config_for(target))
    jobs, groups = jobs_of(plan, "pre-pull"), plan.workload.groups
    assert sum(job["spec"]["completions"] for job in jobs) == sum(group.pods for group in groups)
    pulled = {item["image"] for job in jobs for item in pod_in(job)["containers"]}
    assert pulled == {item["image"] for group in groups for item in containers_of(group.spec)}
    for job in jobs:
        assert job["spec"]["activeDeadlineSeconds"]
        assert not gpus_of(pod_in(job))
        assert not {"resourceClaims", "hostNetwork", "volumes"} & set(pod_in(job))
        assert "podAffinity" not in pod_in(job).get("affinity", {})
    placements = [
        [pod.get(key) for key in ("nodeSelector", "tolerations")] for pod in map(pod_in, jobs)
    ]
    assert all(
        [g.spec.get("nodeSelector"), g.spec.get("tolerations")] in placements for g in groups
    )


@pytest.mark.parametrize("more", [{"paused": True}, {"weights": {"prePull": False}}])
def test_the_pre_pull_can_be_off(more):
    assert not jobs_of(plan_of(GB300_PD, **more), "pre-pull")


class Nodes:
    def __init__(self, gpus, pods=()):
        self.nodes = [
            {"metadata": {"name": name}, "status": {"allocatable": {"amd.com/gpu": str(count)}}}
            for name, count in gpus.items()
        ]
        self.pods = pods

    def get(self, *_):
        return None

    def each(self, kind, **_):
        if kind == NODE and not self.nodes:
            raise ClusterError("forbidden", 403)
        return self.pods if kind == POD else self.nodes


def test_the_pre_pull_is_aimed_at_nodes_with_free_gpus_and_never_at_random():
    def holder(owner, node):
        containers = [{"resources": {"limits": {"amd.com/gpu": "1"}}}]
        metadata = {"namespace": "ns", "labels": {labels.NAME: owner}}
        return {"metadata": metadata, "spec": {"nodeName": node, "containers": containers}}

    pull = pre_pulls("me", "ns", plan_of(INFERA).workload)["worker"]
    cluster = Nodes(
        {"cpu": 0, "free": 8, "ours": 8, "busy": 8}, [holder("me", "ours"), holder("x", "busy")]
    )
    assert hosts_of(confined_spec(lambda: cluster, pull)["template"]["spec"]) == ["free", "ours"]
    assert confined_spec(lambda: Nodes({}), pull)["suspend"] is True
