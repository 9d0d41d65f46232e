"""Checks a plan against what CoreWeave's API says."""

from collections.abc import Mapping
from dataclasses import dataclass

from ....components._base.check import check
from ....components._platforms.coreweave.api import Api
from ....components._platforms.coreweave.args import Body
from ....components._platforms.coreweave.lifecycle import is_lost, name_taken
from ....components._platforms.coreweave.specs import (
    DELETING,
    DEPLOYMENT,
    GATEWAY,
    ResourceKind,
    describe,
    id_of,
    is_marked,
    status_of,
    takes_our_requests,
)
from ....inputs._problems import Problem, suggest
from ....kube._objects import dig
from ..._plan.base import Outputs
from ..._plan.coreweave.plan import CoreWeavePlan

_Problems = list[Problem] | None


@dataclass(frozen=True)
class Organization:
    """The organization's state, read once."""

    plan: CoreWeavePlan
    previous: Outputs
    items: Mapping[ResourceKind, list[Body]]
    parameters: Mapping[ResourceKind, Body]

    @classmethod
    def read(cls, plan: CoreWeavePlan, previous: Outputs) -> "Organization":
        api, kinds = Api(attempts=5), (GATEWAY, DEPLOYMENT)
        items = {kind: api.each(kind) for kind in kinds}
        return cls(plan, previous, items, {kind: api.parameters(kind) for kind in kinds})

    def adopted_id(self, kind: ResourceKind) -> str | None:
        return (self.plan.gateway if kind is GATEWAY else self.plan.deployment).adopt

    def wanted_name(self, kind: ResourceKind) -> str:
        return (self.plan.gateway if kind is GATEWAY else self.plan.deployment).name

    def is_ours(self, kind: ResourceKind, item: Body) -> bool:
        known = (self.adopted_id(kind), self.previous.get(f"{kind.name}Id"))
        return id_of(item) in known or is_marked(item, self.plan.stack.coreweave_owner)

    def ours(self, kind: ResourceKind) -> Body | None:
        """The one that the stack has, or will adopt."""
        if adopted := self.adopted_id(kind):
            return next((item for item in self.items[kind] if id_of(item) == adopted), None)
        own = [item for item in self.items[kind] if self.is_ours(kind, item)]
        return max(own, key=lambda i: i["spec"]["name"] == self.wanted_name(kind), default=None)

    def stays(self, kind: ResourceKind) -> Body | None:
        """The same, unless it will be replaced."""
        item = self.ours(kind)
        if item is None or self.adopted_id(kind):
            return item
        return None if is_lost(item) or item["spec"]["name"] != self.wanted_name(kind) else item

    def runtime(self, *path: str) -> Body | None:
        return dig(self.parameters[DEPLOYMENT], "runtimeParameters", *path)

    def versions(self) -> Body | None:
        return self.runtime("runtimeEngineOptions", self.plan.deployment.engine, "versions")


@check("organization", "api")
def _organization(org: Organization) -> _Problems:
    """An `orgId` that is not the token's."""
    # A wrong id would open the bucket to another organization, and close it to this one.
    items = org.items[GATEWAY] + org.items[DEPLOYMENT]
    actual = next(filter(None, (item["spec"].get("organizationId") for item in items)), None)
    given = org.plan.staging.bucket.org_id
    if actual is None:
        return None
    advice = f"got {given!r}, and the token belongs to {actual!r}. Correct one of them."
    return [] if actual == given else [Problem("coreweave.orgId", advice)]


@check("zone", "api")
def _zone(org: Organization) -> _Problems:
    """A zone without Dedicated Inference."""
    zone, zones = org.plan.gateway.zone, org.parameters[GATEWAY].get("zones")
    if org.plan.gateway.adopt or zone in dig(org.stays(GATEWAY), "spec", "zones", default=[]):
        return []
    if not zones:
        return None
    advice = f"{zone} has no Dedicated Inference. Use one of: {', '.join(zones)}."
    return [] if zone in zones else [Problem("coreweave.zone", advice)]


@check("instance-type", "api")
def _instance_type(org: Organization) -> _Problems:
    """A GPU that you are not offered."""
    # The list is empty until the organization has a gateway.
    wanted = org.plan.deployment.instance_type
    offered = dig(org.parameters[DEPLOYMENT], "resourceParameters", "instanceTypes")
    if dig(org.stays(DEPLOYMENT), "spec", "resources", "instanceType") == wanted:
        return []
    if not offered:
        return None
    advice = (
        f"CoreWeave offers you no {wanted}, only {', '.join(offered)}. "
        "Try another `coreweave.zone`, or ask its support."
    )
    return [] if wanted in offered else [Problem("gpu", advice)]


@check("engine-version", "api")
def _engine_version(org: Organization) -> _Problems:
    """An engine version that is not offered, or is deprecated."""
    engine, version = org.plan.deployment.engine, org.plan.deployment.engine_version
    key, versions = "coreweave.engineVersion", org.versions()
    if versions is None:
        engines = org.runtime("runtimeEngineOptions")
        advice = f"CoreWeave offers you no {engine}. Ask its support."
        return [Problem("engine", advice)] if engines else None
    usable = [v for v in versions if dig(versions, v, "lifecycle") != "LIFECYCLE_DEPRECATED"]
    if version in usable:
        return []
    state = "deprecated" if version in versions else "not offered"
    advice = f"{engine} {version} is {state}. Use one of: {', '.join(usable)}."
    # What runs already must stay possible to scale and to pause.
    running = dig(org.stays(DEPLOYMENT), "spec", "runtime", "version") == version
    return [Problem(key, advice, "warning" if running else "error")]


@check("engine-keys", "api")
def _engine_keys(org: Organization) -> _Problems:
    """A flag or variable that the version does not allow."""
    args = org.plan.deployment
    options = dig(org.versions(), args.engine_version)
    if options is None:
        return None
    problems = []
    for section, names, allowed in (
        ("args", args.engine_config, options.get("configOptions") or {}),
        ("env", args.engine_env, options.get("envOptions") or {}),
    ):
        problems += [
            Problem(
                f"workers.{section}.{name}",
                f"{args.engine} {args.engine_version} does not allow it. "
                + (suggest(name, allowed) if allowed else "Remove it with `null`."),
            )
            for name in names
            if name not in allowed
        ]
    return problems


@check("name-taken", "api")
def _name_taken(org: Organization) -> _Problems:
    """A name that something else has."""
    return [
        Problem("name", name_taken(kind, item))
        for kind, items in org.items.items()
        for item in items
        if item["spec"]["name"] == org.wanted_name(kind) and status_of(item) != DELETING
        if not org.adopted_id(kind) and not org.is_ours(kind, item)
    ]


@check("adoption", "api")
def _adoption(org: Organization) -> _Problems:
    """An adopted id that is missing or unusable."""
    problems = []
    for kind in org.items:
        key, id_, item = f"coreweave.{kind.name}Id", org.adopted_id(kind), org.ours(kind)
        if id_ and is_lost(item):
            state = f"is {describe(item)}" if item else "does not exist"
            problems.append(
                Problem(key, f"the {kind.name} {id_} {state}. Correct or remove the key.")
            )
        elif id_ and item and kind is GATEWAY and not takes_our_requests(item):
            advice = "it must have `coreWeaveAuth` and `bodyBasedRouting`. Use another gateway."
            problems.append(Problem(key, advice))
    adopted = org.ours(DEPLOYMENT) if org.adopted_id(DEPLOYMENT) else None
    gateway = org.stays(GATEWAY)
    if adopted and adopted["spec"]["gatewayIds"] != [gateway and id_of(gateway)]:
        advice = (
            f"the deployment leaves the gateway {', '.join(adopted['spec']['gatewayIds'])}, so "
            "its address changes. To keep it, set `coreweave.gatewayId`."
        )
        problems.append(Problem("coreweave.deploymentId", advice, "warning"))
    return problems


@check("traffic", "api")
def _traffic(org: Organization) -> _Problems:
    """Warns of other deployments of the model on the gateway, and of a weight of 0."""
    gateway, args = org.stays(GATEWAY), org.plan.deployment
    sharing = [
        item["spec"]["name"]
        for item in org.items[DEPLOYMENT]
        if gateway and id_of(gateway) in item["spec"]["gatewayIds"]
        if dig(item, "spec", "model", "name") == args.served_model
        if not org.is_ours(DEPLOYMENT, item) and not item["spec"].get("disabled")
    ]
    advice = (
        f"{args.served_model} is also served by {', '.join(sharing)}, so they share its requests "
        "and the smoke test's answer may be theirs."
    )
    if sharing:
        return [Problem("coreweave.trafficWeight", advice, "warning")]
    advice = "0 may stop all traffic, the smoke test's too. A lone deployment should have 100."
    return [] if args.traffic_weight else [Problem("coreweave.trafficWeight", advice, "warning")]
