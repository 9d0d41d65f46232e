"""Warns about how the endpoint is exposed. What cannot work is refused when the plan is made."""

from collections.abc import Iterator

from ....components._endpoint.problems import endpoint_warnings
from ....inputs._problems import Problem, suggest, warning
from ..._plan.kubernetes.endpoint import known_keys
from .context import CheckContext

_SHORTEST_SAFE_KEY = 16


def exposure(context: CheckContext) -> Iterator[Problem]:
    yield from endpoint_warnings(context.plan.endpoint)
    names = [name for name, _ in known_keys(context.settings.api_keys)]
    limited = context.settings.expose.limits.keys if context.settings.expose else {}
    for name in (name for name in limited if names and name not in names):
        yield warning(f"expose.limits.keys.{name}", f"no key has this name. {suggest(name, names)}")
    if any(len(key) < _SHORTEST_SAFE_KEY for _, key in known_keys(context.settings.api_keys)):
        yield warning(
            "apiKeys",
            f"a key of under {_SHORTEST_SAFE_KEY} characters can be guessed. "
            "Make one with `openssl rand -hex 32`.",
        )
