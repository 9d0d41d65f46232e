"""Uploads a CoreWeave stack's weights from this host, outside an update."""

import os
from pathlib import Path

from ..components._platforms.coreweave import staging
from ..components._platforms.coreweave.access import CoreWeaveError
from ..inputs._problems import Refused
from ..stacks._config.stack import read_stack_file
from ..stacks._plan.coreweave.plan import CoreWeavePlan
from ..stacks._plan.planner import plan_stack
from ._terminal import progress_line


def stage_weights(file: Path) -> str:
    plan = plan_stack(read_stack_file(file))
    if not isinstance(plan, CoreWeavePlan):
        raise Refused.because(
            "platform",
            f"{plan.recipe.target.platform} downloads its weights inside the cluster, during "
            "`pulumi up`. `stage` is for `platform: coreweave`.",
        )
    # The stack's own token cannot be decrypted here, so HF_TOKEN stands in for it.
    token = os.environ.get("HF_TOKEN") if plan.stack.settings.hf_token else None
    with progress_line("listing the bucket and the weights") as report:
        try:
            return staging.stage(plan.staging, token, report)
        except CoreWeaveError as error:
            raise Refused.because("", str(error)) from None
