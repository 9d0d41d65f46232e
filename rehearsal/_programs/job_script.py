"""Our own Job scripts run for real."""

import sys

from ...components._jobs import SCRIPTS_FOLDER, SCRIPTS_PACKAGE, script_files
from .._node.box import Box
from .base import Process, Program
from .trusted import is_trusted


def is_our_script(box: Box) -> bool:
    """Whether the container runs one of our modules, and its files are exactly ours."""
    if len(box.argv) != 3 or box.argv[:2] != ["python3", "-m"]:
        return False
    package, _, module = box.argv[2].partition(".")
    if package != SCRIPTS_PACKAGE or not module.isidentifier():
        return False
    folder = box.working_folder / package
    if not (folder / f"{module}.py").is_file() or list(box.working_folder.iterdir()) != [folder]:
        return False
    mounted = {file.name: file.read_text() for file in folder.iterdir() if file.is_file()}
    if all(is_trusted(box.world.folder, text) for text in mounted.values()):
        return True
    return (SCRIPTS_FOLDER / f"{module}.py").is_file() and mounted == script_files(module)


def start(box: Box) -> Program | None:
    return Process(box, [sys.executable, "-B", *box.argv[1:]]) if is_our_script(box) else None
