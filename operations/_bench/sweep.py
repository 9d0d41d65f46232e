"""Running each concurrency in turn, and keeping the report whole after every one."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Protocol

from ...inputs._problems import Refused
from ...kube._waiting import Report as Say
from ...stacks._plan.base import Plan
from .page import page
from .report import BenchReport, Measured, is_stand_in

JSON_FILE = "report.json"
HTML_FILE = "report.html"


class Runner(Protocol):
    def measure(self, users: int, say: Say) -> Measured:
        """Raises `WaitFailed`."""
        ...

    def artifacts(self, users: int) -> str:
        """Where that run's files are kept."""
        ...


def sweep(
    plan: Plan,
    report: BenchReport,
    runner: Runner,
    users: list[int],
    restarts: Mapping[int, Callable[[Say], None]],
    say: Say,
) -> Iterator[BenchReport]:
    """The report so far, after each run. `restarts` says before which runs, and how."""

    def detail(line: str) -> None:
        say(f"    {line}")

    for count in users:
        if restart := restarts.get(count):
            say("==> Restarting the workers")
            restart(detail)
        say(f"==> Measuring at {count} {'user' if count == 1 else 'users'}")
        measured = runner.measure(count, detail)
        if is_stand_in(plan, measured.fingerprint):
            report = report.as_rehearsal()
        restarted = count in restarts
        report = report.with_run(measured.figures, count, restarted, runner.artifacts(count))
        yield report


def prepare_folder(folder: Path) -> None:
    """Before the first run, so that an hour's figures have somewhere to go."""
    try:
        if (folder / JSON_FILE).exists():
            raise Refused.because("--out", f"{folder} holds a report. Give another folder.")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / JSON_FILE).touch()
        (folder / JSON_FILE).unlink()
    except OSError as error:
        raise Refused.because(
            "--out", f"cannot write in {folder}: {error.strerror}. Give another folder."
        ) from None


def save(report: BenchReport, folder: Path) -> None:
    for name, text in ((JSON_FILE, report.as_json()), (HTML_FILE, page(report))):
        partial = folder / f"{name}.partial"
        partial.write_text(text, encoding="utf-8")
        partial.replace(folder / name)
