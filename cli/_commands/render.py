import sys
from typing import Annotated

import typer

from .._arguments import StackFile

Explain = Annotated[
    bool, typer.Option("--explain", help="Show which fragment or key set each value instead.")
]


def render(file: StackFile, explain: Explain = False) -> None:
    """Print a stack's objects as YAML. Needs no cluster, Pulumi or passphrase."""
    from ...recipes._yaml_text import to_yaml
    from ...stacks._config import read_stack_file
    from ...stacks._explain import explanation
    from ...stacks._planner import plan_stack
    from ...stacks._retyping import retyping_warnings

    plan = plan_stack(read_stack_file(file))
    for warning in retyping_warnings(file):
        print(f"warning: {warning}", file=sys.stderr)
    print("\n".join(explanation(plan.recipe)) if explain else to_yaml(*plan.documents()).rstrip())


def register(app: typer.Typer) -> None:
    app.command()(render)
