"""Checks that an autoscaled role has its Prometheus, and says whether `max` fits."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ....components._base.check import check
from ....components._engine.pods import config_key
from ....inputs._problems import Problem, warning
from ....kube._client import SERVICE
from ....kube._facts import Facts
from ....kube._scheduling import shortage
from .cluster_state import ClusterState
from .context import CheckContext
from .fit import fit_of


@check("autoscaling", "cluster")
def autoscaling(cluster: ClusterState) -> Iterator[Problem]:
    """`autoscaling.requests` with no Prometheus. Warns where `max` does not fit."""
    context, scalers = cluster.context, cluster.context.plan.scalers
    if not scalers or context.settings.paused:
        return
    monitoring = context.settings.monitoring
    url = monitoring.query_url if monitoring and any(s.settings.requests for s in scalers) else None
    found = re.match(r"https?://([-a-z0-9]+)\.([-a-z0-9]+)\.svc\b", url or "")
    if found and not cluster.facts.get(SERVICE, found[1], found[2]):
        advice = "Install Prometheus, or set `monitoring.prometheusUrl` to yours."
        yield Problem("monitoring", f"there is no Service {found[1]} in {found[2]}. {advice}")
    most = CheckContext(context.plan).for_cluster({s.role: s.settings.max for s in scalers})
    fit = fit_of(replace(cluster, context=most, facts=Facts(cluster.facts.client)))
    if short := shortage(fit.demands, fit.room):
        role = max(scalers, key=lambda s: s.role in [d.role for d in short.demands]).role
        yield warning(
            context.typed.role_key(config_key(role), "autoscaling.max"),
            f"does not fit: it takes {sum(d.count for d in short.demands)} more pods, and there is "
            f"room for {short.room}. The rest would wait for a node. Lower it, or add nodes.",
        )
