"""Imports run one way, and the pure half of the program never needs Pulumi."""

import ast
import subprocess
import sys

import pytest

from tests.support import ROOT

RANK = {"cli": 4, "rehearsal": 3, "stacks": 2, "components": 1, "recipes": 0, "kube": 0}


def _imported_folders(file):
    package = ("kimi_serving", *file.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            paths = [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else ()
            module = node.module.split(".") if node.module else []
            paths = [[*base, *module, alias.name] for alias in node.names]
        else:
            continue
        yield from (path[1] for path in paths if path[0] == "kimi_serving")


@pytest.mark.parametrize("folder", RANK)
def test_a_folder_imports_only_from_below(folder):
    files = list((ROOT / folder).rglob("*.py"))
    upward = [
        f"{file.relative_to(ROOT)} imports {other}"
        for file in files
        for other in _imported_folders(file)
        if other != folder and RANK[other] >= RANK[folder]
    ]
    assert files
    assert upward == []


@pytest.mark.parametrize("stack_file", sorted(ROOT.glob("Pulumi.*.yaml")), ids=lambda f: f.name)
def test_render_imports_no_pulumi_and_no_client(stack_file):
    command = [sys.executable, "-X", "importtime", "-m", "kimi_serving.cli", "render", stack_file]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pydantic" in imported
    assert not imported & {"pulumi", "kubernetes", "boto3"}
