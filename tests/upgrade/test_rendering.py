"""A released stack file renders the pods, claims and Services that its release rendered."""

import json

import pytest

from kimi_serving.stacks._config.stack import read_stack_file
from kimi_serving.stacks._plan.planner import plan_stack
from tests.upgrade.record import RECORDS, long_lived
from tests.upgrade.releases import RELEASES

CASES = [
    pytest.param(case, id=f"{release}-{case['name']}")
    for release in RELEASES
    for case in map(json.loads, (RECORDS / f"{release}.jsonl").read_text().splitlines())
]


@pytest.mark.parametrize("case", CASES)
def test_it_renders_as_it_did(case, tmp_path):
    file = tmp_path / "Pulumi.released.yaml"
    file.write_text(case["stackFile"])
    assert case["objects"]
    assert long_lived(plan_stack(read_stack_file(file)).documents()) == case["objects"]
