"""Stack config from the command line."""

from collections.abc import Iterable, Mapping
from typing import Any

from ...inputs._problems import Problem, Refused, refuse_any
from ...inputs._spelling import folded, items_of, models_in, respelt, shapes_of, slots_of
from ...inputs._yaml import parse_yaml
from ...stacks._config.settings import Settings

FLAGS = {
    **{key: f"--{key}" for key in ("model", "gpu", "platform", "topology", "engine", "variant")},
    "namespace": "--namespace",
    "cluster.context": "--context",
    "cluster.kubeconfig": "--kubeconfig",
    "cache.storageClass": "--storage-class",
}
"""Config key to its flag. Any other key is given with --set."""


def config_of(flags: Mapping[str, str | None], assignments: Iterable[str]) -> dict[str, Any]:
    """Canonical config from the values of `FLAGS` and from `--set KEY=VALUE`."""
    config: dict[str, Any] = {}
    problems: list[Problem] = []
    given = [(path, value) for path, value in flags.items() if value]
    for path, value in [*given, *map(_assignment, assignments)]:
        *parents, key = path.split(".")
        section = config
        for parent in parents:
            section = section.setdefault(parent, {}) if isinstance(section, dict) else None
        if not isinstance(section, dict) or key in section:
            problems.append(Problem(path, "is given twice. Keep one."))
        else:
            section[key] = value
    config = respelt(config, shapes_of(Settings), "", problems)
    refuse_any(problems)
    return config


def _assignment(text: str) -> tuple[str, Any]:
    path, equals, value = text.partition("=")
    if not equals or not all(path.split(".")):
        raise Refused.because("--set", "needs KEY=VALUE, such as --set cache.size=4Ti.")
    # A single value stays text, so that 1.10 keeps its digits.
    if value.startswith(("[", "{")):
        return path, parse_yaml(value.encode(errors="surrogateescape"), f"--set {path}")
    return path, value


def with_its_flag(problem: Problem) -> Problem:
    """The problem, with how to give that key on the command line."""
    if problem.key in FLAGS:
        advice = f"The flag is {FLAGS[problem.key]}."
    elif "is required" in problem.message:
        advice = f"The flag is --set {problem.key}={_example(problem.key)}."
    else:
        return problem
    gap = "\n" if "\n" in problem.message else " "
    return Problem(problem.key, f"{problem.message}{gap}{advice}", check=problem.check)


def _example(path: str) -> str:
    shapes = shapes_of(Settings)
    for key in path.split("."):
        slot = slots_of(*models_in(shapes)).get(folded(key))
        shapes = slot.shapes if slot else []
    if items_of(shapes, dict):
        return "'{NAME: VALUE}'"
    return "'[FIRST, SECOND]'" if items_of(shapes, list) else "VALUE"
