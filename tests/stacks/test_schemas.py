import json

import pytest
from jsonschema import Draft202012Validator

from kimi_serving.inputs._yaml import read_yaml
from kimi_serving.stacks._config.schemas import model_schema, recipe_schema, stack_schema
from kimi_serving.stacks._config.settings import Settings
from tests.config_reference import config_reference
from tests.support import INFERA, ROOT, cli

STACK = Draft202012Validator(stack_schema())
RECIPE = Draft202012Validator(recipe_schema())


def faults(validator, content):
    return [error.message for error in validator.iter_errors(content)]


@pytest.mark.parametrize("validator", [STACK, RECIPE], ids=["stack", "recipe"])
def test_it_is_a_valid_schema(validator):
    Draft202012Validator.check_schema(validator.schema)


def test_the_command_prints_it():
    assert json.loads(cli("schema", "recipe").stdout) == RECIPE.schema


def test_the_shipped_files_fit():
    stacks, recipes = list(ROOT.glob("Pulumi.*.yaml")), list(ROOT.glob("recipes/data/*.yaml"))
    assert stacks
    assert recipes
    for validator, files in ((STACK, stacks), (RECIPE, recipes)):
        for file in files:
            assert faults(validator, read_yaml(file)) == [], file


@pytest.mark.parametrize(
    "config",
    [
        {"aws:region": "us-east-1", "kimi-serving:topology": "pd", "variant": None},
        {"hfToken": {"secure": "v1:abc"}, "apiKeys": [{"secure": "v1:abc"}]},
        {"loadTimeout": "2h", "paused": "true", "cache": {"size": "2TB"}},
        {"workers": {"replicas": "2", "nodes": "a", "resources": {"limits": {"cpu": 8}}}},
        {"workers": {"env": {"A": 1, "B": None}, "args": {"x": {"y": [True]}}}},
    ],
)
def test_an_editor_accepts(config):
    assert faults(STACK, {"encryptionsalt": "v1:abc", "config": INFERA | config}) == []


@pytest.mark.parametrize(
    "config",
    [
        {"kimi-serving:cahce": {}},
        {"cahce": {}},
        {"cache": {"storageclas": "a"}},
        {"hfToken": "plain"},
        {"apiKeys": ["plain"]},
        {"topology": "both"},
        {"workers": {"replicas": 0}},
        {"workers": {"replicas": "two"}},
        {"workers": {"args": ["--flag"]}},
    ],
)
def test_an_editor_flags(config):
    assert faults(STACK, {"config": INFERA | config})


def test_an_editor_flags_a_misspelt_recipe():
    assert faults(RECIPE, {"fragments": {"mine": {"wrkers": {}}}})
    assert faults(RECIPE, {"targets": [{"model": "mine"}]})


def test_the_reference_has_every_key():
    schema, reference = model_schema(Settings), config_reference()
    models = [schema, *schema["$defs"].values()]
    keys = {key for model in models for key in model.get("properties", {})}
    assert {"gidIndex", "hfToken", "install"} < keys
    assert [key for key in keys if f"| `{key}` |" not in reference] == []
