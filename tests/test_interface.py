"""The names that users' programs, stack files and state hold, pinned in interface.yaml.

A new name is added there by hand. Taking one out breaks users: keep the old one working, and
give a renamed resource an alias.
"""

import importlib
import json
import os
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer.main
import yaml

from kimi_serving.cli._main import build_app
from kimi_serving.stacks._config.settings import Settings
from tests.support import ROOT

PINNED = yaml.safe_load((Path(__file__).parent / "interface.yaml").read_text())


def exported_names():
    packages = ("components", "recipes", "stacks")
    return {name: importlib.import_module(f"kimi_serving.{name}").__all__ for name in packages}


def config_keys():
    schema = Settings.model_json_schema()

    def below(node, path):
        node = schema["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node
        for key, child in node.get("properties", {}).items():
            if key != "secure":
                yield f"{path}{key}"
                yield from below(child, f"{path}{key}.")
        for option in node.get("anyOf", []):
            yield from below(option, path)
        if isinstance(values := node.get("additionalProperties"), dict):
            yield from below(values, f"{path}*.")

    return sorted(set(below(schema, "")))


def commands_and_flags():
    def below(command, path):
        for name, child in getattr(command, "commands", {}).items():
            flags = [flag for option in child.params for flag in option.opts if flag[0] == "-"]
            yield f"{path}{name}", sorted(flags)
            yield from below(child, f"{path}{name} ")

    return dict(sorted(below(typer.main.get_command(build_app()), "")))


@pytest.fixture(scope="module")
def registered(tmp_path_factory):
    """In a process of its own, with no kubeconfig and no token, since mocks are global."""
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path_factory.mktemp("home"))}
    command = [sys.executable, "-m", "tests.registrations"]
    return json.loads(subprocess.check_output(command, cwd=ROOT, env=env))


def test_exported_names_are_pinned_importable_and_documented():
    assert exported_names() == PINNED["exports"]
    page = (ROOT / "docs" / "library.md").read_text().partition("## The public API")[2]
    for package, names in exported_names().items():
        module = importlib.import_module(f"kimi_serving.{package}")
        assert all(callable(getattr(module, name)) for name in names)
    documented = set(re.findall(r"`([A-Z]\w+|run|recipe_args)`", page))
    assert documented == {name for names in exported_names().values() for name in names}


def test_every_module_is_private_by_name():
    folders = [file.parent for file in ROOT.glob("*/py.typed")]
    modules = [module.name for module in pkgutil.iter_modules(folders)]
    assert modules
    assert [name for name in modules if not name.startswith("_")] == []


@pytest.mark.parametrize("name", PINNED["providers"])
def test_the_providers_that_state_names_are_where_it_says(name):
    provider = pkgutil.resolve_name(name)
    assert f"{provider.__module__}.{provider.__qualname__}" == name


def test_config_keys():
    assert config_keys() == PINNED["config"]


def test_commands_and_flags():
    assert commands_and_flags() == PINNED["commands"]


@pytest.mark.parametrize("stack", PINNED["stacks"])
def test_type_tokens_resource_names_and_outputs(registered, stack):
    assert registered[stack] == PINNED["stacks"][stack]
