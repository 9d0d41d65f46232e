"""Carries a `KimiServing`'s aliases over to the resources that stand beside it, not below it."""

import copy

import pulumi

from ...inputs._pulumi_internals import wait

OUR_TYPE = "kimi-serving:index:KimiServing"
Alias = str | pulumi.Alias


def aliases_in(opts: pulumi.ResourceOptions | None) -> list[Alias]:
    given = (opts and opts.aliases) or []
    return [wait(pulumi.Output.from_input(alias).future()) for alias in given]


def old_name(alias: Alias, name: str) -> str:
    """What the component that is now `name` was called."""
    if isinstance(alias, str):
        return alias.rpartition("::")[2]
    return alias.name if isinstance(alias.name, str) else name


def sibling_alias(alias: Alias, name: str, type_: str, suffix: str) -> Alias:
    """For a resource of `type_` with the same parent, whose name is `name` and then `suffix`."""
    if isinstance(alias, str):
        return alias.replace(f"{OUR_TYPE}::", f"{type_}::") + suffix
    own = copy.copy(alias)
    own.name, own.type_ = old_name(alias, name) + suffix, type_
    return own
