"""Which engine a pod starts, and on which model."""

import re

from ...inputs._problems import Refused
from ...recipes._engines.description import EngineDescription
from ...recipes._engines.registry import ENGINES
from .pods import Pod

_LAUNCHER = "infera-exec"


def engine_of(pod: Pod) -> str:
    """By its command, or else by its image, whose entrypoint is then the engine."""
    words = pod.script.words
    program = " ".join(words[: next((i for i, w in enumerate(words) if w[:2] == "--"), None)])
    served = [name for name, engine in ENGINES.items() if engine.server]
    named = [name for name in served if re.search(rf"(^|[ /.]){name}([ .]|$)", program)]
    if not named and not pod.script.text:
        named = [name for name in served if name in pod.main.get("image", "")]
    if not named:
        raise Refused.because(
            "MANIFEST",
            f"its container starts none of {', '.join(served)}, as far as its command and image "
            "show. If a script in the image does, put that script's command in the manifest.",
        )
    return named[0]


def take_model(pod: Pod, engine: EngineDescription, is_plain: bool) -> None:
    """Moves the model from the pod's command line to its `model`."""
    model = pod.flags.pop("model", None) or pod.flags.pop("model-path", None)
    server = engine.server
    if is_plain and server and pod.program:
        last = pod.program[-1].rpartition("/")[2]
        is_starter = last in server.command or re.fullmatch(server.module_pattern, last)
        if not (is_starter or last.endswith(".sh")):
            model = model or pod.program[-1]
            pod.program.pop()
    pod.model = str(model or "")


def role_command(
    pod: Pod, engine: EngineDescription, is_plain: bool, spans_nodes: bool
) -> list[str]:
    """Empty for the engine's own command, which alone can join the ranks of several nodes."""
    program = [word for word in pod.program if not word.endswith(_LAUNCHER)]
    if not is_plain or not engine.server:
        return program
    is_server = program[-1:] and program[-1] in (engine.server.command[-1], *engine.server.modules)
    needs_default = spans_nodes and engine.server.model_is_positional
    return program if is_server and len(program) > 1 and not needs_default else []
