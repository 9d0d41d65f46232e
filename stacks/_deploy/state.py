"""Reads what the stack's last update left in Pulumi's state, and gives the stack its id."""

import secrets
from typing import Any

import pulumi

from ...components._cluster import stored_id
from ...components._names import digest
from ...kube import _labels as labels
from ...kube._objects import dig
from .._config.state import StackState

# Pulumi documents neither call, so each has a way on without it.
_READ_OUTPUTS = "pulumi:pulumi:readStackOutputs"
_READ_RESOURCES = "pulumi:pulumi:readStackResourceOutputs"


def _this_stack() -> str:
    return f"{pulumi.get_organization()}/{pulumi.get_project()}/{pulumi.get_stack()}"


async def previous_outputs() -> dict[str, Any]:
    try:
        # What a StackReference calls. As a resource it would stay in the state, one update
        # behind, and every refresh would report that as drift.
        found = await pulumi.runtime.invoke_async(_READ_OUTPUTS, {"name": _this_stack()})
        return dict(found.get("outputs") or {})
    except Exception:  # The SDK raises no narrower kind.
        reference = pulumi.StackReference("previous-update", stack_name=_this_stack())
        return dict(await reference.outputs.future() or {})


def read_state(name: str, has_outputs: bool, parent: pulumi.Resource | None) -> StackState:
    """Of the `KimiServing` called `name`."""
    # Pulumi gives a provider a random id, and has it in the state before anything else is made.
    # This one is built in, and does nothing.
    marker = pulumi.ProviderResource(
        "pulumi", f"{name}-identity", None, pulumi.ResourceOptions(parent=parent)
    )
    known = stored_id(marker)
    own_id = digest(known, 12) if known else secrets.token_hex(6)
    # Pulumi 3.125 crashes on the call for a stack that has never been updated.
    if (resources := _resources() if known or has_outputs else None) is None:
        return StackState(own_id)

    def outputs_of(role: str) -> Any:
        return next((v for urn, v in resources.items() if urn.endswith(f"::{name}-{role}")), {})

    record = outputs_of("record-map")
    return StackState(
        id=dig(record, "data", "id") or own_id,
        uids=frozenset(uid for item in resources.values() if (uid := dig(item, "metadata", "uid"))),
        name=dig(record, "metadata", "labels", labels.NAME),
        namespace=dig(record, "metadata", "namespace"),
        cluster_id=dig(record, "data", "cluster"),
        coreweave_owner=dig(outputs_of("gateway"), "owner"),
    )


def _resources() -> dict[str, Any] | None:
    """The outputs of our resources that have some, by URN."""
    try:
        found = pulumi.runtime.invoke(_READ_RESOURCES, {"stackName": _this_stack()}).value
    except Exception:  # The SDK raises no narrower kind.
        return None
    return {
        urn: entry["outputs"]
        for urn, entry in dig(found, "outputs", default={}).items()
        if "kimi-serving:index:KimiServing$" in urn and entry.get("outputs")
    }
