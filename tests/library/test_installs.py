"""Installed outside the checkout with the newest libraries, `init` and `rehearse` answer."""

import re
import subprocess
import sys
import zipfile

import pytest

from kimi_serving.rehearsal._embedded import EmbeddedCluster
from tests.checkout import env_with_own_cluster

pytestmark = [pytest.mark.library, pytest.mark.e2e]

PACKAGES = ("cli", "components", "inputs", "kube", "operations", "recipes", "rehearsal", "stacks")


def _run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_wheel_carries_every_file_of_every_package_and_nothing_else(built):
    source, (wheel,) = built / "source", (built / "dist").glob("*.whl")
    tracked = _run("git", "ls-files", *PACKAGES, cwd=source).split()
    shipped = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert shipped == {f"kimi_serving/{name}" for name in tracked}
    assert {f"kimi_serving/{package}/py.typed" for package in PACKAGES} <= shipped


@pytest.mark.parametrize(
    ("origin", "target"),
    [
        ("wheel", ["--model", "kimi-k3", "--gpu", "mi355x"]),
        ("git", ["--model", "smollm2", "--gpu", "cpu"]),
    ],
    ids=["wheel", "git"],
)
def test_init_then_rehearse(built, venv, origin, target, tmp_path):
    if origin == "git":
        venv, requirement = tmp_path / "venv", f"git+{(built / 'source').as_uri()}"
        _run(sys.executable, "-m", "venv", venv)
        _run(venv / "bin" / "pip", "install", "--quiet", "--no-compile", requirement)
    command = venv / "bin" / "kimi-serving"
    project = tmp_path / "project"
    project.mkdir()
    options = {"cwd": project, "env": env_with_own_cluster(tmp_path / "cache")}

    try:
        _run(command, "init", "first", *target, "--offline", **options)
        printed = _run(command, "rehearse", "Pulumi.first.yaml", **options)
    finally:
        EmbeddedCluster(tmp_path / "cache" / "cluster").stop()

    assert re.search(r"^Answer: .*Paris", printed, re.MULTILINE)
    assert {"Pulumi.yaml", "__main__.py"} <= {file.name for file in project.iterdir()}
