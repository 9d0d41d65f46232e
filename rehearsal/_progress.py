"""Saying what is going on, on standard error: a line for each phase, live in a terminal."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from rich.console import Console, Group
from rich.live import Live
from rich.padding import Padding
from rich.spinner import Spinner
from rich.text import Text

from ..components._scripts.weights.meter import time_text
from ..inputs._problems import printable

_REMINDER_SECONDS = 30
_TITLE_WIDTH = 11
_INDENT = 4


@dataclass(eq=False)
class DisplayedPhase:
    title: str
    detail: str = ""
    started: float = field(default_factory=time.monotonic)

    @property
    def elapsed(self) -> str:
        seconds = time.monotonic() - self.started
        return f"{seconds:.1f} s" if seconds < 9.95 else time_text(seconds)

    def line(self, mark: Text) -> Text:
        return Text.assemble(
            mark,
            (f" {self.title:<{_TITLE_WIDTH}}", "bold"),
            (f"{self.elapsed:>6}", "cyan"),
            f"  {printable(self.detail)}".rstrip(),
        )


class Display:
    """A phase is printed once, when it ends. Until then a terminal shows it below the others.

    While a display is open, `step` and `say` go through it, from any thread.
    """

    current: "Display | None" = None

    def __init__(self, live: bool = True, console: Console | None = None) -> None:
        # With FORCE_COLOR, as in many a CI, rich would animate a log too.
        interactive = None if sys.stderr.isatty() else False
        self._console = console or Console(stderr=True, force_interactive=interactive)
        self._running: list[DisplayedPhase] = []
        self._steps: list[DisplayedPhase] = []
        self._spinner = Spinner("dots", style="cyan")
        self._closed = threading.Event()
        self._live = None
        if live and self._console.is_interactive:
            self._live = Live(
                console=self._console,
                get_renderable=self._render,
                transient=True,
                redirect_stdout=False,
            )

    def __enter__(self) -> "Display":
        Display.current = self
        if self._live:
            self._live.start()
        else:
            threading.Thread(target=self._remind, daemon=True).start()
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        for phase in list(self._running):
            if failure is KeyboardInterrupt:
                phase.detail = "interrupted"
            self.end(phase, passed=failure is None)
        Display.current = None
        self._closed.set()
        if self._live:
            self._live.stop()

    def begin(self, title: str, detail: str = "") -> DisplayedPhase:
        self._running.append(phase := DisplayedPhase(title, detail))
        return phase

    def end(self, phase: DisplayedPhase, passed: bool = True) -> None:
        self._running.remove(phase)
        if self._live:
            self._live.refresh()
        mark = self._mark("✓", "+", "green") if passed else self._mark("✗", "x", "red")
        self._console.print(phase.line(mark), soft_wrap=True)

    @contextlib.contextmanager
    def phase(self, title: str) -> Iterator[DisplayedPhase]:
        yield (phase := self.begin(title))
        self.end(phase)  # After a failure it is left for `__exit__` to mark.

    @contextlib.contextmanager
    def step(self, title: str) -> Iterator[None]:
        self._steps.append(step := DisplayedPhase(title))
        if not self._live:
            self.note(title)
        try:
            yield
        finally:
            self._steps.remove(step)

    def say(self, text: str, style: str = "") -> None:
        self._console.print(Text(printable(text), style), soft_wrap=True)

    def note(self, text: str, style: str = "dim") -> None:
        """Indented. Only a terminal wraps it, so that a search of a log finds the whole line."""
        if self._console.is_terminal:
            self._console.print(
                Padding(Text(printable(text), style), (0, 0, 0, _INDENT), expand=False)
            )
        else:
            self.say("\n".join(" " * _INDENT + line for line in text.splitlines()))

    def _mark(self, symbol: str, in_ascii: str, style: str) -> Text:
        return Text(in_ascii if self._console.options.ascii_only else symbol, style)

    def _render(self) -> Group:
        frame = self._spinner.render(time.monotonic())
        lines = [phase.line(self._mark(str(frame), "-", "cyan")) for phase in list(self._running)]
        for line in lines:
            line.no_wrap, line.overflow = True, "ellipsis"
        return Group(*lines, *(Text(line, "dim") for line in self._step_lines()))

    def _step_lines(self) -> list[str]:
        return [f"{' ' * _INDENT}{step.title} ({step.elapsed})" for step in list(self._steps)]

    def _remind(self) -> None:
        """So that a log of a long phase does not fall silent."""
        while not self._closed.wait(_REMINDER_SECONDS):
            for phase in list(self._running):
                self._console.print(phase.line(Text("-")), soft_wrap=True)
            for line in self._step_lines():
                self.say(line, "dim")


def say(line: str) -> None:
    if display := Display.current:
        display.say(line)
    else:
        print(line, file=sys.stderr, flush=True)


@contextlib.contextmanager
def step(title: str) -> Iterator[None]:
    """Announce a step, and keep saying so while it takes long. Steps may run side by side."""
    if display := Display.current:
        with display.step(title):
            yield
        return
    started = time.monotonic()
    finished = threading.Event()

    def remind() -> None:
        while not finished.wait(_REMINDER_SECONDS):
            say(f"    {time.monotonic() - started:.0f} s: {title}")

    say(f"==> {title}")
    threading.Thread(target=remind, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
