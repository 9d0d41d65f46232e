"""What a program's own `roles` need before they can be rendered. A recipe's have it already."""

from collections.abc import Callable
from typing import TypeVar

import pulumi

from ...inputs._problems import Problem, refuse_any
from ...recipes._roles import RoleName
from .._base.inputs import refusing
from .args import EngineArgs

Args = TypeVar("Args", bound=EngineArgs)


def require_roles(args: EngineArgs, only_worker: bool = False) -> None:
    problems = [
        Problem(f"roles.{name}.image", "is required. Set it, or start from `recipe_args`.")
        for name, role in args.roles.items()
        if not (role.image or role.patch or role.patches)
    ]
    if not args.roles or (only_worker and "worker" not in args.roles):
        problems.append(
            Problem("roles.worker", "is required. Set it, or start from `recipe_args`.")
        )
    with refusing():
        refuse_any(problems)
    for name in sorted(args.roles.keys() - {"worker"}) if only_worker else ():
        pulumi.log.warn(f"roles.{name}: this platform runs only `worker`. Remove it.")


def with_commands(args: Args, module_of: Callable[[RoleName], str | None]) -> Args:
    """A role with no `command` runs the platform's own Python module, where there is one."""
    roles = {
        name: role.model_copy(update={"command": ["python3", "-m", module]})
        if not role.command and (module := module_of(name))
        else role
        for name, role in args.roles.items()
    }
    return args.model_copy(update={"roles": roles})
