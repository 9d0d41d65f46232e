"""Throughput against interactivity, as SVG. It holds numbers and our own words only."""

import math

from .report import BenchReport
from .table import throughput

_WIDTH, _HEIGHT = 800, 420
_LEFT, _RIGHT, _TOP, _BOTTOM = 72, 776, 28, 364


def plot(report: BenchReport) -> str:
    points = [
        (run.user_tokens_per_second, total, run.concurrency)
        for run in report.runs
        if run.user_tokens_per_second and (total := throughput(report, run))
    ]
    row = report.published.row if report.published else None
    published = [(row.user_tokens_per_second, row.tokens_per_second_per_gpu)] if row else []
    goal = report.goals.user_tokens_per_second
    across = ticks(max([goal or 0, *(point[0] for point in points + published)]))
    up = ticks(max([0, *(point[1] for point in points + published)]))

    def x(value: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * value / across[-1], 1)

    def y(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * value / up[-1], 1)

    shapes = []
    for value in across:
        shapes.append(f'<path class="grid" d="M{x(value)} {_TOP}V{_BOTTOM}"/>')
        shapes.append(_text(x(value), _BOTTOM + 18, f"{value:,g}", "middle"))
    for value in up:
        shapes.append(f'<path class="grid" d="M{_LEFT} {y(value)}H{_RIGHT}"/>')
        shapes.append(_text(_LEFT - 8, y(value) + 4, f"{value:,g}", "end"))
    per = " per GPU" if report.gpus else ", all users"
    shapes.append(_text((_LEFT + _RIGHT) / 2, _HEIGHT - 10, "Output tok/s per user", "middle"))
    upright = _text(-(_TOP + _BOTTOM) / 2, 16, f"Output tok/s{per}", "middle")
    shapes.append(f'<g transform="rotate(-90)">{upright}</g>')
    if report.rehearsal:
        # A screenshot of the plot alone must say so too.
        shapes.append(_text(_LEFT, _TOP - 10, "Rehearsal: a stand-in model", "start", "published"))
    if goal:
        shapes.append(f'<path class="goal" d="M{x(goal)} {_TOP}V{_BOTTOM}"/>')
        shapes.append(_text(x(goal), _TOP - 10, f"goal {goal:g}", "middle"))
    line = " ".join(f"{x(user)},{y(total)}" for user, total, _ in points)
    shapes.append(f'<polyline class="curve" points="{line}"/>')
    for user, total in published:
        shapes.append(f'<path class="published" d="M{x(user)} {y(total) - 8}l8 8-8 8-8-8z"/>')
        shapes.append(_text(x(user) + 12, y(total) - 6, "published", "start", "published"))
    for user, total, users in points:
        label = "1 user" if users == 1 else f"{users} users"
        shapes.append(f'<circle class="measured" cx="{x(user)}" cy="{y(total)}" r="5"/>')
        shapes.append(_text(x(user) - 8, y(total) + 18, label, "end", "measured"))
    return (
        f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" '
        f'aria-label="Throughput against interactivity">{"".join(shapes)}</svg>'
    )


def ticks(most: float) -> list[float]:
    """Round steps from zero, with room past `most` for a label."""
    reach = (most or 1) * 1.12
    power = 10 ** math.floor(math.log10(reach / 7))
    step = next(power * size for size in (1, 2, 5, 10) if power * size * 7 >= reach)
    return [step * count for count in range(math.ceil(reach / step) + 1)]


def _text(x: float, y: float, words: str, anchor: str, kind: str = "axis") -> str:
    return f'<text class="{kind}" x="{x}" y="{y}" text-anchor="{anchor}">{words}</text>'
