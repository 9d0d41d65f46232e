"""A report as one HTML page that loads nothing and runs nothing."""

from html import escape
from pathlib import Path
from string import Template

from .comparison import Comparison
from .plot import plot
from .report import BenchReport, Run
from .table import Row, cost_note, headings, rows

_RUN_HEADINGS = ["Users", "Seconds", "Tokens in", "Tokens out", "P99 TTFT ms", "AIPerf's files"]


def page(report: BenchReport) -> str:
    facts = [
        report.load,
        f"stack {report.stack}",
        *([f"{report.gpus} GPUs"] if report.gpus else []),
        f"AIPerf {report.aiperf}",
        f"{report.started:%Y-%m-%d %H:%M %Z}",
    ]
    notices = [f'<p class="notice">{escape(text)}</p>' for text in report.warnings]
    if gate := report.gate:
        word = "passed" if gate.passed else "failed"
        notices.append(f'<p class="notice {word}"><b>Gate {word}.</b> {escape(gate.reason)}</p>')
    legend = "Measured user tok/s and TTFT are medians."
    if report.published:
        legend += " A percentage is of the published figure at the same number of users."
    if note := cost_note(report):
        legend += f" {note}"
    template = Template(Path(__file__).with_suffix(".html").read_text(encoding="utf-8"))
    return template.substitute(
        title=escape(report.subject),
        facts=escape(" · ".join(facts)),
        notices="\n".join(notices),
        results=_table(headings(report), rows(report)),
        legend=legend,
        plot=plot(report),
        comparison=_comparison(report.published) if report.published else "",
        runs=_table(_RUN_HEADINGS, [_details(run) for run in report.runs]),
    )


def _table(names: list[str], body: list[Row]) -> str:
    head = "".join(f"<th>{escape(name)}</th>" for name in names)
    lines = [
        f'<tr class="{row.kind}">{"".join(f"<td>{escape(cell)}</td>" for cell in row.cells)}</tr>'
        for row in body
    ]
    return f'<div class="scrolls"><table><tr>{head}</tr>{"".join(lines)}</table></div>'


def _details(run: Run) -> Row:
    figures = (run.seconds, run.mean_input_tokens, run.mean_output_tokens, run.p99_ttft_ms)
    cells = ["-" if figure is None else f"{figure:,.0f}" for figure in figures]
    return Row("measured", [str(run.concurrency), *cells, run.artifacts])


def _comparison(published: Comparison) -> str:
    parts = ["<h2>Set-up against the published one</h2>"]
    if published.differences:
        items = "".join(f"<li>{escape(text)}</li>" for text in published.differences)
        parts.append(f"<ul>{items}</ul>")
    else:
        parts.append("<p>Replicas, speculation and load are as published.</p>")
    if published.config_lines:
        lines = escape("\n".join(published.config_lines))
        parts.append(f"<p>To match it, merge this into the stack's config:</p><pre>{lines}</pre>")
    parts.append(f'<p class="soft">Published at {escape(published.source)}</p>')
    return "\n".join(parts)
