"""One line of progress on standard error: redrawn on a terminal, and repeated in a log."""

import contextlib
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.text import Text

from ._terminal import say


@contextlib.contextmanager
def progress_line(first: str) -> Iterator[Callable[[str], None]]:
    console = Console(stderr=True)
    with console.status(first) as status:
        yield (lambda line: status.update(Text(line))) if console.is_terminal else say
