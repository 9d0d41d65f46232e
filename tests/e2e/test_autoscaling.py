"""A real Prometheus and the real HPA controller scale a role, while clients stream throughout."""

import contextlib

import pytest

from kimi_serving.kube import _labels as labels
from kimi_serving.kube._client import POD
from kimi_serving.kube._objects import dig, is_ready
from kimi_serving.operations._status import read_status
from kimi_serving.rehearsal._faults import Injected, inject
from tests.mocks.keda import HPA, Keda
from tests.mocks.prometheus import PAST_KEEP_ALIVE, Prometheus
from tests.streaming_clients import StreamingClients
from tests.support import K26, eventually

CASES = {"deployment": {**K26, "platform": "kubernetes", "engine": "vllm"}, "adapter": K26}
SCALING = {"max": 4, "requests": 20, "scaleUpAfter": "3s", "scaleDownAfter": "6s"}
# Each on top of those before it: 4, 30 and 74 requests in flight ask for 1, 2 and 4 replicas.
NIGHT, DAY, RUSH = 4, 26, 44


@pytest.mark.parametrize("case", ["deployment", pytest.param("adapter", marks=pytest.mark.long)])
def test_a_role_follows_its_load(cluster, rehearse, tmp_path, case):
    inject(cluster.folder, Injected("paced", seconds=2))
    client, namespace, groups = cluster.client, f"scaled-{case}", []

    def stage(**workers):
        monitoring = {"prometheusUrl": prometheus.url, **PAST_KEEP_ALIVE}
        more = {"monitoring": monitoring, "workers": workers}
        return rehearse("scaled", {**CASES[case], "namespace": namespace, **more})

    def workers():
        """Each pod, with whether it is Ready and how often it has restarted."""
        pods = client.each(POD, namespace, {labels.ROLE: "worker"})
        return {
            (
                p["metadata"]["uid"],
                is_ready(p),
                dig(p, "status", "containerStatuses", 0, "restartCount"),
            )
            for p in pods
        }

    def settled_at(count):
        def look():
            found = workers()
            return len(found) == count and all(ready for _, ready, _ in found) and found

        return eventually(look, 90)

    def hpa_says(reason):
        conditions = [
            c for h in client.each(HPA, namespace) for c in h["status"].get("conditions", [])
        ]
        return reason in [condition["reason"] for condition in conditions]

    def load(count):
        groups.append(StreamingClients(stack, count))
        return groups[-1]

    with contextlib.ExitStack() as running:
        prometheus = running.enter_context(Prometheus(cluster, tmp_path))
        running.enter_context(Keda(client, tmp_path))
        stack = stage(replicas=2)
        stack.up()
        prometheus.reload()
        first = settled_at(2)
        running.enter_context(load(NIGHT))

        with load(DAY):
            assert "Restarts: none" in stage(autoscaling=SCALING).up()
            eventually(lambda: hpa_says("ValidMetricFound"))
            assert workers() == first

            with load(RUSH):
                grown = settled_at(3)
                assert grown > first
                # The load asks for a fourth, which must wait until the third has had time to load.
                eventually(lambda: hpa_says("ScaleUpLimit"))
                stack.require("up", "--yes", "--skip-preview", "--expect-no-changes")
                stack.require("preview", "--refresh", "--expect-no-changes")
                status = read_status(stack.plan, client).fields
                assert (status["state"], status["drift"]) == ("ready", [])
                assert workers() == grown

        last = settled_at(1)
        assert last < grown

        assert "Restarts: none" in stage(replicas=2).up()
        eventually(lambda: not list(client.each(HPA, namespace)))
        assert settled_at(2) > last

    outcomes = [outcome for group in groups for outcome in group.outcomes]
    print(f"\n{case}: 2 -> 3 -> 1 -> 2 replicas, {len(outcomes)} requests")
    assert [group.lost for group in groups] == [{}] * 3
