"""Lists the operators' charts and images, and says where our knowledge of them ends."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ...components._operator.args import OperatorArgs
from ...components._operator.images import image_in, parts_in_use, value_at
from ...inputs._problems import Problem, listed, warning
from ...recipes._schema import OperatorChart
from ...stacks._plan.kubernetes.plan import KubernetesPlan
from .._releases import shown_address
from .images import Pull
from .report import Chart

_NAMES_AN_IMAGE = re.compile(r"image|registry|repository|containers|^tag$|^fips$", re.IGNORECASE)
_NAMES_NO_IMAGE = re.compile(r"pull(policy|secret)|dockerRegistry", re.IGNORECASE)
_SWITCHES = ("install", "enable", "enabled")


def charts(plan: KubernetesPlan) -> Iterator[Chart]:
    for name, args in plan.installs.items():
        known = plan.recipe.catalogue.operators[name]
        mirror = None if _address(args) == _address(known) else shown_address(_address(args))
        yield Chart(name, args.version, known.chart, known.repository, mirror)


def operator_pulls(plan: KubernetesPlan, unmirrored: KubernetesPlan) -> Iterator[Pull]:
    for name, args in plan.installs.items():
        given = unmirrored.operators[name].values
        for part_name, part in parts_in_use(args, args.values).items():
            user = f"{name} {part_name}"
            for known in part.images:
                # Of another version we know only the images that the stack spells out.
                if _is_known_version(plan, name) or value_at(given, known.at or known.tag_at):
                    yield Pull(image_in(given, known), image_in(args.values, known), user)


def operator_gaps(plan: KubernetesPlan) -> Iterator[Problem]:
    for name, args in plan.operators.items():
        key, own = f"operators.{name}", plan.stack.settings.operators.get(name)
        known = plan.recipe.catalogue.operators[name]
        advice = (
            f"Run `helm template` on the chart with `kimi-serving render --values {name}`, and "
            "compare."
        )
        if name not in plan.installs:
            reason = "this stack does not install it, so its chart and images are not listed."
            yield warning(f"{key}.install", f"{reason} List them from the stack that does.")
        elif not known.parts:
            yield warning(key, f"its recipe has no `parts`, so its images are not listed. {advice}")
        elif not _is_known_version(plan, name):
            reason = f"the images of {args.version} are not listed: only {known.version} is known."
            yield warning(f"{key}.version", f"{reason} {advice}")
        else:
            if known.unconfirmed:
                yield warning(key, f"{known.unconfirmed}. {advice}")
            if own and own.chart:
                reason = f"is taken to be a copy of the published {known.version}"
                yield warning(f"{key}.chart", f"{reason}, whose images are listed. {advice}")
            if unknown := _unknown_values(args):
                reason = f"{listed(unknown)} may add or change images that are not listed."
                yield warning(f"{key}.values", f"{reason} {advice}")


def _is_known_version(plan: KubernetesPlan, name: str) -> bool:
    known = plan.recipe.catalogue.operators[name].version
    return plan.operators[name].version.removeprefix("v") == known.removeprefix("v")


def _address(chart: OperatorChart) -> str:
    return f"{chart.repository.rstrip('/')}/{chart.chart}" if chart.repository else chart.chart


def _unknown_values(args: OperatorArgs) -> list[str]:
    """The values that look as if they name an image or turn a part on, and that we do not read."""
    read = {part.when for part in args.parts.values()}
    for part in args.parts.values():
        for known in part.images:
            read |= {known.at, known.repository_at, known.registry_at, known.tag_at}
    return [
        ".".join(path)
        for path, value in _leaves(args.values)
        if ".".join(path) not in read
        and not any(map(_NAMES_NO_IMAGE.search, path))
        and value
        and (path[-1] in _SWITCHES or any(map(_NAMES_AN_IMAGE.search, path)))
    ]


def _leaves(
    values: Mapping[str, Any], above: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, (*above, key))
        else:
            yield (*above, key), value
