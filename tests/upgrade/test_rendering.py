"""With the changelog's keys, a released stack file renders its pods, claims and Services."""

import json

import pytest
import yaml

from kimi_serving.components._weights.args import WeightDownloadArgs
from kimi_serving.stacks._config.stack import read_stack_file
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
    assert long_lived(plan_stack(read_stack_file(file)).documents()) == case["objects"]
