"""Real KEDA scales a role by what a real Prometheus scrapes from its pods."""

from kimi_serving.components._scaling.objects import SCALED_OBJECT
from kimi_serving.kube._objects import is_ready
from kimi_serving.rehearsal._endpoint import define_kind
from tests.mocks.keda import HPA, hpa_of
from tests.mocks.prometheus import PAST_KEEP_ALIVE, POD_MONITOR, RULE, Prometheus
from tests.real.harness.controllers import keda
from tests.real.harness.layout import HOST
from tests.real.stacks import SCRIPTED
from tests.streaming_clients import StreamingClients
from tests.support import eventually

SCALING = {"max": 2, "requests": 4, "scaleUpAfter": "3s", "scaleDownAfter": "6s"}


def test_a_replica_is_added_under_load_and_removed_afterwards(real_cluster, stack, tmp_path):
    def settles_at(count):
        def look():
            pods = stack.workers()
            return len(pods) == count and all(map(is_ready, pods.values())) and set(pods)

        return eventually(look, 180)

    def has_a_metric():
        hpas = stack.client.each(HPA, stack.namespace)
        reasons = [item["reason"] for hpa in hpas for item in hpa["status"].get("conditions", [])]
        return "ValidMetricFound" in reasons

    for kind in (POD_MONITOR, RULE):
        define_kind(stack.client, kind)
    with keda(), Prometheus(real_cluster, tmp_path, HOST) as prometheus:
        scaled = {"monitoring": {"prometheusUrl": prometheus.url, **PAST_KEEP_ALIVE}}
        stack.up(SCRIPTED, scaled, {"workers": {"autoscaling": SCALING}})
        prometheus.reload()
        with StreamingClients(stack, 1) as night:
            eventually(has_a_metric, 180)
            first = settles_at(1)
            with StreamingClients(stack, 8) as day:
                grown = settles_at(2)
                stack.require("preview", "--expect-no-changes")
            last = settles_at(1)

    assert first < grown > last
    assert not night.lost and not day.lost

    # The stand-in, which the embedded cluster uses, makes the same HPA.
    (scaled_object,) = stack.client.each(SCALED_OBJECT, stack.namespace)
    (real,), ours = stack.client.each(HPA, stack.namespace), hpa_of(scaled_object)
    for direction in real["spec"]["behavior"].values():
        del direction["selectPolicy"]  # The API server's default.
    assert (real["metadata"]["name"], real["spec"]) == (ours["metadata"]["name"], ours["spec"])
