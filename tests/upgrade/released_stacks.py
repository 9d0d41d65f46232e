"""Stacks on the embedded cluster, run by a release."""

import contextlib
from pathlib import Path

import yaml

from kimi_serving.rehearsal._node.programs.trusted import trust
from kimi_serving.rehearsal._toolchain.provider import link_plugin, plugin_for_sdk, sdk_version
from tests.upgrade.releases import installed, pinned_sdk, render


@contextlib.contextmanager
def running(release, stack):
    """Meanwhile Pulumi runs the release, as it did before its user upgraded the package."""
    # It keeps the provider of its own SDK, whichever one the working tree is given.
    sdk = pinned_sdk(release)
    if sdk != sdk_version():
        link_plugin(Path(stack.env["PULUMI_HOME"]), plugin_for_sdk(sdk), sdk)
    file = stack.path / "Pulumi.yaml"
    text = file.read_text()
    runtime = {"name": "python", "options": {"virtualenv": str(installed(release))}}
    file.write_text(yaml.safe_dump({**yaml.safe_load(text), "runtime": runtime}))
    try:
        yield
    finally:
        file.write_text(text)


def deployed_by(release, rehearse, config):
    stack = rehearse("upgrade", config)
    as_released(release, stack)
    with running(release, stack):
        stack.up()
    return stack


def as_released(release, stack):
    """Takes out what a rehearsal sets and the release lacks, and trusts the release's scripts."""
    stack.pulumi("config", "rm", "checks")
    stack.pulumi("config", "rm", "eval")
    stack.pulumi("config", "rm", "--path", "expose.deregistrationDelay")
    trust_scripts(release, stack.cluster, stack.stack_file)


def trust_scripts(release, cluster, stack_file):
    """Lets the cluster run the scripts that the release renders for that file."""
    released = yaml.safe_load_all(render(release, stack_file))
    trust(cluster.folder, [text for item in released for text in item.get("data", {}).values()])
