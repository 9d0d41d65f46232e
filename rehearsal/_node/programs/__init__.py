"""What a container runs here.

Each module here has a `start(container)` that returns a `Program` for the containers that it
recognises, and None for the rest. Only what one of them recognises is ever executed.
"""

import importlib
import pkgutil

from ..container import Container
from .base import Finished, Program


def start_program(container: Container) -> Program:
    for module in pkgutil.iter_modules(__path__):
        start = getattr(importlib.import_module(f".{module.name}", __name__), "start", None)
        if start and (program := start(container)):
            return program
    container.say("Simulated: this container's command is not run in a rehearsal.")
    runs_to_an_end = container.is_init or container.pod["spec"]["restartPolicy"] != "Always"
    return Finished(0) if runs_to_an_end else Program()
