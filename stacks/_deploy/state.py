"""Reads what the stack's last update left in Pulumi's state, and gives the stack its id."""

import secrets
from typing import Any

import pulumi
import tenacity

from ...components._inputs import stored_id
from ...components._names import digest
from ...kube import _labels as labels
from ...kube._objects import dig
from .._config.state import StackState
from .aliases import OUR_TYPE, aliases_in, old_name, sibling_alias

# Pulumi documents neither call, so each has a way on without it.
_READ_OUTPUTS = "pulumi:pulumi:readStackOutputs"
_READ_RESOURCES = "pulumi:pulumi:readStackResourceOutputs"
_MARKER = "-identity"
_UNREADABLE = "failed to load checkpoint"


def _this_stack() -> str:
    return f"{pulumi.get_organization()}/{pulumi.get_project()}/{pulumi.get_stack()}"


def _read(call: str, **arguments: str) -> dict[str, Any] | None:
    """The call's outputs, or None if this Pulumi does not answer it."""
    # A file backend cannot be read while Pulumi saves to it, which it does for every resource.
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(lambda error: _UNREADABLE in str(error)),
        wait=tenacity.wait_random_exponential(multiplier=0.05, max=1),
        stop=tenacity.stop_after_attempt(12),
    )
    try:
        found = retrying(pulumi.runtime.invoke, call, arguments).value
    except tenacity.RetryError as error:
        raise pulumi.RunError(
            f"Could not read the stack's state: {error.last_attempt.exception()}\n"
            "The checks need it. See that `pulumi stack export` works, then run the command again."
        ) from None
    except Exception as error:  # The SDK raises no narrower kind.
        pulumi.log.warn(f"The checks may know less about the last update than usual: {error}")
        return None
    return dict(dig(found, "outputs") or {})


async def previous_outputs() -> dict[str, Any]:
    # What a StackReference calls. As a resource it would stay in the state, one update
    # behind, and every refresh would report that as drift.
    if (outputs := _read(_READ_OUTPUTS, name=_this_stack())) is not None:
        return outputs
    reference = pulumi.StackReference("previous-update", stack_name=_this_stack())
    return dict(await reference.outputs.future() or {})


def read_state(name: str, has_outputs: bool, opts: pulumi.ResourceOptions | None) -> StackState:
    """Of the `KimiServing` called `name`. It returns once its `depends_on` have been created."""
    aliases = aliases_in(opts)
    # Pulumi gives a provider a random id, and has it in the state before anything else is made.
    # This one is built in, and does nothing.
    marker = pulumi.ProviderResource(
        "pulumi",
        name + _MARKER,
        None,
        pulumi.ResourceOptions(
            parent=opts and opts.parent,
            depends_on=opts and opts.depends_on,
            protect=opts and opts.protect,
            aliases=[sibling_alias(a, name, "pulumi:providers:pulumi", _MARKER) for a in aliases],
        ),
    )
    known = stored_id(marker)
    own_id = digest(known, 12) if known else secrets.token_hex(6)
    # Pulumi 3.125 crashes on the call for a stack that has never been updated.
    if (resources := _resources() if known or has_outputs else None) is None:
        return StackState(own_id)

    def outputs_of(owner: str, role: str) -> Any:
        return next((v for urn, v in resources.items() if urn.endswith(f"::{owner}-{role}")), {})

    names = [name, *(old_name(alias, name) for alias in aliases)]
    was = next((n for n in names if outputs_of(n, "record-map") or outputs_of(n, "gateway")), name)
    record = outputs_of(was, "record-map")
    own = (v for urn, v in resources.items() if urn.endswith(f"{OUR_TYPE}::{was}"))
    return StackState(
        outputs=next(own, {}),
        first_component_name=dig(record, "data", "component") or was,
        id=dig(record, "data", "id") or own_id,
        uids=frozenset(uid for item in resources.values() if (uid := dig(item, "metadata", "uid"))),
        name=dig(record, "metadata", "labels", labels.NAME),
        namespace=dig(record, "metadata", "namespace"),
        cluster_id=dig(record, "data", "cluster"),
        coreweave_owner=dig(outputs_of(was, "gateway"), "owner"),
    )


def _resources() -> dict[str, Any] | None:
    """The outputs of our resources that have some, by URN."""
    if (found := _read(_READ_RESOURCES, stackName=_this_stack())) is None:
        return None
    return {
        urn: entry["outputs"]
        for urn, entry in found.items()
        if OUR_TYPE in urn and entry.get("outputs")
    }
