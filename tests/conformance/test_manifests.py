"""Our objects equal the vendors' manifests, but for the listed departures."""

import pytest
import yaml

from kimi_serving.kube._objects import dig
from kimi_serving.stacks._config.stack import read_stack_file
from kimi_serving.stacks._plan.planner import plan_stack
from tests.conformance.facts import facts_of
from tests.conformance.manifests import (
    DEPARTURES,
    WITH_MANIFEST,
    differences,
    explaining,
    manifest_names,
    target_differences,
    unlisted,
    vendor_documents,
)
from tests.support import (
    GB300_PD,
    K26,
    ROOT,
    config_for,
    plan_of,
    target_id,
    vendor_folder,
)


def test_eighteen_targets_have_a_manifest():
    assert len({manifest_names(target)[0] for target in WITH_MANIFEST}) == 18


@pytest.mark.parametrize("target", WITH_MANIFEST, ids=target_id)
def test_every_difference_is_listed(target):
    assert unlisted(manifest_names(target)[0], target_differences(target)) == {}


def test_every_listed_departure_still_exists():
    plans = [(target, plan_of(config_for(target))) for target in WITH_MANIFEST]
    on_own_claim = {"cache": {"type": "existing", "claim": "model-cache"}}
    plans.append((WITH_MANIFEST[0], plan_of(config_for(WITH_MANIFEST[0]), **on_own_claim)))
    used = {
        pair
        for target, plan in plans
        for fact, (_, ours) in differences(plan, manifest_names(target)).items()
        for pair in explaining(manifest_names(target)[0], fact, ours)
    }
    listed = {(index, key) for index, entry in enumerate(DEPARTURES) for key in entry["facts"]}
    assert listed - used == set()


def test_a_changed_flag_variable_size_or_count_is_noticed():
    name = "dynamo/kimi-k3.1-pro/vllm-gb300-disagg"
    decode = {
        "args": {"load-format": "auto"},
        "env": {"NCCL_P2P_LEVEL": None},
        "resources": {"requests": {"cpu": 8}},
        "replicas": 3,
    }
    assert set(unlisted(name, differences(plan_of(GB300_PD, decode=decode), [name]))) == {
        "DecodeWorker.main.--load-format",
        "DecodeWorker.main.env.NCCL_P2P_LEVEL",
        "DecodeWorker.main.resources.requests.cpu",
        "DecodeWorker.replicas",
    }


def test_the_example_recipe_is_the_vendors_b300_manifest_in_under_30_lines():
    folder = ROOT / "examples" / "own-recipe"
    name = "dynamo/kimi-k3.1-pro/vllm-b300-agg"
    found = differences(plan_stack(read_stack_file(folder / "Pulumi.b300.yaml")), [name])

    assert unlisted(name, found) == {}
    assert len((folder / "b300-dynamo.yaml").read_text().splitlines()) < 30


def test_synthetic_eagle3_is_the_vendors_other_config_map_key():
    config_map = vendor_documents(["dynamo/kimi-k2.6/vllm-h200-chat"])[0]
    plan = plan_of(K26, speculation="synthetic", benchmarkOnly=True)
    ours = plan.engine.roles["worker"].args["speculative-config"]
    assert ours == yaml.safe_load(config_map["data"]["speculative-config-synthetic"])


@pytest.mark.parametrize(
    "target",
    [t for t in WITH_MANIFEST if t.model == "kimi-k3.1-pro" and t.gpu != "gb300"],
    ids=target_id,
)
def test_synthetic_dspark_is_the_vendors_commented_alternative(target):
    text = (vendor_folder() / f"{manifest_names(target)[0]}.yaml").read_text()
    comment = next(line for line in text.splitlines() if "synthetic_acceptance_length" in line)
    published = yaml.safe_load(comment[comment.index("{") : comment.rindex("}") + 1])

    plan = plan_of(config_for(target), speculation="synthetic", benchmarkOnly=True)
    facts = facts_of(plan.documents())

    assert published.pop("model") == "$(DRAFT_MODEL_NAME)"
    for role in plan.engine.workers.values():
        assert role.args["speculative-config"] == {"model": "Inferact/Kimi-K3-DSpark", **published}
    lengths = [value for key, value in facts.items() if key.endswith("acceptance_length")]
    assert lengths == [3.84] * len(plan.engine.workers)


VALUES_FILES = {
    "infera": "infera-operator",
    "dynamo": "dynamo-platform",
    "dra": "nvidia-dra-driver-gpu",
}
# KAI is a subchart with values of its own, which the platform's file does not repeat.
SUBCHART_VALUES = {("kai-scheduler", "scheduler", "args", "default-staleness-grace-period")}


def _paths(values, prefix=()):
    for key, value in values.items():
        yield from _paths(value, (*prefix, key)) if isinstance(value, dict) else [(*prefix, key)]


@pytest.mark.parametrize("target", WITH_MANIFEST, ids=target_id)
def test_our_helm_values_exist_in_the_charts(target):
    plan = plan_of(config_for(target), images={"registry": "registry.example"})
    for name, operator in plan.operators.items():
        file = vendor_folder() / "charts" / f"{VALUES_FILES[name]}.values.yaml"
        defaults = yaml.safe_load(file.read_text())
        paths = set(_paths(operator.values)) - SUBCHART_VALUES
        assert paths
        assert [path for path in paths if dig(defaults, *path) is None] == []
        for path, image in operator.images.items():
            assert dig(defaults, *path.split(".")) == image
