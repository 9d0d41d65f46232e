"""A benchmark as a terminal shows it."""

import shlex
from collections.abc import Mapping

from ...components._scripts.bench import bench as script
from ...inputs._yaml import to_yaml
from .._terminal import table_lines
from .report import BenchReport
from .table import cost_note, headings, rows


def heading(report: BenchReport) -> list[str]:
    gpus = f" on {report.gpus} GPUs" if report.gpus else ""
    return [f"{report.subject}{gpus}", f"{report.load}; AIPerf {report.aiperf}"]


def set_up(report: BenchReport) -> list[str]:
    """What stands between this run and the published one."""
    published = report.published
    if not published or not published.differences:
        return []
    lines = ["", "This is not the published set-up:"]
    lines += [f"  {text}" for text in published.differences]
    if published.config_lines:
        lines += ["To match it, merge this into the stack's config and run `pulumi up`:"]
        lines += [f"  {line}" for line in published.config_lines]
    return lines


def summary(report: BenchReport) -> list[str]:
    names, note = headings(report), cost_note(report)
    table = table_lines(names, (row.cells for row in rows(report)), right=range(1, len(names) - 1))
    lines = ["", *heading(report), "", *table, *(["", note] if note else []), *set_up(report)]
    if report.warnings:
        lines += ["", *report.warnings]
    if gate := report.gate:
        lines += ["", f"Gate {'passed' if gate.passed else 'failed'}. {gate.reason}"]
    return lines


def instructions(env: Mapping[str, str], trace: str) -> list[str]:
    """What the script tells AIPerf, when it is run with `env`."""
    lines = [shlex.join(["aiperf", *words]) for words in script.commands(env, trace).values()]
    config = script.config(env)
    return [*lines, "", "config.yaml:", to_yaml(config).rstrip()] if config else lines
