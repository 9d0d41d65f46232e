import sys
from typing import Annotated

import typer

from .._arguments import StackFile

Explain = Annotated[
    bool, typer.Option("--explain", help="Show which fragment or key set each value instead.")
]


def render(file: StackFile, explain: Explain = False) -> None:
    """Print a stack's objects as YAML. Needs no cluster, Pulumi or passphrase."""
    from ...inputs._yaml import to_yaml
    from ...stacks._config.file_warnings import file_warnings
    from ...stacks._config.stack import read_stack_file
    from ...stacks._plan.explain import explanation
    from ...stacks._plan.planner import plan_stack

    plan = plan_stack(read_stack_file(file))
    for warning in file_warnings(file):
        print(f"warning: {warning}", file=sys.stderr)
    print("\n".join(explanation(plan.recipe)) if explain else to_yaml(*plan.documents()).rstrip())
