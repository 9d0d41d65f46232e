"""Prints progress and lays out tables, for every command."""

import contextlib
import io
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text


def say(line: str) -> None:
    """Progress goes to standard error, so that standard output is the result alone."""
    print(line, file=sys.stderr, flush=True)


def table_lines(
    header: Sequence[str], rows: Iterable[Sequence[object]], right: Collection[int] = ()
) -> list[str]:
    """Plain text that is never wrapped or cut. `right` are the columns to align right."""
    columns = [Column(h, justify="right" if i in right else "left") for i, h in enumerate(header)]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(str(cell)) for cell in row))
    text = io.StringIO()
    Console(file=text, width=10_000, color_system=None).print(table)
    return [line.rstrip() for line in text.getvalue().splitlines()]


@contextlib.contextmanager
def progress_line(first: str) -> Iterator[Callable[[str], None]]:
    console = Console(stderr=True)
    with console.status(first) as status:
        yield (lambda line: status.update(Text(line))) if console.is_terminal else say
