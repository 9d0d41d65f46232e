"""Reading an engine's flags back from a finished container."""

import json
import re
from collections.abc import Iterable
from typing import Any

from ....components._engine.pods import main_container
from ....components._engine.workload import PodGroup
from ....components._pod_parts import flag_words
from ....kube._objects import KubeObject, dig
from .context import CheckContext

BARE = "true"


def words_of(container: KubeObject) -> list[str]:
    return [*container.get("command", []), *container.get("args", [])]


def parse_flags(words: Iterable[str]) -> dict[str, str]:
    """Flag to value, the last one winning. What comes before the first flag is under ""."""
    name, values = "", {"": []}
    for word in words:
        if re.match(r"--[A-Za-z]", word):
            name, equals, value = word[2:].partition("=")
            values[name] = [value] if equals else []
        else:
            values[name].append(word)
    return {name: " ".join(parts) if parts else BARE for name, parts in values.items()}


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
    """What the engine is told, on its command line or, as SGLang on Dynamo is, in a file."""
    main = main_container(group.spec)
    known = environment(context, main)
    options = flag_words(context.plan.engine.roles[group.role].args)
    flags = parse_flags(options) | parse_flags(words_of(main))
    return {name.replace("_", "-"): _expanded(value, known) for name, value in flags.items()}


def json_flag(flags: dict[str, str], name: str) -> dict[str, Any]:
    try:
        value = json.loads(flags.get(name, "{}"))
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _expanded(text: str, known: dict[str, str]) -> str:
    # Cut, since variables that each repeat the one before would otherwise fill the memory.
    return re.sub(r"\$\$|\$\(([-\w.]+)\)", lambda m: known.get(m[1], m[0]), text)[:16_384]
