"""Rendering never needs Pulumi. `make lint` holds the direction of imports."""

import subprocess
import sys

import pytest

from tests.support import ROOT


@pytest.mark.parametrize("stack_file", sorted(ROOT.glob("Pulumi.*.yaml")), ids=lambda f: f.name)
def test_render_imports_no_pulumi_and_no_client(stack_file):
    command = [sys.executable, "-X", "importtime", "-m", "kimi_serving.cli", "render", stack_file]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pydantic" in imported
    assert not imported & {"pulumi", "kubernetes", "boto3"}
