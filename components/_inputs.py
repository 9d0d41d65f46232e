"""Gives back to resources what was lost when their args waited for `Output`s: which values are
unknown in this preview, and which resources they came from."""

from collections.abc import Mapping
from typing import Any

import pulumi
from pulumi.runtime.rpc import UNKNOWN as UNKNOWN_TEXT

from ..inputs._outputs import any_was_awaited, is_unknown, sources_of, wait


def tracking_inputs(opts: pulumi.ResourceOptions | None) -> pulumi.ResourceOptions | None:
    """A component's options, with which everything below it gets that back."""
    if not any_was_awaited():
        return opts
    # A transformation, since it runs in this process, before a dependency has to be declared.
    return pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(transformations=[_restore]))


def _restore(child: pulumi.ResourceTransformationArgs) -> pulumi.ResourceTransformationResult:
    # The providers' SDKs pass an object of their own.
    props = child.props or {}
    fields: Any = props if isinstance(props, Mapping) else vars(props)
    after = pulumi.ResourceOptions(depends_on=list(sources_of(fields)))
    if child.type_.endswith("Patch") and is_unknown(fields["metadata"]["name"]):
        # The Kubernetes provider refuses a patch with no name, even in a preview.
        fields["metadata"] = {**fields["metadata"], "name": "unknown-until-the-update"}
    fields.update(with_unknowns(fields))
    return pulumi.ResourceTransformationResult(
        props, pulumi.ResourceOptions.merge(child.opts, after)
    )


def with_unknowns(content: Any) -> Any:
    """A copy in which whatever was made from a stand-in is unknown to Pulumi too."""
    if isinstance(content, dict):
        return {key: with_unknowns(value) for key, value in content.items()}
    if isinstance(content, list):
        return [with_unknowns(item) for item in content]
    is_made_up = isinstance(content, str) and is_unknown(content)
    return pulumi.Output.from_input(pulumi.UNKNOWN) if is_made_up else content


def stored_id(resource: pulumi.CustomResource) -> str | None:
    """Waits for it. None in a preview of the update that creates the resource."""
    found = wait(resource.id.future())
    return None if found == UNKNOWN_TEXT else found


def comes_later(content: Any) -> bool:
    """Whether this is a preview, and `content` names something that only the update creates."""
    if not pulumi.runtime.is_dry_run():
        return False
    # A component has no id, nor has a resource that another process declared.
    sources: list[Any] = [source for source in sources_of(content) if "id" in vars(source)]
    return is_unknown(content) or not all(map(stored_id, sources))
