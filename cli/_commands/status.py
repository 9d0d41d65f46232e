import json
import sys
from collections import Counter
from typing import TYPE_CHECKING

import typer

from .._arguments import AsJson, Canary, StackFile

if TYPE_CHECKING:
    from ...operations._status import Status

_CANARY = "{engine}, {ready}/{wanted} pods ready, {weight:g}% of requests"


def status(file: StackFile, as_json: AsJson = False, canary: Canary = False) -> None:
    """Show a deployed stack's endpoint, roles and faults. Exits 1 if it cannot answer."""
    from ...inputs._problems import Refused
    from ...operations._status import read_status
    from ...stacks._config.file_warnings import environment_warnings
    from ...stacks._config.stack import read_stack_file
    from ...stacks._plan.kubernetes.plan import KubernetesPlan
    from ...stacks._plan.planner import plan_stack

    plan = plan_stack(read_stack_file(file))
    if not isinstance(plan, KubernetesPlan):
        raise Refused.because(
            "platform",
            "only Kubernetes stacks have pods to look at. Take `endpoint` from "
            "`pulumi stack output`, and ask it with `kimi-serving smoke --url`.",
        )
    for warning in environment_warnings(file):
        print(f"warning: {warning}", file=sys.stderr)
    found = read_status(plan, plan.connect(), canary)
    print(json.dumps(found.as_json(), indent=2) if as_json else "\n".join(_lines(found)))
    raise typer.Exit(0 if found.is_well else 1)


def _lines(found: "Status") -> list[str]:
    from ...kube._faults import explain
    from ...operations._terminal import table_lines
    from ...stacks._change.model import Routes
    from ...stacks._change.words import routes_text
    from ...stacks._checks.kubernetes.summary import DRIFT_TITLE

    fields = found.fields
    generation = f", generation {fields['generation']}" if fields["generation"] else ""
    facts = {
        "Stack": f"{fields['name']} in {fields['namespace']}: {fields['state']}",
        "File": not (fields["matchesFile"] or fields["drift"])
        and "not applied; `pulumi up` applies it",
        "Serving": {True: "yes", False: "no"}.get(fields["serving"]),
        "Endpoint": fields["endpoint"],
        "Forward": fields["portForward"],
        "Engine": fields["engine"] and fields["engine"] + generation,
        "Requests": fields["remaining"] and routes_text(Routes(**fields["requests"])),
        "Canary": fields["canary"] and _CANARY.format(**fields["canary"]),
        "GPUs": f"{fields['gpus']} held",
        "Old pods": ", ".join(f"{pod['name']} ({pod['phase']})" for pod in fields["oldPods"]),
        "Jobs": ", ".join(f"{name} ({state})" for name, state in fields["jobs"].items()),
    }
    lines = [f"{label + ':':<10}{value}" for label, value in facts.items() if value]
    rows = []
    for role in fields["roles"]:
        phases = Counter(pod["phase"] for pod in role["pods"])
        pods = ", ".join(f"{count} {phase}" for phase, count in phases.items())
        ready = f"{role['ready']}/{role['wanted']}"
        rows.append((role["role"], role["revision"], ready, role["gpus"], role["restarts"], pods))
    if rows:
        lines += ["", *table_lines(("ROLE", "REVISION", "READY", "GPUS", "RESTARTS", "PODS"), rows)]
    if fields["remaining"]:
        lines += ["", "Left for `pulumi up` to do:", *(f"  {s}" for s in fields["remaining"])]
    if fields["drift"]:
        lines += ["", f"{DRIFT_TITLE}:"]
        lines += [f"  {line}" for line in fields["drift"]]
    return [*lines, "", explain(found.faults)] if found.faults else lines
