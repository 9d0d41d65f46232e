"""A report's figures as rows of text, for the terminal and the page alike."""

from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal

from .report import BenchReport, Run
from .workloads import Goals

_NONE = "-"


@dataclass(frozen=True)
class Row:
    kind: Literal["measured", "published", "goal"]
    cells: list[str]


def headings(report: BenchReport) -> list[str]:
    throughput = "tok/s per GPU" if report.gpus else "Total tok/s"
    cost = ["Cost per 1M tok"] if report.gpu_hour_price else []
    return ["", "Users", "User tok/s", throughput, "TTFT ms", "Errors", *cost, ""]


def cost_note(report: BenchReport) -> str | None:
    if not report.gpu_hour_price:
        return None
    return (
        f"The cost is of a million output tokens, with {report.gpus} GPUs at "
        f"{report.gpu_hour_price:g} an hour each and this load all the time."
    )


def throughput(report: BenchReport, run: Run) -> float | None:
    return run.tokens_per_second_per_gpu if report.gpus else run.tokens_per_second


def rows(report: BenchReport) -> list[Row]:
    found = [Row("measured", _measured(report, run)) for run in report.runs]
    if report.published:
        row = report.published.row
        figures = [_figure(row.user_tokens_per_second), _figure(row.tokens_per_second_per_gpu)]
        cells = ["Published", str(row.concurrency), *figures, _figure(row.ttft_ms, 0), _NONE]
        found.append(Row("published", [*cells, row.note or ""]))
    if (goals := report.goals) != Goals():
        user = f">= {goals.user_tokens_per_second:g}" if goals.user_tokens_per_second else _NONE
        ttft = f"< {goals.ttft_ms:,.0f}" if goals.ttft_ms else _NONE
        found.append(Row("goal", ["Goal", _NONE, user, _NONE, ttft, _NONE, ""]))
    if not report.gpu_hour_price:
        return found
    costs = [run.cost_per_million_tokens for run in report.runs]
    return [
        Row(row.kind, [*row.cells[:-1], _figure(cost), row.cells[-1]])
        for row, cost in zip_longest(found, costs)
    ]


def _measured(report: BenchReport, run: Run) -> list[str]:
    row = report.published.row if report.published else None
    like = row if row and row.concurrency == run.concurrency else None
    return [
        "Rehearsal" if report.rehearsal else "Measured",
        str(run.concurrency),
        _figure(run.user_tokens_per_second, of=like and like.user_tokens_per_second),
        _figure(throughput(report, run), of=like and like.tokens_per_second_per_gpu),
        _figure(run.ttft_ms, 0),
        f"{run.errors:,} of {run.errors + run.requests:,}",
        _against(report.goals, run),
    ]


def _figure(value: float | None, places: int = 2, of: float | None = None) -> str:
    if value is None:
        return _NONE
    return f"{value:,.{places}f}" + (f" ({value / of:.0%})" if of else "")


def _against(goals: Goals, run: Run) -> str:
    if goals == Goals():
        return ""
    missed = []
    if (run.user_tokens_per_second or 0) < (goals.user_tokens_per_second or 0):
        missed.append("user tok/s")
    if goals.ttft_ms and (run.ttft_ms is None or run.ttft_ms >= goals.ttft_ms):
        missed.append("TTFT")
    return f"misses {' and '.join(missed)}" if missed else "meets the goal"
