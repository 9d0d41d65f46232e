"""What a container runs here.

Each other module of this package has a `start(box)` that returns a `Program` for the containers
that it recognises, and None for the rest. Only what one of them recognises is ever executed.
"""

import importlib
import pkgutil

from .._node.box import Box
from .base import Finished, Program


def start_program(box: Box) -> Program:
    for module in pkgutil.iter_modules(__path__):
        start = getattr(importlib.import_module(f".{module.name}", __name__), "start", None)
        if start and (program := start(box)):
            return program
    box.say("Simulated: this container's command is not run in a rehearsal.")
    runs_to_an_end = box.is_init or box.pod["spec"]["restartPolicy"] != "Always"
    return Finished(0) if runs_to_an_end else Program()
