"""Shows the Helm releases that a stack installs, without what may be secret in their values."""

import re
from typing import Any

from ..components._base.names import HIDDEN
from ..components._operator.args import OperatorArgs
from ..inputs._problems import WITHHELD, Refused, printable, suggest
from ..inputs._yaml import to_yaml
from ..stacks._checks.redaction import is_secret_name
from ..stacks._plan.base import Plan
from ..stacks._plan.kubernetes.plan import KubernetesPlan


def release_comments(plan: Plan) -> str:
    """Comments, since a release is no Kubernetes object and kubectl would refuse it."""
    lines: list[str] = []
    for name, args in _installs(plan).items():
        release = {
            "release": args.release,
            "namespace": args.namespace,
            "chart": shown_address(args.chart),
            **({"repository": args.repository} if args.repository else {}),
            "version": args.version,
            "values": _shown(args.values),
        }
        lines += to_yaml({f"Helm release of operators.{name}": release}).splitlines()
    return "".join(f"# {line}\n" for line in lines)


def release_values(plan: Plan, name: str) -> dict[str, Any]:
    installs = _installs(plan)
    if name not in installs:
        advice = suggest(name, installs) if installs else "It installs none: leave the option out."
        raise Refused.because("--values", f"this stack installs no operator {name!r}. {advice}")
    return _shown(installs[name].values)


def shown_address(address: str) -> str:
    """Without a password, or a query that may sign it."""
    unsigned = re.sub(r"(://[^?\s]*\?)\S+", rf"\1{HIDDEN}", address)
    return shown if WITHHELD in (shown := printable(unsigned)) else unsigned


def _installs(plan: Plan) -> dict[str, OperatorArgs]:
    return plan.installs if isinstance(plan, KubernetesPlan) else {}


def _shown(value: Any, is_secret: bool = False) -> Any:
    """Helm values cannot be Pulumi secrets, but a password can be typed into them."""
    if isinstance(value, dict):
        return {
            key: _shown(
                item, not _is_reference(key, value) and (is_secret or _holds_secret(key, value))
            )
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_shown(item, is_secret) for item in value]
    if not value or isinstance(value, bool):
        return value
    if is_secret:
        return HIDDEN
    if not isinstance(value, str):
        return value
    flag, equals, _ = value.partition("=")
    return f"{flag}={HIDDEN}" if equals and is_secret_name(flag) else shown_address(value)


def _holds_secret(key: str, siblings: dict[str, Any]) -> bool:
    name = str(siblings.get("name", "")) if key == "value" else key  # An environment variable.
    return is_secret_name(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))


def _is_reference(key: str, siblings: dict[str, Any]) -> bool:
    """Whether it only names something: a Secret, a key in one, a taint or a label."""
    if key == "key":
        return bool(siblings.keys() & {"name", "operator", "effect"})
    return bool(re.fullmatch(r"name|topologyKey|existing.*|.*(Name|Ref|[pP]ullSecrets?)", key))
