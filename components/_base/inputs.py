"""Tells Pulumi about a component's args, which are plain values: which are unknown in this
preview, which resources they came from, and why they are refused."""

import contextlib
import functools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

import pulumi

from ...inputs._outputs import MUST_BE_KNOWN, any_is_unknown, is_unknown, sources_of
from ...inputs._problems import Refused
from ...inputs._pulumi_internals import own_output, stored_id


def tracking_inputs(
    opts: pulumi.ResourceOptions | None, args: object
) -> pulumi.ResourceOptions | None:
    """A component's options, with which everything below it gets that back.

    Each of those depends on every source of `args`, since a value reaches them in many forms:
    inside an image's name, as a number, or only as a hash.
    """
    sources = list(sources_of(args))
    if not (sources or any_is_unknown()):
        return opts
    # A transformation, since it runs in this process, before a dependency has to be declared.
    restore = functools.partial(_restore, sources)
    return pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(transformations=[restore]))


def _restore(
    sources: list[pulumi.Resource], child: pulumi.ResourceTransformationArgs
) -> pulumi.ResourceTransformationResult:
    # The providers' SDKs pass an object of their own.
    props = child.props or {}
    fields: Any = props if isinstance(props, Mapping) else vars(props)
    # It only orders them. A property's dependency could have the child replaced with its source.
    after = pulumi.ResourceOptions(depends_on=sources)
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


def comes_later(model: Any, keys: Collection[str]) -> bool:
    """Whether this is a preview, and one of `keys` names something that only the update creates."""
    if not pulumi.runtime.is_dry_run():
        return False
    if is_unknown([getattr(model, key) for key in keys]):
        return True
    sources: set[Any] = {source for key in keys for source in sources_of(model, key)}
    return not all(stored_id(source) for source in sources if own_output(source, "id") is not None)


@contextlib.contextmanager
def refusing() -> Iterator[None]:
    """Fails the update with the problems, and no traceback."""
    try:
        yield
    except Refused as refusal:
        problems = Refused(
            replace(problem, message=MUST_BE_KNOWN) if is_unknown(problem.message) else problem
            for problem in refusal.problems
        )
        raise pulumi.RunError(f"Refused, and nothing was changed.\n{problems}") from None
