import json
import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .._arguments import STACK_FILE_HELP

if TYPE_CHECKING:
    from ...rehearsal._run import Rehearsed

# Checked by the command, so that `--env` can pass the failure on to the shell.
_File = Annotated[Path | None, typer.Argument(metavar="[FILE]", help=STACK_FILE_HELP)]
Down = Annotated[
    bool, typer.Option("--down", help="Stop the embedded cluster and delete its data.")
]
_Env = Annotated[
    bool,
    typer.Option(
        "--env",
        help="Deploy nothing, and print the exports with which plain pulumi and kubectl reach "
        "the embedded cluster. With FILE, also add the nodes and claims that it expects.",
    ),
]
Verbose = Annotated[
    bool, typer.Option("--verbose", help="Also print the substitutions and Pulumi's own output.")
]


def rehearse(
    file: _File = None, down: Down = False, env: _Env = False, verbose: Verbose = False
) -> None:
    """Run a stack file on the embedded cluster, with no GPU, and print the answer."""
    try:
        _rehearse(file, down, env, verbose)
    except BaseException:
        if env:
            # `eval` of nothing succeeds, and the next command would reach the user's own cluster.
            print("false")
        raise


def _rehearse(file: Path | None, down: bool, env: bool, verbose: bool) -> None:
    if down == (file is not None or env):
        raise typer.BadParameter("give a stack file, --env or both; or --down by itself")
    if verbose and not file:
        raise typer.BadParameter("--verbose needs a stack file")
    if file and not file.is_file():
        nearby = ", ".join(sorted(found.name for found in file.parent.glob("Pulumi.*.yaml")))
        hint = f"Its folder has {nearby}." if nearby else "`kimi-serving init` writes one."
        raise typer.BadParameter(f"there is no file {str(file)!r}. {hint}", param_hint="FILE")
    from ...rehearsal._embedded import EmbeddedCluster, require_linux
    from ...rehearsal._progress import say
    from ...rehearsal._run import prepare_shell, rehearse_file

    require_linux()
    if env:
        print(prepare_shell(file, verbose))
    elif file:
        _print_result(rehearse_file(file, verbose))
    else:
        say("Stopped the embedded cluster." if EmbeddedCluster().stop() else "Nothing is running.")


def _print_result(done: "Rehearsed") -> None:
    from rich.console import Console
    from rich.text import Text

    from ...rehearsal._rehearse import QUESTION
    from ...rehearsal._run import short_path

    console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)
    if done.request is None:
        console.print("\nThe stack is paused, so there is nothing to ask.\n")
    else:
        console.print(f"\nQuestion: {QUESTION}")
        console.print(Text.assemble("Answer:   ", (done.answer, "bold green")), end="\n\n")
        console.print(_SIMULATED_GPUS if done.rehearsal.plan.gpus else _SIMULATED_NODE)
    console.print(f"Log: {short_path(done.log)}\n")
    for purpose, command in _next_steps(done).items():
        console.print(f"# {purpose}", style="dim")
        console.print(command)


_SIMULATED_NODE = "This was a rehearsal: the model is real, and its node is simulated."
_SIMULATED_GPUS = (
    "This was a rehearsal: the nodes and operators are simulated, and SmolLM2 gave\n"
    "the answer. It says nothing about kernels, RDMA, NVLink or speed."
)


def _next_steps(done: "Rehearsed") -> dict[str, str]:
    """Spelt as this command was run: in a checkout, `kimi-serving` is not on the PATH."""
    rehearsal, by_make = done.rehearsal, "KIMI_SERVING_MAKE" in os.environ
    is_script = Path(sys.argv[0]).name == "kimi-serving"
    words = [sys.argv[0]] if is_script else [sys.executable, "-m", "kimi_serving.cli"]
    program = "kimi-serving" if shutil.which("kimi-serving") == words[0] else shlex.join(words)
    steps = {}
    if done.request:
        headers = [word for k, v in rehearsal.headers.items() for word in ("-H", f"{k}: {v}")]
        url = f"{rehearsal.base_url}/chat/completions"
        steps["Ask it yourself"] = shlex.join(
            ["curl", url, *headers, "-d", json.dumps(done.request)]
        )
    steps["Point this shell's kubectl and pulumi at the cluster"] = (
        f'eval "$({program} rehearse --env)" && kubectl get pods -A'
    )
    if by_make and not rehearsal.plan.gpus:
        steps["Rehearse Kimi-K3 on 16 simulated GPUs"] = "make up STACK=mi355x-pd"
    steps["Stop the cluster"] = "make down" if by_make else f"{program} rehearse --down"
    return steps
