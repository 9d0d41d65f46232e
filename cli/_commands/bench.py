from pathlib import Path
from typing import Annotated, Any

import typer

from .._arguments import AsJson, Canary, StackFile


def _count(text: str, most: int) -> Any:
    return typer.Option(help=text, min=1, max=most, metavar="N")


def _text(text: str, metavar: str) -> Any:
    return typer.Option(help=text, metavar=metavar)


def bench(
    file: StackFile,
    concurrency: Annotated[
        str | None, _text("Users at once; several for a sweep. By default, as published.", "N,N")
    ] = None,
    workload: Annotated[
        str | None, _text("agentx, chat, agentic, synthetic or small.", "NAME")
    ] = None,
    subset: Annotated[str | None, _text("Of the published trace: 15, 30 or full.", "PART")] = None,
    trace: Annotated[
        Path | None, typer.Option(help="A Mooncake trace to replay.", exists=True, dir_okay=False)
    ] = None,
    duration: Annotated[int | None, _count("Seconds of AgentX.", 86_400)] = None,
    input_tokens: Annotated[int | None, _count("Of each synthetic prompt.", 2**20)] = None,
    output_tokens: Annotated[int | None, _count("Of each synthetic answer.", 2**20)] = None,
    requests: Annotated[int | None, _count("Synthetic requests in each run.", 10**6)] = None,
    restart: Annotated[
        bool | None, typer.Option(help="Restart the workers between runs. By default, ask.")
    ] = None,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Restart the workers before the first run too.")
    ] = False,
    fail_under: Annotated[
        list[str] | None, _text("Exit 1 below 90% (of the published row), user=50, gpu=35.", "MIN")
    ] = None,
    out: Annotated[
        Path | None, _text("By default, bench-results/<stack>-<time>.", "FOLDER")
    ] = None,
    as_json: AsJson = False,
    canary: Canary = False,
    timeout: Annotated[int | None, _count("Seconds before a run is given up.", 604_800)] = None,
    image: Annotated[str | None, _text("The Job's image, with AIPerf or pip.", "NAME")] = None,
    url: Annotated[
        str | None, _text("Run from this machine. A key goes in KIMI_SERVING_API_KEY.", "BASE")
    ] = None,
    model: Annotated[str | None, _text("With --url: the id to send.", "ID")] = None,
    tokenizer: Annotated[str | None, _text("With --url: a hub repository.", "REPO")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print what AIPerf would be told, and stop.")
    ] = False,
) -> None:
    """Measure a deployed stack with AIPerf, beside the vendor's published figures."""
    from ...operations._bench.choices import Choices
    from ...operations._bench.run import Machine, Options, run
    from ...rehearsal._control_plane import CONTEXT
    from ...rehearsal._toolchain.aiperf import aiperf_python
    from ...rehearsal._toolchain.cache import cache_folder

    if url and (restart or fresh or image or canary):
        raise typer.BadParameter(
            "--restart, --fresh, --image and --canary need the cluster. Drop --url."
        )
    if not url and (model or tokenizer):
        raise typer.BadParameter("--model and --tokenizer go with --url.")
    if fresh and restart is False:
        raise typer.BadParameter("give --fresh or --no-restart, not both.")
    options = Options(
        machine=Machine(aiperf_python, cache_folder(), CONTEXT),
        choices=Choices(
            workload, concurrency, subset, trace, duration, input_tokens, output_tokens, requests
        ),
        restart=restart,
        fresh=fresh,
        fail_under=fail_under or [],
        out=out,
        as_json=as_json,
        timeout=timeout,
        image=image,
        url=url,
        model=model,
        tokenizer=tokenizer,
        dry_run=dry_run,
        canary=canary,
    )
    raise typer.Exit(0 if run(file, options) else 1)
