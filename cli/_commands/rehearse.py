import json
import shlex
from typing import TYPE_CHECKING, Annotated

import typer

from .._arguments import OptionalStackFile

if TYPE_CHECKING:
    from ...rehearsal._rehearse import Rehearsal

Down = Annotated[
    bool, typer.Option("--down", help="Stop the embedded cluster and delete its data.")
]


def rehearse(file: OptionalStackFile = None, down: Down = False) -> None:
    """Run a stack file on the embedded cluster, with no GPU, and print the answer."""
    if down == (file is not None):
        raise typer.BadParameter("give either a stack file or --down")
    from ...rehearsal._embedded import EmbeddedCluster, require_linux
    from ...rehearsal._progress import say
    from ...rehearsal._rehearse import Rehearsal, kubernetes_plan, make_room
    from ...stacks._config.stack import read_stack_file, stack_file_config

    require_linux()
    cluster = EmbeddedCluster()
    if file is None:
        say("Stopped the embedded cluster." if cluster.stop() else "Nothing is running.")
        return
    stack, config = read_stack_file(file), stack_file_config(file)
    plan = kubernetes_plan(stack.name, config, stack.folder)
    make_room(cluster.start(), plan)
    rehearsal = Rehearsal(cluster, stack.name)
    say(f"==> Rehearsing {stack.name}: {plan.recipe.target}")
    for note in rehearsal.stage(config, stack.folder):
        say(f"    {note}")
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
