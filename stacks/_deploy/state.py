"""Reads what the stack's last update left in Pulumi's state, before anything is registered."""

import secrets
from typing import Any

import pulumi

from ...kube import _labels as labels
from ...kube._objects import dig
from .._config.state import STACK_ID, StackState

# Pulumi documents neither call, so each has a way on without it.
_READ_OUTPUTS = "pulumi:pulumi:readStackOutputs"
_READ_RESOURCES = "pulumi:pulumi:readStackResourceOutputs"


class StackIdentity(pulumi.ComponentResource):
    """Puts the id in the state at once. Stack outputs get there only if an update succeeds."""

    def __init__(self, name: str, state: StackState, parent: pulumi.Resource) -> None:
        opts = pulumi.ResourceOptions(parent=parent)
        super().__init__("kimi-serving:index:Identity", f"{name}-identity", None, opts)
        self.register_outputs({STACK_ID: state.id})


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


def _has_outputs() -> bool:
    return bool(dig(pulumi.runtime.invoke(_READ_OUTPUTS, {"name": _this_stack()}).value, "outputs"))


def read_state(name: str, known_id: str | None) -> StackState | None:
    """Of the `KimiServing` called `name`. `known_id` is from its last outputs."""
    try:
        # Pulumi 3.125 crashes on this call for a stack that was never updated. An update has
        # written a state by now; in a preview only outputs prove that there is one.
        if pulumi.runtime.is_dry_run() and not known_id and not _has_outputs():
            return None
        found = pulumi.runtime.invoke(_READ_RESOURCES, {"stackName": _this_stack()}).value
    except Exception:  # The SDK raises no narrower kind.
        return StackState(known_id) if known_id else None
    resources = {
        urn: dig(entry, "outputs", default={})
        for urn, entry in dig(found, "outputs", default={}).items()
        if "kimi-serving:index:KimiServing$" in urn
    }

    def outputs_of(role: str) -> Any:
        return next(
            (v for urn, v in resources.items() if urn.endswith(f"::{name}-{role}") and v), {}
        )

    record = outputs_of("record-map")
    stored = dig(outputs_of("identity"), STACK_ID) or dig(record, "data", "id")
    return StackState(
        id=stored or secrets.token_hex(6),
        uids=frozenset(uid for item in resources.values() if (uid := dig(item, "metadata", "uid"))),
        name=dig(record, "metadata", "labels", labels.NAME),
        namespace=dig(record, "metadata", "namespace"),
        cluster_id=dig(record, "data", "cluster"),
        coreweave_owner=dig(outputs_of("gateway"), "owner"),
    )
