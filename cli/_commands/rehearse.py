import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .._arguments import STACK_FILE_HELP

if TYPE_CHECKING:
    from ...rehearsal._rehearse import Rehearsal

Down = Annotated[
    bool, typer.Option("--down", help="Stop the embedded cluster and delete its data.")
]
Env = Annotated[
    bool,
    typer.Option(
        "--env",
        help="Deploy nothing, and print the exports with which plain pulumi and kubectl reach "
        "the embedded cluster. With FILE, also add the nodes and claims that it expects.",
    ),
]
# Checked by the command, so that `--env` can pass the failure on to the shell.
File = Annotated[Path | None, typer.Argument(metavar="[FILE]", help=STACK_FILE_HELP)]


def rehearse(file: File = None, down: Down = False, env: Env = False) -> None:
    """Run a stack file on the embedded cluster, with no GPU, and print the answer."""
    try:
        _rehearse(file, down, env)
    except BaseException:
        if env:
            # `eval` of nothing succeeds, and the next command would reach the user's own cluster.
            print("false")
        raise


def _rehearse(file: Path | None, down: bool, env: bool) -> None:
    if down == (file is not None or env):
        raise typer.BadParameter("give a stack file, --env or both; or --down by itself")
    if file and not file.is_file():
        raise typer.BadParameter(f"there is no file {str(file)!r}", param_hint="FILE")
    from ...rehearsal._embedded import EmbeddedCluster, require_linux
    from ...rehearsal._progress import say
    from ...rehearsal._rehearse import Rehearsal, kubernetes_plan, make_room
    from ...rehearsal._shell import shell_commands
    from ...stacks._config.stack import read_stack_file, stack_file_config

    require_linux()
    cluster = EmbeddedCluster()
    if down:
        say("Stopped the embedded cluster." if cluster.stop() else "Nothing is running.")
        return
    if file is None:
        print(shell_commands(cluster.start()))
        return
    stack, config = read_stack_file(file), stack_file_config(file)
    plan = kubernetes_plan(stack.name, config, stack.folder)
    make_room(cluster.start(), plan)
    rehearsal = Rehearsal(cluster, stack.name)
    say(f"==> Rehearsing {stack.name}: {plan.recipe.target}")
    for note in rehearsal.stage(config, stack.folder):
        say(f"    {note}")
    if env:
        print(shell_commands(cluster, rehearsal.path))
        return
    rehearsal.up(show=True)
    _print_result(rehearsal)


def _print_result(rehearsal: "Rehearsal") -> None:
    from ...rehearsal._rehearse import QUESTION

    if rehearsal.plan.stack.settings.paused:
        print("The stack is paused, so there is nothing to ask.")
        return
    model = rehearsal.outputs()["servedModel"]
    request = {
        "model": model,
        "messages": [{"role": "user", "content": QUESTION}],
        "temperature": 0,
    }
    url = f"{rehearsal.base_url}/chat/completions"
    print(f"\nQuestion: {QUESTION}\nAnswer:   {rehearsal.ask(request)}\n")
    headers = [word for k, v in rehearsal.headers.items() for word in ("-H", f"{k}: {v}")]
    print(shlex.join(["curl", url, *headers, "-d", json.dumps(request)]))
    print(f"export KUBECONFIG={shlex.quote(str(rehearsal.cluster.folder.kubeconfig))}\n")
    if rehearsal.plan.gpus:
        print(
            "This was a rehearsal: the nodes and operators are simulated, and SmolLM2 gave the "
            "answer.\nIt says nothing about kernels, RDMA, NVLink or speed."
        )
    else:
        print("This was a rehearsal: the model is real, and the node that it runs on is simulated.")
    print("Stop it with `make down` or `kimi-serving rehearse --down`.")
