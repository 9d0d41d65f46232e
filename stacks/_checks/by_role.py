"""Says a thing once, however many roles it is true of."""

from collections.abc import Iterable


def by_role(pairs: Iterable[tuple[str, str]]) -> list[str]:
    """From pairs of a role and a line: each line once, after all the roles that have it."""
    roles: dict[str, list[str]] = {}
    for role, line in dict.fromkeys(pairs):
        roles.setdefault(line, []).append(role)
    return [f"{', '.join(names)}: {line}" for line, names in roles.items()]
