"""Any input gives valid objects or named problems, and never a traceback.

The keys come from the settings' own schema, so a new setting is covered without a new test.
"""

import json
import re

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kimi_serving.inputs._quantities import quantity
from kimi_serving.inputs._yaml import parse_yaml, to_yaml
from kimi_serving.kube._objects import containers_of
from kimi_serving.recipes import Catalogue, Refused
from kimi_serving.stacks._checks.review import review as review_plan
from kimi_serving.stacks._config.schemas import model_schema
from kimi_serving.stacks._config.secrets import Secret
from kimi_serving.stacks._config.settings import Settings
from kimi_serving.stacks._config.stack import parse_settings, read_stack_file
from tests.support import ROOT, config_for, plan_of

SCHEMA = model_schema(Settings)
TARGETS = Catalogue.load().targets
COREWEAVE = {"coreweave": {"zone": "US-EAST-04A", "bucket": "weights", "orgId": "cw0000"}}
BASES = [config_for(t) | (COREWEAVE if t.platform == "coreweave" else {}) for t in TARGETS]

PLAUSIBLE = [
    *("a", "node-1", "main", "1", "64", "4Ti", "8Gi", "2h", "a/b", "/mnt/a", "a.example.com"),
    *("https://a.example.com", "10.0.0.1", "10.0.0.0/8", "text", "us-east-1", "a:1"),
]
AWKWARD = [
    *("", " ", "-1", "0", "010", "1e3", "1e99", "9" * 30, "a" * 300, "A B", "é", "²", "a\nb"),
    *("~nobody-here/a", "..", "/", "$(A)", "$(", "{", "{}", "[1]", "'", "<A>", "\x1b", "%s", "a_"),
]
FREE_KEYS = [
    *("A", "a", "name", "valueFrom", "cpu", "memory", "nvidia.com/gpu", "amd.com/gpu", "rdma/ib"),
    *("kubernetes.io/hostname", "infera", "dynamo", "dra", "lws", "tensor-parallel-size", "tp"),
    *("data-parallel-size", "speculative-config", "kv-transfer-config", "port", "max-model-len"),
    *("block-size", "LMCACHE_MAX_LOCAL_CPU_SIZE", "HF_HOME", "", "a b", "global"),
]
POD_KEYS = [
    *("containers", "initContainers", "volumes", "nodeSelector", "tolerations", "affinity"),
    *("hostNetwork", "securityContext", "imagePullSecrets", "nodeName", "schedulerName"),
]
CONTAINER_KEYS = [
    *("args", "command", "env", "envFrom", "image", "name", "ports", "resources", "volumeMounts"),
    *("securityContext", "startupProbe", "readinessProbe", "$patch"),
]

texts = st.one_of(st.sampled_from(PLAUSIBLE), st.sampled_from(PLAUSIBLE + AWKWARD))
numbers = st.sampled_from([1, 2, 4, 8, 16, 100, 0, -1, 2**31, 2**63 - 1])
scalars = st.none() | st.booleans() | numbers | st.floats() | texts | st.text(max_size=5)


def maps(keys, values):
    return st.dictionaries(st.sampled_from(keys), values, min_size=1, max_size=2)


anything = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=2) | maps([*FREE_KEYS, "limits", "value"], inner),
    max_leaves=4,
)
containers = maps(CONTAINER_KEYS, anything).map(lambda fields: [{"name": "main", **fields}])
patches = maps(POD_KEYS, anything) | st.fixed_dictionaries({"containers": containers})


def shaped_like(schema):
    """Values of the right type, so that most get past validation and into the plan."""
    if "$ref" in schema:
        return shaped_like(SCHEMA["$defs"][schema["$ref"].rpartition("/")[2]])
    if members := schema.get("anyOf") or schema.get("oneOf"):
        return st.one_of([shaped_like(m) for m in members if m.get("type") != "null"])
    if "enum" in schema or "const" in schema:
        return st.sampled_from(schema.get("enum") or [schema["const"]])
    if schema.get("title") == "secret":
        return st.just(Secret("made-up-secret-value"))
    if fields := schema.get("properties"):
        values = {k: patches if k == "patch" else shaped_like(v) for k, v in fields.items()}
        needed = [*schema.get("required", []), *(["type"] if "type" in fields else [])]
        chosen = st.lists(st.sampled_from(list(fields)), min_size=1, max_size=2)
        return chosen.flatmap(
            lambda keys: st.fixed_dictionaries({key: values[key] for key in [*needed, *keys]})
        )
    if schema.get("type") == "array":
        return st.lists(shaped_like(schema["items"]), max_size=2)
    if schema.get("type") == "object":
        values = schema.get("additionalProperties")
        return maps(FREE_KEYS, shaped_like(values)) if isinstance(values, dict) else st.just({})
    simple = {"string": texts, "integer": numbers, "number": numbers, "boolean": st.booleans()}
    return simple.get(schema.get("type"), anything)


well_shaped = shaped_like(SCHEMA)
role_overrides = maps(
    ["workers", "decode", "frontend"], shaped_like(SCHEMA["properties"]["workers"])
)
role_values = maps(["workers", "frontend"], maps(["args", "env"], maps(FREE_KEYS, anything)))
role_patches = maps(["workers", "frontend"], maps(["patch"], patches))
ill_shaped = maps([*SCHEMA["properties"], "cahce", ""], anything)
OVERRIDES = {
    "well shaped": well_shaped,
    "roles": role_overrides,
    "flags and env": role_values,
    "patches": role_patches,
    "ill shaped": ill_shaped,
}

DNS_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")


def assert_named(problems):
    assert problems
    for problem in problems:
        assert problem.key, problem
        assert problem.message
    json.dumps([str(problem) for problem in problems], ensure_ascii=False).encode()


def assert_valid_or_named(config, folder=ROOT):
    """Returns whether it was valid."""
    try:
        plan = plan_of(config, folder=folder)
        printed = to_yaml(*plan.documents())
        errors = [p for p in review_plan(plan, offline=True).problems if p.severity == "error"]
    except Refused as refusal:
        errors, plan, printed = refusal.problems, None, ""
    assert "made-up-secret-value" not in printed + str(errors)
    if errors:
        assert_named(errors)
        return False
    documents = json.loads(json.dumps(plan.documents(), allow_nan=False))
    assert list(yaml.load_all(printed, getattr(yaml, "CSafeLoader", yaml.SafeLoader))) == documents
    for item in documents:
        assert "metadata" not in item or DNS_NAME.fullmatch(item["metadata"]["name"])
    for group in plan.workload.groups if hasattr(plan, "workload") else ():
        assert_valid_pod(group.spec)
    return True


def assert_valid_pod(spec):
    assert all(isinstance(value, str) for value in spec.get("nodeSelector", {}).values())
    for container in containers_of(spec):
        words = [container["image"], *container.get("command", []), *container.get("args", [])]
        words += [item.get("value", "") for item in container.get("env", [])]
        assert all(isinstance(word, str) for word in words)
        for part in ("requests", "limits"):
            amounts = container.get("resources", {}).get(part, {})
            assert all(quantity(amount) >= 0 for amount in amounts.values())


def depths(quick, thorough):
    depth = [quick, pytest.param(thorough, marks=pytest.mark.long)]
    return pytest.mark.parametrize("examples", depth)


def seeded(examples):
    return settings(max_examples=examples, suppress_health_check=list(HealthCheck))


@depths(100, 1500)
@pytest.mark.parametrize("overrides", OVERRIDES)
def test_any_settings_give_valid_objects_or_named_problems(overrides, examples):
    verdicts = set()

    @seeded(examples)
    @given(st.sampled_from(BASES), OVERRIDES[overrides])
    def check(base, more):
        verdicts.add(assert_valid_or_named(base | more))

    check()
    assert verdicts == {True, False}


def test_every_base_is_valid():
    assert all(map(assert_valid_or_named, BASES))


@depths(60, 1000)
def test_any_recipe_gives_valid_objects_or_named_problems(tmp_path, examples):
    schema = SCHEMA["properties"]["workers"]
    shapes = maps(["gpus", "nodeCount", "command", "sharedMemory", "mountWeights"], scalars)
    fragments = maps(["pods", "workers", "frontend"], shaped_like(schema) | shapes) | maps(
        ["weights", "servedModel", "smoke", "options", "operators", "speculation"], anything
    )
    verdicts = set()

    @seeded(examples)
    @given(st.sampled_from(list(zip(TARGETS, BASES, strict=True))), fragments)
    def check(pair, fragment):
        target, base = pair
        mine = {**target.keys, "variant": "mine", "fragments": [*target.fragments, "mine"]}
        content = {"fragments": {"mine": fragment}, "targets": [mine]}
        (tmp_path / "mine.yaml").write_text(to_yaml(content))
        config = base | {"variant": "mine", "recipes": ["mine.yaml"]}
        verdicts.add(assert_valid_or_named(config, tmp_path))

    check()
    assert verdicts == {True, False}


@depths(200, 3000)
def test_any_edit_of_a_stack_file_is_read_or_refused(tmp_path, examples):
    original = (ROOT / "Pulumi.mi355x-pd.yaml").read_bytes()
    marks = [*b"&a *a <<: ! !!int ? - : { } [ ] ' | > --- % # ~ 0x 1_".split(), b"\n", b"\t", b" "]
    edit = st.tuples(st.integers(0, len(original)), st.sampled_from(marks) | st.binary(max_size=3))
    path = tmp_path / "Pulumi.test.yaml"

    @seeded(examples)
    @given(st.lists(edit, min_size=1, max_size=4))
    def check(edits):
        content = original
        for place, text in edits:
            content = content[:place] + text + content[place:]
        path.write_bytes(content)
        try:
            assert isinstance(read_stack_file(path).settings, Settings)
        except Refused as refusal:
            assert_named(refusal.problems)

    check()


@given(st.text(st.characters(exclude_categories=["Cs"])) | st.text("0189.-+_eExob:~ "))
def test_any_text_is_written_so_that_it_is_read_back(text):
    assert parse_yaml(to_yaml([text]).encode(), "", go_dates=True) == [text]


@given(st.sampled_from([str.upper, str.lower, str.title]), st.sampled_from(BASES))
def test_the_case_of_a_key_does_not_matter(recase, base):
    recased = {recase(key): value for key, value in base.items()}
    assert parse_settings(recased).given() == parse_settings(base).given()
