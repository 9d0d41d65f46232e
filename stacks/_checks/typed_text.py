"""Text that should not be in a stack file: placeholders and tokens. For every platform."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from ...recipes._problems import Problem, printable
from .._settings import Settings
from .subject import Subject, leaves

_PLACEHOLDER = re.compile(
    r"<[A-Z][A-Z0-9]*([-_ ][A-Z0-9]+)+>|\[[A-Z]{2,}([-_][A-Z]{2,})+\]"
    r"|(?i:(?:^|(?<=[/:=<\[]))(your[-_][-\w]+|(change|replace)[-_]?me\b))"
)
# A lone <word> may be one of a model's own tokens where a flag takes those.
_LONE_PLACEHOLDER = re.compile(r"^<[-\w ]+>$")
_ABOUT_PROMPTS = re.compile(r"token|stop|template|prompt|tag|reason|think", re.IGNORECASE)
_TOKEN = re.compile(r"\bhf_[A-Za-z0-9]{30,}|\bnvapi-[-\w]{30,}")
_SECRET_NAME = r"(?:\w*[-_])?(?:token|secret|password|api[-_]?key)"
_SECRET_CHANGE = re.compile(rf"((?:--|env[. ])(?:[-\w]*-)?{_SECRET_NAME}) .*", re.IGNORECASE)


def placeholder_problems(settings: Settings) -> list[Problem]:
    return list(_placeholders(leaves(settings.given())))


def _placeholders(values: Iterable[tuple[str, Any]]) -> Iterator[Problem]:
    for key, value in values:
        name = key.rpartition(".")[2]
        is_prompt = ".args." in key and _ABOUT_PROMPTS.search(key.partition(".args.")[2])
        if not isinstance(value, str) or is_prompt or name == "kubeconfig":
            continue
        if found := _PLACEHOLDER.search(value) or _LONE_PLACEHOLDER.search(value):
            message = f"{found[0][:80]} is a placeholder. Put your own value there."
            yield Problem(key, message, check="placeholders")


def placeholders(subject: Subject) -> list[Problem]:
    """In stack config, or else in what a recipe of the user's own has put into the roles."""
    roles = {name: role.given() for name, role in subject.plan.engine.roles.items()}
    return list(_placeholders(subject.typed)) or list(_placeholders(leaves(roles, "recipes")))


def plain_token_problems(settings: Settings) -> list[Problem]:
    return list(_plain_tokens(leaves(settings.given())))


def _plain_tokens(values: Iterable[tuple[str, Any]]) -> Iterator[Problem]:
    for key, value in values:
        if isinstance(value, str) and (found := _TOKEN.search(value)):
            secret = "hfToken" if found[0].startswith("hf_") else "ngcApiKey"
            yield Problem(
                key,
                "holds a token in plain text. Remove it, revoke it if it was committed, and run: "
                f"pulumi config set --secret {secret}",
                check="plain-token",
            )


def plain_tokens(subject: Subject) -> list[Problem]:
    specs = {pod.role: pod.spec for pod in subject.roles}
    return list(_plain_tokens(subject.typed)) or list(_plain_tokens(leaves(specs, "recipes")))


def without_secrets(change: str) -> str:
    """A summary is posted on pull requests, so a value that may be secret is left out of it."""
    return printable(_SECRET_CHANGE.sub(r"\1 changes", change))
