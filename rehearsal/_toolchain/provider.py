"""Pulumi's Kubernetes plugin: the given one, the user's own, its makers' download, or a build."""

import contextlib
import importlib.metadata
import os
import subprocess
from pathlib import Path

from .._progress import step
from .cache import cached, if_cached
from .given import dotted, given_program, unusable, version_in
from .packages import pulumi_program
from .provider_build import PLUGIN, built_plugin
from .provider_version import plugin_version

GIVEN_PROVIDER = "KIMI_SERVING_PROVIDER"
_OLDEST = (4, 25)
_DOWNLOAD_SECONDS = 120


def sdk_version() -> str:
    return importlib.metadata.version("pulumi-kubernetes")


def provider_plugin() -> Path:
    """The plugin's program."""
    return given_provider() or plugin_for_sdk(sdk_version())


def installed_plugin() -> Path | None:
    """What `provider_plugin` returns, unless it would have to download or build it."""
    sdk = sdk_version()
    is_there = given_provider() or _own(sdk) or if_cached(_folder_name(sdk))
    return provider_plugin() if is_there else None


def plugin_for_sdk(sdk: str) -> Path:
    """A built one is 4.25, which newer SDKs accept."""
    return _own(sdk) or cached(_folder_name(sdk), lambda folder: _obtain(folder, sdk)) / PLUGIN


def given_provider() -> Path | None:
    if not (path := given_program(GIVEN_PROVIDER)):
        return None
    version = plugin_version(path)
    if not _OLDEST <= version < (5,):
        why = f"is version {dotted(version)}" if version else "does not answer as a provider"
        raise unusable(GIVEN_PROVIDER, why, f"Name a {PLUGIN} of {dotted(_OLDEST)} or a later 4.x")
    # The program chooses the provider's settings by what the SDK has.
    if version[:2] > version_in(sdk_version())[:2]:
        why = f"is version {dotted(version)}, which is newer than the SDK, {sdk_version()}"
        advice = f"Run `pip install pulumi-kubernetes=={dotted(version)}`"
        raise unusable(GIVEN_PROVIDER, why, advice)
    return path


def link_plugin(home: Path, plugin: Path, sdk: str) -> None:
    """Make `plugin` the one that Pulumi finds in `home` for that SDK, in place of any other."""
    link = _plugin_in(home, sdk)
    link.parent.mkdir(parents=True, exist_ok=True)
    if link.resolve() != plugin.resolve():
        draft = link.with_name(f"{os.urandom(4).hex()}.draft")
        draft.symlink_to(plugin)
        draft.replace(link)


def _folder_name(sdk: str) -> str:
    return f"resource-kubernetes-v{sdk}"


def _plugin_in(home: Path, sdk: str) -> Path:
    return home / "plugins" / _folder_name(sdk) / PLUGIN


def _own(sdk: str) -> Path | None:
    plugin = _plugin_in(Path(os.environ.get("PULUMI_HOME") or Path.home() / ".pulumi"), sdk)
    return plugin if plugin.is_file() else None


def _obtain(folder: Path, sdk: str) -> None:
    home = folder / "home"
    command = [pulumi_program(), "plugin", "install", "resource", "kubernetes", sdk]
    env = {**os.environ, "PULUMI_HOME": str(home), "PULUMI_SKIP_UPDATE_CHECK": "true"}
    with (
        step("Downloading Pulumi's Kubernetes provider"),
        contextlib.suppress(subprocess.TimeoutExpired),
    ):
        subprocess.run(command, env=env, capture_output=True, timeout=_DOWNLOAD_SECONDS)
    plugin = _plugin_in(home, sdk)
    interrupted = plugin.parent.with_name(f"{plugin.parent.name}.partial").exists()
    if interrupted or not plugin.is_file():
        plugin = built_plugin()
    (folder / PLUGIN).symlink_to(plugin)
