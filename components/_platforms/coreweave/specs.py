"""Gateways and deployments as the API shows them, compared with what is wanted."""

import copy
import hashlib
import os
import uuid
from dataclasses import dataclass
from typing import Any

from ....kube._objects import dig
from .args import Body

READY = "STATUS_READY"
FAILED = "STATUS_FAILED"
DELETING = "STATUS_DELETING"

# An empty map is a value here: it selects one of several modes.
_CHOICES = ("coreWeaveAuth", "pathBasedRouting")
_MARK_LENGTH = 13


@dataclass(frozen=True)
class ResourceKind:
    name: str
    managed: tuple[str, ...]
    """The fields that a stack decides. The server's own additions are not compared."""
    carried: tuple[str, ...]
    """Fields that an update must send back, since the API resets what is left out."""

    def values(self, spec: Body) -> dict[str, Any]:
        """Each managed field that is set. Responses leave out zero, false and empty."""
        found = {path: dig(spec, *path.split(".")) for path in self.managed}
        return {
            path: value
            for path, value in found.items()
            if value or (path in _CHOICES and value is not None)
        }

    def differences(self, before: Body, after: Body) -> list[str]:
        old, new = self.values(before), self.values(after)
        return [path for path in self.managed if old.get(path) != new.get(path)]

    def as_seen(self, recorded: Body, live: Body) -> Body:
        """`recorded`, with each managed field that has drifted taken from `live`."""
        seen, values = copy.deepcopy(recorded), self.values(live)
        for path in self.differences(recorded, live):
            *parents, last = path.split(".")
            place = seen
            for parent in parents:
                place = place.setdefault(parent, {})
            place.pop(last, None)
            if path in values:
                place[last] = values[path]
        return seen


GATEWAY = ResourceKind(
    "gateway",
    ("name", "zones", "coreWeaveAuth", "bodyBasedRouting", "pathBasedRouting"),
    carried=("endpointConfiguration",),
)
DEPLOYMENT = ResourceKind(
    "deployment",
    (
        *("name", "gatewayIds", "disabled", "pd", "traffic.weight"),
        *(f"runtime.{key}" for key in ("engine", "version", "engineConfig", "engineEnv")),
        *(f"resources.{key}" for key in ("instanceType", "gpuCount")),
        *(f"model.{key}" for key in ("name", "bucket", "path")),
        *(f"autoscaling.{key}" for key in ("min", "max", "concurrency", "priority")),
        *(f"autoscaling.{key}" for key in ("claims", "capacityClasses")),
    ),
    carried=("hotLoad",),
)


def status_of(item: Body) -> str:
    return dig(item, "status", "status") or "STATUS_UNSPECIFIED"


def id_of(item: Body) -> str:
    return item["spec"]["id"]


def describe(item: Body) -> str:
    """Its status, and each condition that does not hold."""
    unmet = [
        ": ".join(str(part) for key in ("type", "reason", "message") if (part := each.get(key)))
        for each in dig(item, "status", "conditions") or []
        if each.get("status") not in ("STATUS_TRUE", "True")
    ]
    return status_of(item) + (f" ({'; '.join(unmet)})" if unmet else "")


def new_id(owner: str) -> str:
    """A UUID that is marked as `owner`'s, since the API has no labels.

    `owner` is project/stack, whose hash is the start, and optionally #id, whose hash is the end.
    """
    name, _, id_ = owner.partition("#")
    end = _hash(id_) if id_ else os.urandom(6)
    return str(uuid.UUID(bytes=_hash(name) + os.urandom(4) + end, version=4))


def _hash(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:6]


def is_marked(item: Body, owner: str) -> bool:
    """How a stack knows what a killed update of its own left behind."""
    found, own = id_of(item), new_id(owner)
    same_state = "#" not in owner or found[-12:] == own[-12:]
    return found[:_MARK_LENGTH] == own[:_MARK_LENGTH] and same_state


def takes_our_requests(gateway: Body) -> bool:
    """With other authentication it would pass the token on, or not know it."""
    spec = gateway["spec"]
    return spec.get("coreWeaveAuth") is not None and bool(spec.get("bodyBasedRouting"))
