"""Workers that would serve none of the metrics that the stack reads."""

from collections.abc import Iterator

from ....components._base.check import check
from ....inputs._problems import Problem
from .context import CheckContext
from .flags import engine_flags, key_under


@check("metrics", "pods")
def missing_metrics(context: CheckContext) -> Iterator[Problem]:
    """With `monitoring`, flags with which an engine serves no metrics. An error with `alerts` or
    `autoscaling.requests`."""
    monitoring, engine = context.plan.endpoint.active_monitoring, context.plan.recipe.engine
    if monitoring is None or not context.plan.endpoint.metrics:
        return
    scales = any(scaler.settings.requests for scaler in context.plan.scalers)
    # With no series, an alert that no worker is ready would fire for ever, and nothing would scale.
    severity = "error" if monitoring.alerts.enabled or scales else "warning"
    if not (engine.server and engine.metrics):
        if monitoring.has_rules or scales:
            message = (
                f"the names of {engine.title}'s metrics are not known. Remove `monitoring.alerts`, "
                "`monitoring.dashboard` and `autoscaling.requests`."
            )
            yield Problem("monitoring", message, severity)
        return
    for group in context.workers:
        flags = engine_flags(context, group)
        lost = f"the {group.role} pods serve none of {engine.title}'s metrics for `monitoring`"
        for name in (name for name in engine.server.metrics_flags if name not in flags):
            yield Problem(
                key_under(context, group.role, f"args.{name}"),
                f"is not set, so {lost}. Set it to true, which restarts them.",
                severity,
            )
        for name in (name for name in engine.metrics.off_flags if name in flags):
            yield Problem(
                key_under(context, group.role, f"args.{name}"),
                f"is set, so {lost}. Remove it, which restarts them.",
                severity,
            )
