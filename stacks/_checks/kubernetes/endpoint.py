"""Warns about how the endpoint is exposed. What cannot work is refused when the plan is made."""

from collections.abc import Iterator

from ....components._endpoint.problems import endpoint_warnings
from ....inputs._problems import Problem, warning
from ..._plan.kubernetes.endpoint import known_keys
from .context import CheckContext

_SHORTEST_SAFE_KEY = 16


def exposure(context: CheckContext) -> Iterator[Problem]:
    yield from endpoint_warnings(context.plan.endpoint)
    if any(len(key) < _SHORTEST_SAFE_KEY for key in known_keys(context.settings.api_keys)):
        yield warning(
            "apiKeys",
            f"a key of under {_SHORTEST_SAFE_KEY} characters can be guessed. "
            "Make one with `openssl rand -hex 32`.",
        )
