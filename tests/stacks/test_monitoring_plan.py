"""What `monitoring.alerts` and `monitoring.dashboard` render, refuse and warn of."""

import json

import pytest

from kimi_serving.components._endpoint.objects import endpoint_objects
from kimi_serving.stacks._checks.review import review
from tests.support import (
    INFERA,
    K26,
    KUBERNETES_TARGETS,
    config_for,
    plan_of,
    problems_of,
    target_id,
)

BOTH = {"alerts": True, "dashboard": True}
GPU_TARGETS = [target for target in KUBERNETES_TARGETS if target.gpu != "cpu"]
INFERA_SGLANG = {**INFERA, "topology": "disaggregated", "engine": "sglang"}


def rendered(config=INFERA, **more):
    """What `monitoring` adds."""
    with_it, without = (
        endpoint_objects(plan_of(config, **more | switch).endpoint)
        for switch in ({}, {"monitoring": False})
    )
    return {item["kind"]: item for item in with_it if item not in without}


def rules_of(objects, kind):
    return [r for r in objects["PrometheusRule"]["spec"]["groups"][0]["rules"] if kind in r]


def test_each_switch_adds_its_own_objects():
    assert set(rendered(monitoring=True)) == {"PodMonitor"}
    alerts, board = (rendered(monitoring={key: True}) for key in BOTH)
    assert "ConfigMap" not in alerts and rules_of(alerts, "alert")
    assert rules_of(board, "record") == rules_of(alerts, "record") and not rules_of(board, "alert")
    assert board["ConfigMap"]["metadata"]["labels"]["grafana_dashboard"] == "1"


def test_a_paused_stack_keeps_its_dashboard_and_sets_no_alert():
    objects = rendered(monitoring=BOTH, paused=True)
    assert "ConfigMap" in objects and rules_of(objects, "record") and not rules_of(objects, "alert")


def test_labels_and_the_runbook_are_the_users():
    alerts = {"labels": {"team": "ml", "severity": "page"}, "runbookUrl": "https://wiki.test/a"}
    monitoring = {
        "labels": {"release": "kps"},
        "alerts": alerts,
        "dashboard": {"labels": {"a": "b"}},
    }
    objects = rendered(monitoring=monitoring)
    assert objects["PrometheusRule"]["metadata"]["labels"]["release"] == "kps"
    assert set(objects["ConfigMap"]["metadata"]["labels"]) == {"a", "kimi-serving/name"}
    first = rules_of(objects, "alert")[0]
    assert first["labels"] == alerts["labels"]
    assert first["annotations"]["runbook_url"] == "https://wiki.test/a#kiminoreadyworker"


def test_two_stacks_dashboards_do_not_collide():
    files = [rendered(monitoring=BOTH, namespace=name)["ConfigMap"]["data"] for name in "ab"]
    assert len({key for file in files for key in file}) == 2
    assert len({json.loads(text)["uid"] for file in files for text in file.values()}) == 2


@pytest.mark.parametrize(
    ("monitoring", "key"),
    [
        ({"alerts": {"runbookUrl": "https://a/{{ .Value }}"}}, "monitoring.alerts.runbookUrl"),
        ({"alerts": {"labels": {"team": "{{ x }}"}}}, "monitoring.alerts.labels.team"),
        ({"alerts": {"labels": {"track": "x"}}}, "monitoring.alerts.labels.track"),
        ({"alerts": {"errorPercent": 100}}, "monitoring.alerts.errorPercent"),
        ({"alerts": "sometimes"}, "monitoring.alerts"),
        ({"dashboard": True, "interval": "5m"}, "monitoring.interval"),
    ],
)
def test_refusals(monitoring, key):
    assert list(problems_of(INFERA, monitoring=monitoring)) == [key]


@pytest.mark.parametrize("target", GPU_TARGETS, ids=target_id)
def test_alerts_work_on_every_target_but_inferas_sglang_and_change_no_pod(target):
    config = config_for(target)
    is_silent = (target.platform, target.keys["engine"]) == ("infera", "sglang")
    assert bool(problems_of(config, monitoring=BOTH)) == is_silent
    assert plan_of(config, monitoring=BOTH).workload.engine == plan_of(config).workload.engine


def test_the_preview_names_the_flag_without_which_there_are_no_metrics():
    found = review(plan_of(INFERA_SGLANG, monitoring=True), offline=True).problems
    keys = {p.key for p in found if p.severity == "warning" and "metrics" in p.message}
    assert keys == set(problems_of(INFERA_SGLANG, monitoring=BOTH))
    assert keys and all(key.endswith(".args.enable-metrics") for key in keys)
    assert not problems_of(
        INFERA_SGLANG, monitoring=BOTH, workers={"args": {"enable-metrics": True}}
    )
    silenced = {"args": {"disable-log-stats": True}}
    assert list(problems_of(INFERA, monitoring=BOTH, workers=silenced)) == [
        "workers.args.disable-log-stats"
    ]


def test_scaling_by_requests_is_refused_where_nothing_reports_them():
    scaled = {"autoscaling": {"max": 2, "requests": 8}}
    config = {**K26, "monitoring": {"namespace": "watch"}}
    assert not problems_of(config, workers=scaled)
    silenced = {**scaled, "args": {"disable-log-stats": True}}
    assert list(problems_of(config, workers=silenced)) == ["workers.args.disable-log-stats"]
