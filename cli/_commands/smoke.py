import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .._arguments import AsJson, OptionalStackFile

if TYPE_CHECKING:
    from ...components._smoke.args import SmokeSettings
    from ...stacks._plan import Plan

KEY_VARIABLE = "KIMI_SERVING_API_KEY"
# They read the router's own routes and the workers' pods, which an address alone does not reach.
_INSIDE_ONLY = ("roles", "kvd")
_URL_SETTLE_SECONDS = 10

Url = Annotated[
    str | None,
    typer.Option(help=f"Ask this OpenAI base URL from here. A key is read from {KEY_VARIABLE}."),
]
ModelId = Annotated[
    str | None, typer.Option("--model", help="By default the file's, or else the first listed.")
]
Checks = Annotated[
    list[str] | None,
    typer.Option("--check", help="Repeatable. By default the file's, or else text and streaming."),
]
Settle = Annotated[
    str | None, typer.Option(help="How long to wait for the model to be listed, such as 2m.")
]
Deadline = Annotated[str | None, typer.Option(help="The deadline of each request, such as 5m.")]


def smoke(
    file: OptionalStackFile = None,
    url: Url = None,
    model: ModelId = None,
    checks: Checks = None,
    settle_timeout: Settle = None,
    request_timeout: Deadline = None,
    as_json: AsJson = False,
) -> None:
    """Run the smoke test: against a stack as a Job in its cluster, or against any --url."""
    if file is None and url is None:
        raise typer.BadParameter("give a stack file, --url, or both")
    from ...components._smoke.args import SmokeSettings
    from ...recipes._problems import Refused

    given = {
        "checks": checks and [name for names in checks for name in names.split(",")],
        "settleTimeout": settle_timeout,
        "requestTimeout": request_timeout,
    }
    try:
        wishes = SmokeSettings.parse({key: value for key, value in given.items() if value})
    except Refused as refusal:
        raise typer.BadParameter(str(refusal)) from None
    plan = _plan(file, wishes) if file else None
    if plan and url is None:
        result = _as_job(plan, model)
    else:
        result = _from_here(url or "", model, plan.stack.settings.smoke if plan else wishes, plan)
    if as_json:
        print(json.dumps(result, indent=2))
        return
    print(f"model: {result['model']}")
    for name, seen in result["checks"].items():
        print(f"passed {name}: {seen}")
    for kind in ("warning", "note"):
        for line in result[f"{kind}s"]:
            print(f"{kind}: {line}")


def _plan(file: Path, wishes: "SmokeSettings") -> "Plan":
    from dataclasses import replace

    from ...stacks._config import read_stack_file
    from ...stacks._planner import plan_stack

    stack = read_stack_file(file)
    merged = stack.settings.smoke.model_copy(update=wishes.model_dump(exclude_unset=True))
    return plan_stack(replace(stack, settings=stack.settings.model_copy(update={"smoke": merged})))


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def _from_here(
    url: str, model: str | None, settings: "SmokeSettings", plan: "Plan | None"
) -> dict[str, Any]:
    from ...components._scripts.job_io import Fatal
    from ...components._scripts.smoke import REQUEST_SECONDS, ask
    from ...kube._waiting import WaitFailed

    claims = plan.recipe.common.smoke if plan else {"text": True, "streaming": True}
    claimed = [name for name, on in claims.items() if on and name not in _INSIDE_ONLY]
    checks = claimed if settings.checks is None else settings.checks
    try:
        result = ask(
            url,
            model or (plan.recipe.served_model if plan else None),
            checks,
            os.environ.get(KEY_VARIABLE),
            _say,
            settle_seconds=settings.settle_timeout or _URL_SETTLE_SECONDS,
            request_seconds=settings.request_timeout or REQUEST_SECONDS,
            judge_content=not plan or plan.recipe.speculation != "synthetic",
        )
    except Fatal as failure:
        raise WaitFailed(str(failure)) from None
    if "kvd" in checks:
        result["notes"].append("kvd's counters were not read; leave out --url for that")
    return result


def _as_job(plan: "Plan", model: str | None) -> dict[str, Any]:
    from ...components._smoke.kvd import with_kvd_counters
    from ...components._smoke.objects import smoke_job
    from ...kube._client import SERVICE
    from ...kube._jobs import run_once
    from ...kube._waiting import WaitFailed
    from ...recipes._problems import Refused
    from ...stacks._kubernetes.plan import KubernetesPlan

    if not isinstance(plan, KubernetesPlan):
        raise Refused.because(
            "platform", "has no cluster for a Job. Add --url with the stack's `endpoint` output."
        )
    if plan.stack.settings.paused:
        raise Refused.because("paused", "there is nothing to ask. Remove it and run `pulumi up`.")
    client = plan.connect()
    args = plan.smoke.args.model_copy(update={"model": model} if model else {})
    if client.get(SERVICE, plan.endpoint.args.name, args.namespace) is None:
        raise WaitFailed(
            f"{args.name} has no Service in {args.namespace} at {client.server}.\n"
            "  Next: run `pulumi up`, or see how far it is with `kimi-serving status`."
        )
    job = smoke_job(args)
    messages = run_once(client, job.objects(), job.timeout_seconds, _say)
    if not any(messages):
        raise WaitFailed("The Job's pod went before its result was read.\n  Next: run this again.")
    return with_kvd_counters(client, args, json.loads(max(messages)))


def register(app: typer.Typer) -> None:
    app.command()(smoke)
