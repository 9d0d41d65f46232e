"""Creating, changing and deleting a gateway or deployment, so that a rerun ends the same way."""

import time
from collections.abc import Iterator

from .access import CoreWeaveError
from .api import EXISTS, INVALID, PRECONDITION, Api, ApiError
from .args import Body
from .specs import (
    DELETING,
    DEPLOYMENT,
    FAILED,
    GATEWAY,
    ResourceKind,
    describe,
    id_of,
    is_marked,
    new_id,
    status_of,
)

DELETE_SECONDS = 1200
POLICY_SPREAD_SECONDS = 120


def polls(seconds: float) -> Iterator[float]:
    """The time so far, until `seconds` are over: often at first, then every 15 s."""
    started = time.monotonic()
    while True:
        yield time.monotonic() - started
        elapsed = time.monotonic() - started
        if elapsed >= seconds:
            return
        time.sleep(min(15, max(0.25, elapsed / 5), seconds - elapsed))


def is_lost(item: Body | None) -> bool:
    """Whether it will never serve again, so that only a new one can."""
    return item is None or status_of(item) in (FAILED, DELETING)


def create(api: Api, kind: ResourceKind, owner: str, body: Body) -> tuple[str, bool]:
    """Its id, and whether it was there already. It does not wait: the id must reach state first."""
    if found := api.named(kind, body["name"]):
        if status_of(found) != DELETING and not is_marked(found, owner):
            raise CoreWeaveError(name_taken(kind, found))
        if not is_lost(found):
            update(api, kind, id_of(found), body)
            return id_of(found), True
        delete(api, kind, id_of(found), owner)
    id_ = new_id(owner)
    refusal = None
    for _ in polls(POLICY_SPREAD_SECONDS):
        try:
            api.create(kind, id_, body)
        except ApiError as error:
            if error.code == INVALID and "not accessible" in error.said:
                refusal = error
                continue
            # An earlier attempt may have worked, and its answer been lost.
            if not (error.code == EXISTS or error.transient) or api.get(kind, id_) is None:
                raise
        return id_, False
    raise CoreWeaveError(
        f"{refusal}\n  Next: the bucket's policy must hold the AllowInference statement that "
        "`kimi-serving render` prints, and nothing that denies it."
    )


def name_taken(kind: ResourceKind, item: Body) -> str:
    return (
        f"the {kind.name} {item['spec']['name']} exists, and is not this stack's. Choose another "
        f"`name`, or adopt it with `coreweave.{kind.name}Id: {id_of(item)}`."
    )


def existing(api: Api, kind: ResourceKind, id_: str) -> Body:
    if item := api.get(kind, id_):
        return item
    raise CoreWeaveError(
        f"There is no {kind.name} {id_}. If `coreweave.{kind.name}Id` names it, correct or remove "
        "that key. Then run `pulumi up` again."
    )


def update(api: Api, kind: ResourceKind, id_: str, body: Body) -> None:
    """Make its spec `body`. The name stays, since it cannot change."""
    live = existing(api, kind, id_)["spec"]
    wanted = {**body, "name": live["name"]}
    if kind.differences(live, wanted):
        api.replace_spec(
            kind, id_, {key: live[key] for key in kind.carried if key in live} | wanted
        )


def delete(api: Api, kind: ResourceKind, id_: str, owner: str) -> None:
    """Returns once it is gone."""
    if kind is GATEWAY:
        delete_strays(api, id_, owner)
        if attached := [item for item in _attached(api, id_) if status_of(item) != DELETING]:
            names = ", ".join(item["spec"]["name"] for item in attached)
            raise CoreWeaveError(
                f"The gateway {id_} still serves deployments that are not this stack's: {names}. "
                "Delete or move them, or keep the gateway by setting `coreweave.gatewayId` to it "
                "and running `pulumi up`."
            )
    seen = ""
    for _ in polls(DELETE_SECONDS):
        if (item := api.get(kind, id_)) is None:
            return
        seen = describe(item)
        try:
            if status_of(item) != DELETING:
                api.delete(kind, id_)
        except ApiError as error:
            if error.code != PRECONDITION:
                raise
            seen = error.said
    raise CoreWeaveError(
        f"The {kind.name} {id_} is not gone after {DELETE_SECONDS} s, and may still bill: {seen}"
        "\n  Next: run the same command again."
    )


def delete_strays(api: Api, gateway_id: str, owner: str) -> None:
    """An update killed between a create and its record leaves GPUs that state knows nothing of."""
    for item in _attached(api, gateway_id):
        if is_marked(item, owner):
            delete(api, DEPLOYMENT, id_of(item), owner)


def _attached(api: Api, gateway_id: str) -> list[Body]:
    return [item for item in api.each(DEPLOYMENT) if gateway_id in item["spec"]["gatewayIds"]]
