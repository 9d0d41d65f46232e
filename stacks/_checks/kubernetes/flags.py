"""Reading an engine's flags back from a finished container."""

import json
import re
from collections.abc import Iterable
from typing import Any

from ....components._base.pod_parts import flag_words
from ....components._engine.pods import config_key
from ....components._engine.workload import PodGroup
from ....kube._objects import KubeObject, dig, gpus_of, main_container
from ....recipes._engines.description import Launched
from ....recipes._engines.flags import FlagList
from ....recipes._engines.overrides import with_key
from ....recipes._engines.registry import REPEATING_FLAGS
from ....recipes._roles import RoleName
from ..._plan.recipe import sections_of
from .context import CheckContext

BARE = "true"
_UNLISTED = FlagList()


def command_line(container: KubeObject) -> list[str]:
    return [*container.get("command", []), *container.get("args", [])]


def parse_flags(words: Iterable[str], known: FlagList = _UNLISTED) -> dict[str, str]:
    """Flag to value, the last one winning. What comes before the first flag is under ""."""
    program, flags = known.split(words)
    words_by_flag = {"": program}
    for name, parts in flags:
        earlier = words_by_flag.get(name, []) if name in REPEATING_FLAGS else []
        words_by_flag[name] = [*earlier, *parts]
    return {name: " ".join(parts) if parts else BARE for name, parts in words_by_flag.items()}


def environment(context: CheckContext, container: KubeObject) -> dict[str, str]:
    """The variables whose values the plan knows, expanded."""
    known: dict[str, str] = {}
    for item in container.get("env", []):
        value = item.get("value")
        if source := dig(item, "valueFrom", "configMapKeyRef"):
            value = dig(context.created("ConfigMap", source.get("name")), "data", source["key"])
        if value is not None:
            known[item["name"]] = _expanded(value, known)
    return known


def engine_flags(context: CheckContext, group: PodGroup) -> dict[str, str]:
    """What the engine reads, from its command line or, as SGLang on Dynamo does, from a file.

    Each flag is under its own name, however it was spelt, and `--x.key` is a key of `--x`.
    """
    main, known = main_container(group.spec), context.plan.recipe.flag_list(group.role)
    env = environment(context, main)
    options = flag_words(context.plan.engine.roles[group.role].args)
    flags: dict[str, str] = {}
    dotted: dict[str, dict[str, Any]] = {}
    for typed, parts in [*known.split(options)[1], *known.split(command_line(main))[1]]:
        name, *path = known.canonical(typed).split(".")
        value = _expanded(" ".join(parts), env) if parts else BARE
        if path:
            dotted[name] = with_key(dotted.get(name, {}), path, value)
        else:
            flags[name] = value
    return flags | {name: json.dumps(config) for name, config in dotted.items()}


def launched(context: CheckContext, group: PodGroup) -> Launched:
    env = environment(context, main_container(group.spec))
    return Launched(engine_flags(context, group), env, gpus_of(group.spec), group.node_count)


def flag_key(context: CheckContext, role: RoleName, name: str) -> str | None:
    """The key under which the user typed that flag, in whatever spelling."""
    known = context.plan.recipe.flag_list(role)
    keys = [
        f"{section}.args.{typed}"
        for section in sections_of(role)
        for typed in getattr(context.settings, section).args
        if known.identity(typed)[0] == name
    ]
    return keys[-1] if keys else None


def key_under(context: CheckContext, role: RoleName, path: str) -> str:
    """The key to name for a path such as `args.block-size`."""
    typed = path.startswith("args.") and flag_key(context, role, path.removeprefix("args."))
    return typed or context.typed.role_key(config_key(role), path)


def _expanded(text: str, known: dict[str, str]) -> str:
    # Cut, since variables that each repeat the one before would otherwise fill the memory.
    return re.sub(r"\$\$|\$\(([-\w.]+)\)", lambda m: known.get(m[1], m[0]), text)[:16_384]
