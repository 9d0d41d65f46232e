"""The whole Pulumi program: read the config, deploy, export."""

from pathlib import Path
from typing import Any

import pulumi
from pulumi.runtime.config import get_config_env, get_config_secret_keys_env

from ...inputs._problems import Refused
from .._config.number_warnings import number_warnings
from .._config.stack import parse_settings, pulumi_config
from .serving import ROOT_NAME, KimiServing, refusal_error

_READ_OUTPUTS = "pulumi:pulumi:readStackOutputs"


def run() -> None:
    """Deploy what the stack's `kimi-serving:` config asks for, and export its outputs."""
    pulumi.run(_main)


async def _main() -> dict[str, Any]:
    stack_file = Path(f"Pulumi.{pulumi.get_stack()}.yaml")
    try:
        config = pulumi_config(get_config_env(), get_config_secret_keys_env(), stack_file)
        settings = parse_settings(config)
    except Refused as refusal:
        raise refusal_error(refusal) from None
    for warning in number_warnings(stack_file) if stack_file.is_file() else ():
        pulumi.log.warn(str(warning))
    return KimiServing(ROOT_NAME, settings, previous=await _previous_outputs()).outputs


async def _previous_outputs() -> dict[str, Any]:
    this_stack = f"{pulumi.get_organization()}/{pulumi.get_project()}/{pulumi.get_stack()}"
    try:
        # What a StackReference calls. As a resource it would stay in the state, one update
        # behind, and every refresh would report that as drift.
        found = await pulumi.runtime.invoke_async(_READ_OUTPUTS, {"name": this_stack})
        return dict(found.get("outputs") or {})
    except Exception:  # The SDK raises no narrower kind, and Pulumi does not document the call.
        reference = pulumi.StackReference("previous-update", stack_name=this_stack)
        return dict(await reference.outputs.future() or {})
