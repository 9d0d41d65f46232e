"""With the changelog's keys, a released stack file renders its pods, claims and Services."""

import json
from dataclasses import replace

import pytest
import yaml

from kimi_serving.components._weights.args import WeightDownloadArgs
from kimi_serving.kube import _labels as labels
from kimi_serving.kube._engines import revisions_of
from kimi_serving.kube._objects import name_of
from kimi_serving.stacks._change.names import named_as_in_state
from kimi_serving.stacks._config.stack import read_stack_file
from kimi_serving.stacks._config.state import StackState
from kimi_serving.stacks._plan.kubernetes.plan import DeployedNames
from kimi_serving.stacks._plan.planner import plan_stack
from tests.upgrade.record import RECORDS, long_lived
from tests.upgrade.releases import RELEASES, keeping_pods

CASES = [
    pytest.param(case, id=f"{release}-{case['name']}")
    for release in RELEASES
    for case in map(json.loads, (RECORDS / f"{release}.jsonl").read_text().splitlines())
]


@pytest.mark.parametrize("case", CASES)
def test_it_renders_as_it_did(case, tmp_path, monkeypatch):
    file = tmp_path / "Pulumi.released.yaml"
    config = keeping_pods(yaml.safe_load(case["stackFile"])["config"])
    file.write_text(yaml.safe_dump({"config": config}))
    if config["weights"]["checkAtStart"] and config["weights"].get("source", "").startswith("/"):
        # These restart once, to check a restarted container too. Nothing else of them may change.
        monkeypatch.setattr(WeightDownloadArgs, "has_originals", False)
    assert case["objects"]
    plan, released = plan_stack(read_stack_file(file)), case["objects"]
    engines = [item for item in released.values() if revisions_of(item)]
    if config["rollout"]["drain"]:
        # These restart once, for a drain that ends early. Nothing else of them may change.
        suffixes = [name_of(item).rpartition("-")[2] for item in engines]
        plan = plan.named(DeployedNames(*suffixes))
    else:
        state = StackState("id", engines=engines)
        plan = named_as_in_state(replace(plan, stack=replace(plan.stack, state=state)))
    rendered = long_lived(plan.documents())
    for name, item in released.items():
        if name == f"Service {plan.name}" and not plan.endpoint.is_guarded:
            # The proxy now stands behind this address, and the engine behind another Service.
            assert rendered[name]["spec"]["ports"][0]["port"] == item["spec"]["ports"][0]["port"]
            assert rendered[f"{name}-stable"]["spec"] == item["spec"]
        elif config["rollout"]["drain"]:
            assert without_drain(rendered[name]) == without_drain(item)
        else:
            assert rendered[name] == item
    assert {name.partition(" ")[0] for name in rendered.keys() - released.keys()} == {"Service"}


def without_drain(content):
    if isinstance(content, list):
        return [without_drain(item) for item in content if not _is_drain_variable(item)]
    if not isinstance(content, dict):
        return content
    of_the_drain = ("preStop", "finalizers", labels.REVISION)
    kept = {k: without_drain(v) for k, v in content.items() if k not in of_the_drain}
    return {key: value for key, value in kept.items() if value not in ({}, [])}


def _is_drain_variable(item):
    name = item.get("name", "") if isinstance(item, dict) else ""
    return "_SHUTDOWN_" in name or name == "INFERA_DRAIN_TIMEOUT"
