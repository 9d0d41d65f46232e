"""The checks that every platform has, which read the stack's config alone."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from ...components._base.check import check
from ...inputs._plain_data import leaves
from ...inputs._problems import Problem, warning
from .._plan.base import Plan
from .._plan.kubernetes.plan import KubernetesPlan
from .redaction import is_secret_name

_PLACEHOLDER = re.compile(
    r"<[A-Z][A-Z0-9]*([-_ ][A-Z0-9]+)+>|\[[A-Z]{2,}([-_][A-Z]{2,})+\]"
    r"|(?i:(?:^|(?<=[/:=<\[]))(your[-_][-\w]+|(change|replace)[-_]?me\b))"
)
# A lone <word> may be one of a model's own tokens where a flag takes those.
_LONE_PLACEHOLDER = re.compile(r"^<[-\w ]+>$")
_ABOUT_PROMPTS = re.compile(r"token|stop|template|prompt|tag|reason|think", re.IGNORECASE)
_TOKEN = re.compile(r"\bhf_[A-Za-z0-9]{30,}|\bnvapi-[-\w]{30,}")
# Where config goes to a pod or a chart as it was typed.
_HANDED_ON = re.compile(r"\.(env|args|patch|values|annotations)\.|^recipes\.")
_SECRET_ENDINGS = (
    r"passw(or)?d|passphrase|(api|access|secret|private)[-_]?key|client[-_]?secret"
    r"|(auth|access|api|bearer|session|hf)[-_]?token"
)
_SECRET_SETTING = re.compile(rf"({_SECRET_ENDINGS})$", re.IGNORECASE)
# In a chart's values, a key that ends in "secret" usually holds a Secret's name.
_SECRET_VARIABLE = re.compile(rf"({_SECRET_ENDINGS}|[._]token|[._]secret)$", re.IGNORECASE)
# Not a switch, a file, a reference, or one of a model's own tokens.
_LITERAL = re.compile(r"(?![/<\[]|\$\(|(true|false|none|empty)$).{4}", re.IGNORECASE)
_PASSWORD_IN_ADDRESS = re.compile(r"://[^/\s:@]*:(?!\$[({])[^/\s@]+@")


@check("placeholders", "config")
def placeholders(plan: Plan) -> list[Problem]:
    """`<PREFILL_NODE>`, `your-storage-class-name`, `[BUCKET-NAME]` and the like."""
    # In stack config, or else in what a recipe of the user's own has put into the roles.
    roles = plan.engine.roles if isinstance(plan, KubernetesPlan) else {}
    recipes = leaves({name: role.given() for name, role in roles.items()}, "recipes")
    return list(_placeholders(leaves(plan.stack.settings.given()))) or list(_placeholders(recipes))


def _placeholders(values: Iterable[tuple[str, Any]]) -> Iterator[Problem]:
    for key, value in values:
        name = key.rpartition(".")[2]
        is_prompt = ".args." in key and _ABOUT_PROMPTS.search(key.partition(".args.")[2])
        if not isinstance(value, str) or is_prompt or name == "kubeconfig":
            continue
        if found := _PLACEHOLDER.search(value) or _LONE_PLACEHOLDER.search(value):
            message = f"{found[0][:80]} is a placeholder. Put your own value there."
            yield Problem(key, message)


@check("plain-token", "config")
def plain_tokens(plan: Plan) -> list[Problem]:
    """A Hugging Face or NGC token in any value. A password or a key in a variable, a flag, a patch
    or a chart's values. Warns of a variable that may hold one."""
    groups = plan.workload.groups if isinstance(plan, KubernetesPlan) else []
    given = leaves(_with_named_variables(plan.stack.settings.given()))
    recipes = leaves(_with_named_variables({group.role: group.spec for group in groups}), "recipes")
    return list(_plain_tokens(given)) or list(_plain_tokens(recipes))


def _plain_tokens(values: Iterable[tuple[str, Any]]) -> Iterator[Problem]:
    for key, value in values:
        if isinstance(value, str) and (found := _TOKEN.search(value)):
            secret = "hfToken" if found[0].startswith("hf_") else "ngcApiKey"
            yield Problem(
                key,
                "holds a token in plain text. Remove it, revoke it if it was committed, and run: "
                f"pulumi config set --secret {secret}",
            )
        elif _is_surely_secret(key, value):
            yield Problem(
                key,
                "is a secret in plain text, which would reach the state and whoever may read the "
                f"pods. Revoke it if it was committed. {_instead(key)}",
            )
        elif _looks_secret(key, value):
            yield warning(
                key,
                "looks like a secret, and would reach the state and the pods in plain text. "
                f"{_instead(key)}",
            )


def _is_surely_secret(key: str, value: Any) -> bool:
    if not isinstance(value, str) or not _HANDED_ON.search(key):
        return False
    name = _SECRET_VARIABLE if ".env." in key else _SECRET_SETTING
    return bool(_PASSWORD_IN_ADDRESS.search(value) or (name.search(key) and _LITERAL.match(value)))


def _instead(key: str) -> str:
    reference = "{valueFrom: {secretKeyRef: {name: ..., key: ...}}}"
    if key.startswith("operators."):
        return "Use the chart's value that names an existing Secret."
    if ".args." in key:
        return f"Pass it as $(NAME), and give `env.NAME` {reference}."
    return f"Give it {reference}."


def _with_named_variables(content: Any) -> Any:
    """With each `env` list of a pod spec as a map, so that a value's key ends in its name."""
    if isinstance(content, list):
        return list(map(_with_named_variables, content))
    if not isinstance(content, dict):
        return content
    if content.keys() == {"name", "value"}:
        return {str(content["name"]): content["value"]}
    return {key: _with_named_variables(value) for key, value in content.items()}


def _looks_secret(key: str, value: Any) -> bool:
    section, _, name = key.rpartition(".")
    is_word = isinstance(value, str) and len(value) >= 8 and not value.startswith(("/", "$("))
    return is_word and section.endswith(".env") and is_secret_name(name)


@check("validation", "config")
def validation(plan: Plan) -> Iterator[Problem]:
    """Warns that the vendor calls the target experimental, or never validated it."""
    target = plan.recipe.target
    if target.validation != "validated":
        yield warning("", f"{target} is {target.validation}. {target.validation_note}".strip())
