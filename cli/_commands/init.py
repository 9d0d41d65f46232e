import sys
from typing import Annotated

import typer


def text_option(description: str) -> typer.models.OptionInfo:
    return typer.Option(help=description, show_default=False)


Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Any other key, such as cache.size=4Ti."),
]


def init(
    stack: Annotated[str, typer.Argument(metavar="STACK", help="The new stack's name.")],
    model: Annotated[str | None, text_option("By default, the GPU's only one.")] = None,
    gpu: Annotated[str | None, text_option("By default, what the cluster has.")] = None,
    platform: Annotated[str | None, text_option("See `kimi-serving targets`.")] = None,
    topology: Annotated[str | None, text_option("aggregated or disaggregated.")] = None,
    engine: Annotated[str | None, text_option("Such as vllm or sglang.")] = None,
    variant: Annotated[str | None, text_option("Such as kvd or multimodal.")] = None,
    namespace: Annotated[str | None, text_option("Where it runs.")] = None,
    storage_class: Annotated[
        str | None, text_option("By default, the cluster's shared one.")
    ] = None,
    context: Annotated[str | None, text_option("By default, the current context.")] = None,
    kubeconfig: Annotated[str | None, text_option("A path. By default, kubectl's.")] = None,
    assignments: Assignments = None,
    offline: Annotated[bool, typer.Option("--offline", help="Read no cluster.")] = False,
) -> None:
    """Write a stack file here, from flags and from what the cluster has. It overwrites nothing."""
    from ...inputs._problems import printable
    from ...operations._init.flags import config_of
    from ...operations._init.stack import init_stack

    flags = {
        "model": model,
        "gpu": gpu,
        "platform": platform,
        "topology": topology,
        "engine": engine,
        "variant": variant,
        "namespace": namespace,
        "cache.storageClass": storage_class,
        "cluster.context": context,
        "cluster.kubeconfig": kubeconfig,
    }
    written = init_stack(stack, config_of(flags, assignments or []), offline)
    lines = [f"Wrote {', '.join(written.files)}.", *(f"  {note}" for note in written.notes)]
    print(printable("\n".join([*lines, "Next:", *(f"  {step}" for step in written.next_steps)])))
    for problem in written.problems:
        print(f"{problem.severity}: {problem}", file=sys.stderr)
    if any(problem.severity == "error" for problem in written.problems):
        print("The file is written, and the cluster cannot run it yet.", file=sys.stderr)
        raise typer.Exit(1)
