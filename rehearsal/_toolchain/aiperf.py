"""AIPerf on this machine: one virtual environment for each release, made on first use."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from ...components._base.names import digest
from .._errors import RehearsalError
from .._progress import step
from .cache import cached


def aiperf_python(requirements: Sequence[str]) -> Path:
    """The Python of an environment that holds `requirements`. `aiperf` is beside it."""

    def install(folder: Path) -> None:
        pip = [folder / "bin" / "python", "-m", "pip", "install", "--quiet"]
        # Most of its gigabyte is never imported, and compiling that takes minutes.
        commands = [[sys.executable, "-m", "venv", folder], [*pip, "--no-compile", *requirements]]
        with step(f"Installing {requirements[0]}, which takes about 1 GB"):
            for command in commands:
                done = subprocess.run(command, capture_output=True, text=True)
                if done.returncode:
                    raise RehearsalError(
                        f"Could not install {requirements[0]}:\n{done.stderr.strip()[-2000:]}\n"
                        "It needs Python 3.11 to 3.13 and a package index that pip can reach."
                    )

    return cached(f"aiperf-{digest(list(requirements))}", install) / "bin" / "python"
