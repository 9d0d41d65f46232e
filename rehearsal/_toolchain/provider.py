"""Pulumi's Kubernetes plugin: the user's own, else its makers' download, else a build."""

import contextlib
import importlib.metadata
import json
import os
import shutil
import subprocess
from pathlib import Path

from .._errors import RehearsalError
from .._progress import step
from .cache import cache_folder, cached
from .packages import go_program, pulumi_program

PLUGIN = "pulumi-resource-kubernetes"
_MODULE = "github.com/pulumi/pulumi-kubernetes/provider/v4"
_BUILT = "kubernetes-provider-4.25.0"
_DOWNLOAD_SECONDS = 120


def plugin_folder_name() -> str:
    return f"resource-kubernetes-v{_sdk_version()}"


def provider_plugin() -> Path:
    """The plugin's program. A built one is 4.25, which newer SDKs accept."""
    user_home = Path(os.environ.get("PULUMI_HOME") or Path.home() / ".pulumi")
    own = user_home / "plugins" / plugin_folder_name() / PLUGIN
    if own.is_file():
        return own
    return cached(plugin_folder_name(), _obtain) / PLUGIN


def _sdk_version() -> str:
    return importlib.metadata.version("pulumi-kubernetes")


def _obtain(folder: Path) -> None:
    home = folder / "home"
    command = [pulumi_program(), "plugin", "install", "resource", "kubernetes", _sdk_version()]
    env = {**os.environ, "PULUMI_HOME": str(home), "PULUMI_SKIP_UPDATE_CHECK": "true"}
    with (
        step("Downloading Pulumi's Kubernetes provider"),
        contextlib.suppress(subprocess.TimeoutExpired),
    ):
        subprocess.run(command, env=env, capture_output=True, timeout=_DOWNLOAD_SECONDS)
    plugin = home / "plugins" / plugin_folder_name() / PLUGIN
    interrupted = plugin.parent.with_name(f"{plugin.parent.name}.partial").exists()
    if interrupted or not plugin.is_file():
        plugin = cached(_BUILT, _build) / PLUGIN
    (folder / PLUGIN).symlink_to(plugin)


def _build(folder: Path) -> None:
    go = go_program()
    shutil.copytree(Path(__file__).parent / "provider_source", folder, dirs_exist_ok=True)
    # Outside `folder`, so that an interrupted build carries on where it stopped.
    work = cache_folder() / "downloads" / "go"
    env = {
        **os.environ,
        "CGO_ENABLED": "0",
        "GOFLAGS": "-mod=mod -modcacherw -buildvcs=false",
        "GOWORK": "off",
        "GOMODCACHE": str(work / "modules"),
        "GOCACHE": str(work / "build"),
    }

    def run(*arguments: str) -> str:
        done = subprocess.run([go, *arguments], cwd=folder, env=env, capture_output=True, text=True)
        if done.returncode:
            raise RehearsalError(
                f"Could not build the provider:\n{(done.stderr or done.stdout)[-2000:]}\n"
                "Check that Go modules can be downloaded, then run the command again."
            )
        return done.stdout

    with step("It cannot be downloaded here, so building it: once, about 10 minutes on two cores"):
        module = Path(json.loads(run("mod", "download", "-json", _MODULE))["Dir"])
        shutil.copyfile(module / "cmd" / PLUGIN / "schema.json", folder / "schema.json")
        run("build", "-ldflags=-s -w", "-o", PLUGIN, ".")
    shutil.rmtree(work, ignore_errors=True)
