"""Gathers the artifacts of a stack."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...components._base.images import Images
from ...components._cache.aws.args import AwsCacheArgs
from ...components._engine.pods import config_key
from ...inputs._problems import Problem, listed, warning
from ...stacks._config.file_warnings import environment_warnings, file_warnings
from ...stacks._config.stack import Stack, read_stack_file
from ...stacks._plan.base import Plan
from ...stacks._plan.checkpoints import uses_own_hub_cache
from ...stacks._plan.coreweave.plan import CoreWeavePlan
from ...stacks._plan.kubernetes.plan import KubernetesPlan
from ...stacks._plan.planner import plan_stack
from .downloads import bench_files, checkpoints, ngc_files
from .images import distinct_images, pod_pulls, shared_names
from .operators import charts, operator_gaps, operator_pulls
from .report import Artifacts


def artifacts_in_file(file: Path) -> Artifacts:
    found = artifacts_of(read_stack_file(file))
    found.gaps[:0] = [*file_warnings(file), *environment_warnings(file)]
    return found


def artifacts_of(stack: Stack) -> Artifacts:
    """A paused stack's are those that it needs to resume."""
    plan = _planned(stack, paused=False)
    if isinstance(plan, CoreWeavePlan):
        return _on_coreweave(plan)
    unmirrored = _planned(stack, paused=False, images=Images())
    assert isinstance(plan, KubernetesPlan) and isinstance(unmirrored, KubernetesPlan)
    images = distinct_images([*pod_pulls(plan, unmirrored), *operator_pulls(plan, unmirrored)])
    found = Artifacts(
        images=images,
        charts=list(charts(plan)),
        checkpoints=checkpoints(plan.recipe, plan.canary.recipe if plan.canary else None),
        files=[*ngc_files(plan.engine), *bench_files(plan)],
    )
    found.gaps = [
        *operator_gaps(plan),
        *_unlisted(plan),
        *_left_outside(plan, found),
        *shared_names(images),
    ]
    return found


def _planned(stack: Stack, **changes: Any) -> Plan:
    return plan_stack(replace(stack, settings=stack.settings.model_copy(update=changes)))


def _on_coreweave(plan: CoreWeavePlan) -> Artifacts:
    reason = (
        "CoreWeave runs the engine from its own images, so there is no image or chart to copy. "
        "The machine that runs Pulumi reads the checkpoints, and needs a route to CoreWeave."
    )
    return Artifacts(
        checkpoints=checkpoints(plan.recipe, plan.canary.recipe if plan.canary else None),
        gaps=[warning("platform", reason)],
    )


def _unlisted(plan: KubernetesPlan) -> Iterator[Problem]:
    cache = plan.weights.cache
    if isinstance(cache, AwsCacheArgs) and cache.install_driver:
        yield warning(
            "cache.installDriver",
            f"EKS chooses the version and the images of the add-on aws-{cache.service}-csi-driver, "
            "so they are not listed or mirrored. Let the nodes reach Amazon ECR, or install the "
            "driver yourself and remove the key.",
        )
    for role in plan.recipe.worker_roles:
        if uses_own_hub_cache(plan.recipe.merged(role)):
            yield warning(
                f"{config_key(role)}.env",
                "lets the engine find models by itself, and those are not listed. Remove HF_HOME, "
                "HF_HUB_CACHE and HF_HUB_OFFLINE, or stage them yourself.",
            )


def _left_outside(plan: KubernetesPlan, found: Artifacts) -> Iterator[Problem]:
    """Whoever sets a registry expects everything to come from inside."""
    settings = plan.stack.settings.images
    if not settings.registry:
        return
    outside = [
        image.source
        for image in found.images
        if not image.mirror and settings.locate(image.source) != image.source
    ]
    if outside:
        advice = "Name your copy where the stack names each."
        if settings.operators == "main" and plan.installs:
            advice = "Set `images.operators: all`, or name your copy where the stack names each."
        yield warning("images.registry", f"does not reach {listed(outside)}. {advice}")
    if public := [chart.operator for chart in found.charts if not chart.mirror]:
        reason = f"is not set, so Pulumi fetches these from their vendors: {listed(public)}."
        yield warning("images.charts", f"{reason} Set it, unless Pulumi has a route to them.")
