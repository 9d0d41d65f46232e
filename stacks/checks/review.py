"""Running the checks on a Kubernetes plan."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from ...kube.client import Client, ClusterError
from ...recipes.problems import Problem
from ..plan import Outputs, Review

if TYPE_CHECKING:
    from ..kubernetes.plan import KubernetesPlan


def review_kubernetes(
    plan: "KubernetesPlan", previous: Outputs, connect: Callable[[], Client] | None
) -> Review:
    """`connect` is None when offline."""
    review = Review(problems=plan.platform.problems(plan.engine, plan.workload))
    target = plan.recipe.target
    if target.validation != "validated":
        note = f"{target} is {target.validation}. {target.validation_note}"
        review.problems.append(Problem("", note, "warning"))
    if connect is None:
        review.not_run.append("reachable")
        return review
    try:
        client = connect()
        client.request("GET", "/version")
        review.summary.append(f"Cluster: context {client.context}, server {client.server}")
    except ClusterError as error:
        advice = "Check `cluster.context`, or set `cluster.offline: true` to preview without one."
        review.problems.append(Problem("cluster", f"{error}. {advice}", check="reachable"))
    return review
