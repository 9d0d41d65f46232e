import json
import os
from typing import Annotated

import typer

from .._arguments import AsJson, Canary, OptionalStackFile

KEY_VARIABLE = "KIMI_SERVING_API_KEY"

_Url = Annotated[
    str | None,
    typer.Option(help=f"Ask this OpenAI base URL from here. A key is read from {KEY_VARIABLE}."),
]
_ModelId = Annotated[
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
    url: _Url = None,
    model: _ModelId = None,
    checks: Checks = None,
    settle_timeout: Settle = None,
    request_timeout: Deadline = None,
    as_json: AsJson = False,
    canary: Canary = False,
) -> None:
    """Run the smoke test: against a stack as a Job in its cluster, or against any --url."""
    if file is None and url is None:
        raise typer.BadParameter("give a stack file, --url, or both")
    from ...components._smoke.args import SmokeSettings
    from ...inputs._problems import Refused
    from ...operations._smoke import run_smoke

    given = {
        "checks": checks and [name for names in checks for name in names.split(",")],
        "settleTimeout": settle_timeout,
        "requestTimeout": request_timeout,
    }
    try:
        overrides = SmokeSettings.parse({key: value for key, value in given.items() if value})
    except Refused as refusal:
        raise typer.BadParameter(str(refusal)) from None
    result = run_smoke(file, url, os.environ.get(KEY_VARIABLE), model, overrides, canary)
    if as_json:
        print(json.dumps(result, indent=2))
        return
    print(f"model: {result['model']}")
    for name, seen in result["checks"].items():
        print(f"passed {name}: {seen}")
    for kind in ("warning", "note"):
        for line in result[f"{kind}s"]:
            print(f"{kind}: {line}")
