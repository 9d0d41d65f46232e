"""A real Prometheus scrapes simulated pods by our PodMonitor, and answers the dashboard."""

import json
import math

import pytest

from kimi_serving.kube import _labels as labels
from kimi_serving.kube._client import CONFIG_MAP, POD
from kimi_serving.kube._objects import name_of
from kimi_serving.rehearsal._faults import Injected, inject
from kimi_serving.stacks._config.secrets import Secret
from tests.mocks.prometheus import Prometheus
from tests.support import GB300_PD, INFERA, QUESTION, eventually

CANARY = {
    "rollout": {"strategy": "blueGreen", "drain": "1s"},
    "apiKeys": Secret(),
    "canary": {"weight": 50, "workers": {"env": {"A": "1"}}},
}
CASES = {"infera": {**INFERA, **CANARY}, "dynamo": {**GB300_PD, "engine": "sglang"}}
MONITORING = {"namespace": "watch", "alerts": True, "dashboard": True}


def queries_of(cluster, name):
    [text] = cluster.client.get(CONFIG_MAP, f"{name}-dashboard", "watched")["data"].values()
    return [target["expr"] for panel in json.loads(text)["panels"] for target in panel["targets"]]


@pytest.mark.long
@pytest.mark.parametrize("platform", CASES)
def test_every_dashboard_query_returns_data(cluster, rehearse, tmp_path, platform):
    inject(cluster.folder, Injected("paced"))
    config = {**CASES[platform], "namespace": "watched", "monitoring": MONITORING}
    stack = rehearse("watched", config)
    stack.up()
    question = {**QUESTION, "model": stack.outputs()["servedModel"]}
    queries = queries_of(cluster, "watched")
    assert len(queries) > 10
    every_track = {"stable", "canary"} if "canary" in config else {"stable"}

    with Prometheus(cluster, tmp_path) as prometheus:

        def tracks(expr):
            return {own["track"] for own, value in prometheus.query(expr) if math.isfinite(value)}

        def all_answer():
            stack.ask(question)
            return all(tracks(expr) == every_track for expr in queries)

        eventually(all_answer)
        ready = prometheus.query(
            'sum by (kimi_serving_role) (kimi_serving:worker_ready{track="stable"})'
        )
        workers = {g.role: g.replicas for g in stack.plan.workload.groups if g.gpus}
        assert {own["kimi_serving_role"]: value for own, value in ready} == workers
        assert prometheus.query("up == 0") == []
        [group] = prometheus.get("rules")["groups"]
        assert {rule["health"] for rule in group["rules"]} == {"ok"}
        assert prometheus.query('ALERTS{severity!="info"}') == []

        inject(cluster.folder, Injected("paced"), Injected("never-ready"))
        for role in workers:
            own = {labels.NAME: "watched", labels.ROLE: role}
            for pod in cluster.client.each(POD, "watched", own):
                cluster.client.delete(POD, name_of(pod), "watched")
        eventually(lambda: tracks('ALERTS{alertname="KimiNoReadyWorker"}') == every_track)
