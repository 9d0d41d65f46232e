"""The whole Pulumi program: read the config, deploy, export."""

from pathlib import Path
from typing import Any

import pulumi

from ...components._base.inputs import refusing
from ...inputs._pulumi_internals import get_config_env, get_config_secret_keys_env
from .._config.file_warnings import file_warnings
from .._config.provider import provider_config, refuse_disagreement
from .._config.stack import parse_settings, pulumi_config
from .._startup import collect_garbage_rarely
from .serving import ROOT_NAME, KimiServing
from .state import previous_outputs


def run() -> None:
    """Deploy what the stack's `kimi-serving:` config asks for, and export its outputs."""
    collect_garbage_rarely()
    pulumi.run(_main)


async def _main() -> dict[str, Any]:
    stack_file, config = Path(f"Pulumi.{pulumi.get_stack()}.yaml"), get_config_env()
    with refusing():
        settings = parse_settings(pulumi_config(config, get_config_secret_keys_env(), stack_file))
        refuse_disagreement(settings.cluster, provider_config(config))
    for warning in file_warnings(stack_file) if stack_file.is_file() else ():
        pulumi.log.warn(str(warning))
    return KimiServing(ROOT_NAME, settings, previous=await previous_outputs()).outputs
