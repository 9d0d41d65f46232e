"""How a script talks to the program that waits for it."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

_EXIT_FATAL = 3
_MESSAGE_LIMIT = 4000  # Kubernetes cuts a termination message at 4096 bytes.


class Fatal(Exception):
    """A failure that another try cannot mend. The message names the cause and the next step."""


def progress(line: str) -> None:
    print(f"progress: {line}", flush=True)


def run(work: Callable[[], dict[str, Any]]) -> None:
    """Leave what `work` returns, or its `Fatal` error, as the termination message."""
    try:
        message, code = json.dumps(work()), 0
    except Fatal as error:
        message, code = str(error)[:_MESSAGE_LIMIT], _EXIT_FATAL
    print(message, file=sys.stderr if code else sys.stdout, flush=True)
    if path := os.environ.get("RESULT_FILE"):
        Path(path).write_text(message, encoding="utf-8")
    sys.exit(code)
