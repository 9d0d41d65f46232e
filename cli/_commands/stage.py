import os
import sys

import typer

from .._arguments import StackFile


def stage(file: StackFile) -> None:
    """Upload a CoreWeave stack's weights from this host. Needs no Pulumi, and no disk.

    Tokens come from CW_API_TOKEN and HF_TOKEN. A rerun sends only what is missing.
    """
    from rich.console import Console
    from rich.text import Text

    from ...components._coreweave import staging
    from ...components._coreweave.access import CoreWeaveError
    from ...recipes._problems import Refused
    from ...stacks._config import read_stack_file
    from ...stacks._coreweave.plan import CoreWeavePlan
    from ...stacks._planner import plan_stack

    plan = plan_stack(read_stack_file(file))
    if not isinstance(plan, CoreWeavePlan):
        raise Refused.because(
            "platform",
            f"{plan.recipe.target.platform} downloads its weights inside the cluster, during "
            "`pulumi up`. `stage` is for `platform: coreweave`.",
        )
    # The stack's own token cannot be decrypted here, so HF_TOKEN stands in for it.
    token = os.environ.get("HF_TOKEN") if plan.stack.settings.hf_token else None
    console = Console(stderr=True)
    with console.status("listing the bucket and the hub") as status:

        def report(line: str) -> None:
            if console.is_terminal:
                status.update(Text(line))
            else:
                print(line, file=sys.stderr, flush=True)

        try:
            done = staging.stage(plan.staging, token, report)
        except CoreWeaveError as error:
            raise Refused.because("", str(error)) from None
    print(done)


def register(app: typer.Typer) -> None:
    app.command()(stage)
