"""Which published row a run may stand beside, and how its set-up differs from that row's."""

import json
from typing import Any

from ...components._engine.pods import config_key
from ...inputs._model import Model
from ...recipes._schema import PublishedResult
from ...stacks._config.stack import PREFIX
from ...stacks._plan.base import Plan
from .workloads import Load

_OVERRIDES = ("image", "args", "env", "resources", "patch")


class Comparison(Model):
    source: str
    row: PublishedResult
    differences: list[str]
    """Where this set-up is not the published one."""
    config_lines: list[str]
    """Stack config that would remove the differences in replicas and speculation."""


def compare(plan: Plan, load: Load, users: list[int]) -> Comparison | None:
    """None where the vendor measured no such load on this target."""
    target = plan.recipe.target
    is_own_trace = load.trace is not None and load.trace.subset is None
    if not target.results or target.workload != load.workload.name or is_own_trace:
        return None
    row = next((row for row in target.results if row.concurrency in users), target.results[0])
    differences, config = _stack_differences(plan, row)
    differences += _load_differences(load, users, row)
    lines = [f"{PREFIX}{key}: {_inline(value)}" for key, value in config.items()]
    if "benchmarkOnly" in config and plan.stack.settings.expose:
        lines.append(f"# Remove {PREFIX}expose: synthetic acceptance is not fit to serve.")
    return Comparison(source=target.source, row=row, differences=differences, config_lines=lines)


def _stack_differences(plan: Plan, row: PublishedResult) -> tuple[list[str], dict[str, Any]]:
    recipe, settings = plan.recipe, plan.stack.settings
    differences: list[str] = []
    config: dict[str, Any] = {}
    for role in recipe.worker_roles:
        key, replicas = config_key(role), recipe.role(role).replicas
        ours = 1 if replicas is None else replicas
        theirs = row.replicas.get(role, row.replicas.get(key, ours))
        if ours != theirs:
            differences.append(f"{key}.replicas is {ours}; published with {theirs}.")
            config[key] = {"replicas": theirs}
    if recipe.speculation != row.speculation:
        ours = recipe.speculation
        differences.append(f"speculation is {ours}; published with {row.speculation}.")
        config["speculation"] = row.speculation
        if row.speculation == "synthetic":
            config["benchmarkOnly"] = True
    if (repo := recipe.checkpoints[0].repo) != recipe.common.weights.repo:
        differences.append(f"weights.repo is {repo}; published with {recipe.common.weights.repo}.")
    changed = [
        f"{section}.{key}"
        for section in ("workers", "prefill", "decode", "frontend")
        for key in getattr(settings, section).given()
        if key in _OVERRIDES
    ]
    if changed:
        differences.append(f"The stack overrides {', '.join(changed)}.")
    return differences, config


def _load_differences(load: Load, users: list[int], row: PublishedResult) -> list[str]:
    workload, differences = load.workload, []
    if row.concurrency not in users:
        differences.append(f"No run is at the published concurrency, {row.concurrency}.")
    if load.seconds != workload.seconds:
        differences.append(f"--duration is {load.seconds}; published with {workload.seconds}.")
    if load.trace and load.trace.subset != workload.published_subset:
        published = workload.published_subset
        differences.append(f"--subset is {load.trace.subset}; published with {published}.")
    return differences


def _inline(value: Any) -> str:
    return json.dumps(value).replace('"', "")
