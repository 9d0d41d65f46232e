"""Running the checks on a Kubernetes plan: first those that need no cluster, then the rest."""

import dataclasses
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from ...kube._client import Client, ClusterError
from ...kube._facts import Facts
from ...recipes._problems import Problem, suggest
from .._plan import Outputs, Review
from .._recipe import NOT_FIT_TO_SERVE
from . import capacity, clique, engine, named, namespace, operators, ownership, storage, weights
from .cost import cost, departure_lines, offline_cost
from .live import Live
from .ownership import CLUSTER_ID
from .pod_fields import field_problems
from .subject import Subject, warning
from .typed_text import placeholders, plain_tokens

if TYPE_CHECKING:
    from .._kubernetes.plan import KubernetesPlan

OFFLINE_CHECKS: dict[str, Callable[[Subject], Iterable[Problem]]] = {
    "cache-size": storage.cache_size,
    "parallelism": engine.parallelism,
    "pinned-nodes": engine.pinned_nodes,
    "synthetic": engine.synthetic,
    "references": engine.dangling_references,
    "roles-agree": engine.roles_agree,
    "memory": engine.memory,
}
CLUSTER_CHECKS: dict[str, Callable[[Live], Iterable[Problem]]] = {
    "same-cluster": ownership.same_cluster,
    "name-taken": ownership.name_taken,
    "storage": storage.storage,
    "own-claim": storage.own_claim,
    "token": weights.token,
    "capacity": capacity.capacity,
    "hardware": capacity.hardware,
    "spare-gpus": capacity.spare_gpus,
    "clique": clique.clique,
    "quota": namespace.quota,
    "pod-security": namespace.pod_security,
    "operators": operators.operators,
    "apis": operators.apis,
    "helm-release": operators.helm_releases,
    "named-objects": named.named_objects,
    "secrets": named.secrets,
    "nodes": named.named_nodes,
}
# These run by themselves, or in a platform's or a component's own folder.
_OTHER_CHECKS = (
    *("fields", "placeholders", "plain-token", "validation", "reachable"),
    *("names", "image-tag", "endpoint"),
)
CHECK_NAMES = (*_OTHER_CHECKS, *OFFLINE_CHECKS, *CLUSTER_CHECKS)


def review_kubernetes(
    plan: "KubernetesPlan", previous: Outputs, connect: Callable[[], Client] | None
) -> Review:
    """`connect` is None when offline."""
    subject = Subject(plan)
    skip = subject.settings.checks.skip
    review = Review(problems=[*placeholders(subject), *plain_tokens(subject)])
    if CLUSTER_ID in previous:
        review.outputs[CLUSTER_ID] = previous[CLUSTER_ID]
    if plan.installs:
        review.outputs[operators.INSTALLED] = list(plan.installs)
    faults = field_problems(subject)
    review.problems += faults
    if any(fault.check is None for fault in faults):
        # Every other check reads the pod specs, and takes their shape for granted.
        review.not_run += [*OFFLINE_CHECKS, "reachable", *CLUSTER_CHECKS]
    else:
        review.problems += _offline_problems(subject)
        live = _reach(review, subject, previous, connect)
        if live:
            _run_on_cluster(review, live)
        else:
            review.problems += _named("token", weights.token_offline(subject))
            review.not_run += [*([] if connect else ["reachable"]), *CLUSTER_CHECKS]
            review.summary += offline_cost(subject)
        review.summary += departure_lines(subject)
    known = [*CHECK_NAMES, *(problem.check for problem in review.problems if problem.check)]
    review.problems += [
        Problem("checks.skip", f"there is no check {name!r}. {suggest(name, known)}")
        for name in skip
        if name not in known
    ]
    review.problems = [item for item in dict.fromkeys(review.problems) if item.check not in skip]
    review.not_run = list(dict.fromkeys([*review.not_run, *(n for n in skip if n in known)]))
    return review


def _named(check: str, problems: Iterable[Problem]) -> Iterable[Problem]:
    return (dataclasses.replace(problem, check=check) for problem in problems)


def _offline_problems(subject: Subject) -> Iterable[Problem]:
    plan = subject.plan
    for name, check in OFFLINE_CHECKS.items():
        yield from _named(name, check(subject))
    yield from plan.platform.problems(plan.engine, plan.workload)
    yield from _named("endpoint", plan.endpoint.problems())
    target = plan.recipe.target
    if target.validation != "validated":
        note = f"{target} is {target.validation}. {target.validation_note}".strip()
        yield Problem("", note, "warning", "validation")
    if any(engine.is_synthetic(subject, group) for group in subject.workers):
        yield warning("speculation", NOT_FIT_TO_SERVE)


def _reach(
    review: Review, subject: Subject, previous: Outputs, connect: Callable[[], Client] | None
) -> Live | None:
    if connect is None:
        review.summary.append("Cluster: not read (offline)")
        return None
    try:
        client = connect()
        review.summary.append(f"Cluster: context {client.context}, server {client.server}")
        # Unlike /version, this is closed to a caller whose credentials have lapsed.
        client.send("GET", "/api")
    except ClusterError as error:
        advice = "Check `cluster.context`, or set `cluster.offline: true` to preview without one."
        review.problems.append(Problem("cluster", f"{error}. {advice}", check="reachable"))
        return None
    return Live(subject, Facts(client), previous)


def _run_on_cluster(review: Review, live: Live) -> None:
    """Side by side, so that the wait is that of the longest chain of reads."""
    names = [name for name in CLUSTER_CHECKS if name not in live.subject.settings.checks.skip]
    found: dict[str, list[Problem]] = {name: [] for name in names}

    def run(name: str) -> None:
        for problem in _named(name, CLUSTER_CHECKS[name](live)):
            found[name].append(problem)

    def identify() -> None:
        if identity := ownership.cluster_id(live):
            review.outputs[CLUSTER_ID] = identity

    with ThreadPoolExecutor(len(names) + 2) as pool:
        runs = {name: pool.submit(run, name) for name in names}
        runs["cost"] = pool.submit(lambda: review.summary.extend(cost(live)))
        identified = pool.submit(identify)
    unread: dict[str, list[str]] = {}
    for name, done in [*runs.items(), ("same-cluster", identified)]:
        try:
            done.result()
        except ClusterError as error:
            unread.setdefault(str(error), []).append(name)
            review.not_run.append(name)
    if found.get("same-cluster"):
        # Whatever else was found is about a cluster that the user did not mean.
        found = {"same-cluster": found["same-cluster"]}
    if "cost" in review.not_run:
        review.summary += offline_cost(live.subject)
    review.problems += [problem for problems in found.values() for problem in problems]
    review.problems += [
        warning("cluster", f"could not check {', '.join(dict.fromkeys(checks))}: {reason}")
        for reason, checks in unread.items()
    ]
