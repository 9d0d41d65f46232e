"""Whether each operator is there or coming, and whose it is."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ....components._base.check import check
from ....components._engine.platform import OperatorState
from ....components._operator.helm import History, holder_name, uninstall_command
from ....components._operator.images import value_at
from ....inputs._problems import Problem, listed, warning
from ....kube._client import CONFIG_MAP, SECRET, Kind, ignoring
from ....kube._facts import Controller
from ....kube._objects import dig, labels_of, name_of
from .cluster_state import ClusterState

INSTALLED = "installedOperators"

# NGC's chart of the DRA driver, whose versions are years: 25.x came before 0.4.
_OTHER_CHARTS = {"dra": "nvidia-dra-driver-gpu"}
_KEY_OF_GROUP = {"monitoring.coreos.com": "monitoring", "keda.sh": "workers.autoscaling"}
_UNFINISHED = "status in (pending-install,pending-upgrade,pending-rollback,uninstalling)"


@dataclass(frozen=True)
class _Installed:
    controller: Controller
    version: str | None


def _installed(cluster: ClusterState, name: str) -> _Installed | None:
    """Helm leaves CRDs behind, so it takes a controller too."""
    catalogue = cluster.context.plan.recipe.catalogue.operators[name]
    if not cluster.facts.has_crd(catalogue.crd):
        return None
    charts = {name, f"{name}-operator", catalogue.chart.rpartition("/")[2], catalogue.release}
    # A mirror changes the registry of an image, and keeps the end of its path.
    images = tuple("/".join(image.split("/")[-2:]) for image in catalogue.images.values())
    unversioned = None
    for item in cluster.facts.controllers():
        chart = re.fullmatch(r"(.+?)-v?([0-9]+\.[0-9]+.*)", item.chart)
        if chart and chart[1] in charts:
            return _Installed(item, chart[2])
        if (
            (chart and chart[1] == _OTHER_CHARTS.get(name))
            or item.name.endswith((f"{name}-controller-manager", f"{name}-operator"))
            or (
                re.search("controller|operator", item.name)
                and any(f"{path}:" in image for path in images for image in item.images)
            )
        ):
            unversioned = _Installed(item, None)
    return unversioned


def missing_operators(cluster: ClusterState) -> list[str]:
    return [name for name in cluster.context.plan.operators if not _installed(cluster, name)]


def upgraded_operators(cluster: ClusterState) -> Iterator[tuple[str, str, str]]:
    """The name, the old version and the new one, of each that this update changes."""
    for name, args in cluster.context.plan.installs.items():
        found = _installed(cluster, name)
        if found and found.version and found.version != args.version.lstrip("v"):
            yield name, found.version, args.version


def _minor(version: str | None) -> tuple[int, int] | None:
    match = re.match(r"v?([0-9]{1,9})\.([0-9]{1,9})", version or "")
    return (int(match[1]), int(match[2])) if match else None


@check("operators", "cluster")
def operators(cluster: ClusterState) -> Iterator[Problem]:
    """An operator that is neither there nor being installed; an operator that is someone else's, or
    a minor version older than the recipe's; an upgrade that skips a minor version; one that was
    left installed, with another version or more parts; an update that would move one, or uninstall
    one or a part that another stack uses. Warns of two stacks that install one, and of `retain:
    false` on a shared one."""
    plan = cluster.context.plan
    for name in plan.operators:
        found = _installed(cluster, name)
        problems = _install_problems if name in plan.installs else _use_problems
        yield from problems(cluster, name, found)
    yield from _removal_problems(cluster)
    missing = set(missing_operators(cluster)) - set(plan.installs)
    present = [name for name in plan.operators if name not in missing]
    state = OperatorState(cluster.facts, present, functools.partial(_helm_values, cluster))
    yield from plan.platform.operator_problems(plan.engine, state)


def _install_problems(
    cluster: ClusterState, name: str, found: _Installed | None
) -> Iterator[Problem]:
    plan = cluster.context.plan
    args, key = plan.installs[name], f"operators.{name}"
    others = cluster.other_records()
    if found and not _is_managed(cluster, name):
        yield from _take_up_problems(cluster, name, found.controller)
        return
    if not found and _is_in_state(cluster, name):
        advice = "Only `pulumi up --refresh` installs it again."
        yield warning(key, f"this stack installed the operator, and it is gone. {advice}")
    if found:
        yield from _change_problems(cluster, name, found.controller)
    now, wanted = _minor(found and found.version), _minor(args.version)
    skips = now and wanted and now[0] == wanted[0] and abs(now[1] - wanted[1]) > 1
    if found and now and wanted and skips and args.one_minor_at_a_time:
        step = now[1] + (1 if wanted > now else -1)
        yield Problem(
            f"{key}.version",
            f"going from {found.version} to {args.version} skips a minor version. "
            f"Deploy {now[0]}.{step} first.",
        )
    users = [record.stack for record in others if name in record.uses]
    if users and not args.retain:
        yield warning(
            f"{key}.retain",
            f"destroying this stack would remove the operator from under {listed(users)}. "
            "Remove the key.",
        )


def _is_in_state(cluster: ClusterState, name: str) -> bool | None:
    """Whether Pulumi's state has the Helm release. None where the state is not at hand."""
    plan = cluster.context.plan
    releases = plan.stack.state.helm_releases if plan.stack.state else None
    return None if releases is None else plan.installs[name].release in releases


def _was_attempted(cluster: ClusterState, name: str) -> bool:
    # An update that failed has rewritten the record, and has kept the outputs and the operator.
    own = [record.installs for record in cluster.deployed.own_records()]
    return any(name in names for names in [cluster.previous.get(INSTALLED, []), *own])


def _is_managed(cluster: ClusterState, name: str) -> bool:
    """Of two stacks that made their first update at once, both records say that they install it."""
    in_state = _is_in_state(cluster, name)
    return _was_attempted(cluster, name) if in_state is None else in_state


def _other_installers(cluster: ClusterState, name: str) -> list[str]:
    return [record.stack for record in cluster.other_records() if name in record.installs]


def _take_up_problems(
    cluster: ClusterState, name: str, controller: Controller
) -> Iterator[Problem]:
    """For an operator that runs, and that this stack would install."""
    args, key = cluster.context.plan.installs[name], f"operators.{name}"
    holder = cluster.facts.get(CONFIG_MAP, holder_name(args.release), controller.namespace)
    state = cluster.context.plan.stack.state
    is_own = state and dig(holder, "metadata", "uid") in (state.uids or ())
    owners = _other_installers(cluster, name)
    owners += [dig(holder, "data", "stack")] if holder and not is_own else []
    if not owners and (controller.release, controller.namespace) == (args.release, args.namespace):
        history = _history(cluster, controller)
        if history.is_ours and (reason := history.why_not_taken_up(args)):
            yield Problem(key, reason)
        if history.is_ours or history.never_succeeded:
            return
    if owners or not _was_attempted(cluster, name):
        owner = f"the stack {owners[0]}" if owners else "someone else"
        where = f"the Deployment {controller.name} in {controller.namespace}"
        yield Problem(
            f"{key}.install",
            f"the cluster already has this operator ({where}), and it belongs to {owner}. "
            "Set it to false to use that one.",
        )


def _change_problems(cluster: ClusterState, name: str, controller: Controller) -> Iterator[Problem]:
    """For an operator that runs, and that this stack manages."""
    args, key = cluster.context.plan.installs[name], f"operators.{name}"
    if rivals := _other_installers(cluster, name):
        advice = "Set it to false in all but one of them."
        yield warning(f"{key}.install", f"{listed(rivals)} would install it too. {advice}")
    if controller.release != args.release:
        return
    is_retained = any(name in record.retains for record in cluster.deployed.own_records())
    if controller.namespace != args.namespace and is_retained:
        yield Problem(
            f"{key}.namespace",
            f"the operator runs in {controller.namespace} and would stay there, beside a second "
            f"one. Set this key to {controller.namespace}. Or, if nothing else uses it, first "
            f"run: {uninstall_command(controller.namespace, args.release)}",
        )
    users = [record.stack for record in cluster.other_records() if name in record.uses]
    for value in _history(cluster, controller).dropped_parts(args) if users else ():
        if value_at(args.values, value) is None:
            yield Problem(
                f"{key}.values.{value}",
                f"this update would uninstall that part of the operator, which {listed(users)} "
                "may need. Set it to true to keep it, or to false to let it go.",
            )


def _history(cluster: ClusterState, controller: Controller) -> History:
    place = (controller.namespace, controller.release)
    return cluster.facts.once(("helm", place), lambda: History.read(cluster.facts.client, *place))


def _use_problems(cluster: ClusterState, name: str, found: _Installed | None) -> Iterator[Problem]:
    plan = cluster.context.plan
    args = plan.operators[name]
    key, wanted = f"operators.{name}", args.oldest_version or args.version
    if not found:
        yield Problem(
            f"{key}.install",
            "is false, and the cluster does not run this operator. Set it to true.",
        )
        return
    expected, actual = plan.operators[name].namespace, found.controller.namespace
    if expected != actual and expected == plan.workload.operator_namespace:
        yield warning(
            f"{key}.namespace",
            f"the operator runs in {actual}, and the NetworkPolicy and the diagnosis look for it "
            f"in {expected}. Set this key to {actual}.",
        )
    now, needed = _minor(found.version), _minor(wanted)
    if now and needed and now < needed:
        yield Problem(
            f"{key}.version",
            f"the cluster has {found.version}, and the recipe needs {wanted}. Upgrade it, or set "
            f'this key to "{found.version}" to try it as it is.',
        )
    for record in cluster.deployed.records():
        if name in record.installs and name not in record.retains:
            if record in cluster.deployed.own_records():
                yield Problem(
                    f"{key}.install",
                    "this stack installed the operator, so false would uninstall it. To hand it "
                    "over, first run `pulumi up` with neither `install` nor `retain` set.",
                )
            else:
                yield warning(
                    key,
                    f"destroying the stack {record.stack} would remove this operator. "
                    f"Run `pulumi up` there, without `{key}.retain: false`.",
                )


def _removal_problems(cluster: ClusterState) -> Iterator[Problem]:
    plan = cluster.context.plan
    for own in cluster.deployed.own_records():
        for name in sorted(set(own.installs) - set(own.retains) - set(plan.operators)):
            if users := [r.stack for r in cluster.other_records() if name in r.uses]:
                yield Problem(
                    "platform",
                    f"this update would uninstall the operator {name} from under {listed(users)}. "
                    f"First deploy the old config, without `operators.{name}.retain: false`.",
                )


def _helm_values(cluster: ClusterState, name: str) -> dict[str, Any] | None:
    """The values that an operator has after the update, or None where they cannot be read."""
    if args := cluster.context.plan.installs.get(name):
        return args.values
    if not (found := _installed(cluster, name)):
        return None
    with ignoring(403):
        return _history(cluster, found.controller).values


@check("helm-release", "cluster")
def helm_releases(cluster: ClusterState) -> Iterator[Problem]:
    """A release that a killed update left pending or half removed. It gives the command that clears
    it."""
    for name, args in cluster.context.plan.installs.items():
        selector = f"owner=helm,name={args.release},{_UNFINISHED}"
        for secret in cluster.facts.all(SECRET, args.namespace, selector):
            status = labels_of(secret)["status"]
            # Without its Secret, Helm could no longer remove what is left of the release.
            command = (
                uninstall_command(args.namespace, args.release)
                if status == "uninstalling"
                else f"kubectl delete secret --namespace {args.namespace} {name_of(secret)}"
            )
            yield Problem(
                f"operators.{name}",
                f"the Helm release {args.release} is {status}, as a killed update leaves it. "
                f"If no update is running, run: {command} && pulumi refresh",
            )


@check("apis", "cluster")
def apis(cluster: ClusterState) -> Iterator[Problem]:
    """A kind that the cluster does not serve, such as Gateway or PodMonitor."""
    # Every kind that the stack creates is served, unless one of its own operators brings it.
    plan = cluster.context.plan
    brought_by = {args.crd: name for name, args in plan.operators.items()}
    for kind in dict.fromkeys(Kind.of(item) for item in cluster.context.documents):
        group = kind.api_version.rpartition("/")[0]
        crd = f"{kind.path().rpartition('/')[2]}.{group}"
        operator = brought_by.get(crd)
        if "." not in group or operator in plan.installs or cluster.facts.serves(kind):
            continue
        missing = f"the cluster does not serve {kind.kind} at {kind.api_version}."
        if not operator:
            key = _KEY_OF_GROUP.get(group, "expose")
            yield Problem(key, f"{missing} Install its CRDs, or remove the key.")
        elif cluster.facts.has_crd(crd):
            yield Problem(f"operators.{operator}", f"{missing} Upgrade the operator.")
