"""Simulated pods stop as real ones do. `tests/real/` holds the real side of each case."""

import time

import pytest

from kimi_serving.kube._client import POD
from kimi_serving.kube._objects import is_deleting, is_ready, name_of
from tests.support import K26, eventually
from tests.user_cluster import UserCluster

HOOKS = {"exec": {"command": ["sleep", "3"]}, "sleep": {"seconds": 3}}


@pytest.mark.parametrize("handler", HOOKS)
def test_an_idle_pod_sleeps_through_the_pre_stop_of_any_container(cluster, handler):
    site = UserCluster(cluster, "pre-stop")
    hook = {"preStop": {handler: HOOKS[handler]}}
    containers = [{"name": "a", "image": "app"}, {"name": "b", "image": "app", "lifecycle": hook}]
    site.put(POD, handler, spec={"containers": containers})
    eventually(lambda: is_ready(site.client.get(POD, handler, site.namespace)))

    asked = time.monotonic()
    site.client.delete(POD, handler, site.namespace)
    eventually(lambda: not site.client.get(POD, handler, site.namespace))

    assert time.monotonic() - asked >= 3


@pytest.mark.long
def test_a_leader_worker_set_stops_the_other_rank_when_the_leader_has_gone(cluster, rehearse):
    two_pods = {**K26, "model": "kimi-k3", "platform": "kubernetes", "namespace": "ranks"}
    rehearse("ranks", {**two_pods, "rollout": {"drain": "3s"}}).up()

    def pods():
        ranks = cluster.client.each(POD, "ranks", "leaderworkerset.sigs.k8s.io/name")
        return {pod["metadata"]["uid"]: pod for pod in ranks}

    leader, other = sorted(pods(), key=lambda uid: name_of(pods()[uid]))
    cluster.client.delete(POD, name_of(pods()[leader]), "ranks")

    while leader in (found := pods()):
        assert not is_deleting(found[other])
    eventually(lambda: other not in pods())
    eventually(lambda: sum(map(is_ready, pods().values())) == 2)
