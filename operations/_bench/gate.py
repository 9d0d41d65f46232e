"""`--fail-under`: floors that one run must reach, all at once."""

import re
from collections.abc import Sequence

from ...components._scripts.bench.bench_commands import MOST_FAILED
from ...inputs._problems import Refused
from .report import BenchReport, Run, Verdict

_KEY = "--fail-under"
_FIGURES = {
    "user": ("user_tokens_per_second", "user tok/s"),
    "gpu": ("tokens_per_second_per_gpu", "tok/s per GPU"),
    "total": ("tokens_per_second", "total tok/s"),
}
_NUMBER = r"([0-9]{1,9}(?:\.[0-9]{1,6})?)"

Floors = dict[str, float]


def parse_floors(given: Sequence[str], report: BenchReport) -> Floors:
    """Raises `Refused`, before any run, for a floor that this report can never judge."""
    floors: Floors = {}
    for text in (part.replace(" ", "").lower() for item in given for part in item.split(",")):
        for name, floor in _floors(text, report).items():
            floors[name] = max(floor, floors.get(name, 0))
    if "gpu" in floors and not report.gpus:
        raise Refused.because(_KEY, "no GPUs are counted here. Use user=N or total=N.")
    return floors


def judge(report: BenchReport, floors: Floors) -> Verdict:
    misses = []
    for run in report.runs:
        if not (faults := _faults(run, floors)):
            reached = " and ".join(f"{floors[name]:.2f} {_FIGURES[name][1]}" for name in floors)
            reason = f"The run at {run.concurrency} users gives at least {reached}."
            return Verdict(passed=True, reason=reason)
        misses.append(f"At {run.concurrency} users, {', and '.join(faults)}.")
    return Verdict(passed=False, reason=" ".join(misses))


def _floors(text: str, report: BenchReport) -> Floors:
    if named := re.fullmatch(rf"({'|'.join(_FIGURES)})={_NUMBER}", text):
        return {named[1]: float(named[2])}
    percent = re.fullmatch(rf"{_NUMBER}(%?)", text)
    # A bare 0.9 means 90% to some, and as 0.9% it would pass anything.
    if not percent or (not percent[2] and float(percent[1]) <= 2):
        raise Refused.because(
            _KEY,
            f"got {text[:80]!r}. Give a share of the published row, such as 90%, or tokens per "
            "second, such as user=50, gpu=35 or total=1000.",
        )
    if report.published is None:
        why = "a rehearsal is never compared" if report.rehearsal else "this load has none here"
        raise Refused.because(
            _KEY, f"a percentage needs a published row, and {why}. Use user=N or total=N."
        )
    row, share = report.published.row, float(percent[1]) / 100
    return {name: share * getattr(row, _FIGURES[name][0]) for name in ("user", "gpu")}


def _faults(run: Run, floors: Floors) -> list[str]:
    faults = [run.invalid] if run.invalid else []
    if run.failed_share > MOST_FAILED:
        faults.append(f"{run.failed_share:.0%} of the requests failed")
    for name, floor in floors.items():
        attribute, label = _FIGURES[name]
        figure = getattr(run, attribute)
        if figure is None:
            faults.append(f"{label} was not measured")
        elif figure < floor:
            faults.append(f"{label} is {figure:.2f}, under {floor:.2f}")
    return faults
