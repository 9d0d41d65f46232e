"""The package as a user has it: built into a wheel, and installed outside the checkout."""

import shutil
import subprocess
import sys

import pytest
import yaml
from filelock import FileLock

from kimi_serving.rehearsal._rehearse import remove_left_operators
from kimi_serving.rehearsal._toolchain.provider import link_plugin, plugin_for_sdk
from kimi_serving.rehearsal._toolchain.small_model import small_model_folder
from kimi_serving.rehearsal._workspace import Workspace
from tests.checkout import copy_of_checkout
from tests.support import ROOT


@pytest.fixture(scope="session")
def built(tmp_path_factory, worker_id):
    """A folder with `source`, `dist` and `venv`, made once for all of pytest's workers."""
    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / "built"
    with FileLock(f"{folder}.lock"):
        if not (folder / "venv" / "bin" / "kimi-serving").exists():
            shutil.rmtree(folder, ignore_errors=True)
            source = copy_of_checkout(folder / "source")
            python = [sys.executable, "-m"]
            subprocess.run([*python, "build", "--outdir", folder / "dist", source], check=True)
            subprocess.run([*python, "venv", folder / "venv"], check=True)
            (wheel,) = (folder / "dist").glob("*.whl")
            pip = [folder / "venv" / "bin" / "pip", "install", "--quiet", "--no-compile"]
            subprocess.run([*pip, f"{wheel}[aws]", "pulumi-eks"], check=True)
    return folder


@pytest.fixture(scope="session")
def venv(built):
    """Holds the wheel, with the newest libraries that it allows."""
    return built / "venv"


@pytest.fixture(scope="session")
def kubernetes_sdk(cluster, venv):
    """Its version beside the wheel. Pulumi finds a provider for it on the embedded cluster."""
    asked = "import importlib.metadata as m; print(m.version('pulumi-kubernetes'))"
    sdk = subprocess.check_output([venv / "bin" / "python", "-c", asked], text=True).strip()
    link_plugin(cluster.folder.part("pulumi", "home"), plugin_for_sdk(sdk), sdk)
    return sdk


@pytest.fixture
def example(cluster, venv, kubernetes_sdk):
    """`example(folder, **config)` is a stack of that example. The test's end destroys it."""
    stacks = []

    def copy(folder, stack="demo", **config):
        source = ROOT / "examples" / folder
        project = yaml.safe_load((source / "Pulumi.yaml").read_text())
        workspace = Workspace(cluster.folder, stack, project=project["name"])
        for module in source.glob("*.py"):
            shutil.copy(module, workspace.path)
        project["runtime"]["options"]["virtualenv"] = str(venv)
        (workspace.path / "Pulumi.yaml").write_text(yaml.safe_dump(project))
        stacks.append(workspace)
        if config:
            pairs = [f"--plaintext={key}={value}" for key, value in config.items()]
            workspace.require("config", "set-all", "--path", *pairs)
        return workspace

    small_model_folder()
    yield copy
    for workspace in reversed(stacks):
        workspace.require("destroy", "--yes", "--skip-preview")
    remove_left_operators(cluster)
