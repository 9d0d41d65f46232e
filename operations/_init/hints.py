"""What a new stack's author may want to know, and no check would say."""

from collections.abc import Iterator

from ...stacks._plan.base import Plan
from ...stacks._plan.kubernetes.plan import KubernetesPlan

PLAIN = "kubernetes"
"""The platform that needs no vendor's operator."""


def hints(plan: Plan, is_online: bool) -> Iterator[str]:
    if not isinstance(plan, KubernetesPlan):
        return
    target = plan.recipe.target
    alone = [
        other
        for other in plan.recipe.catalogue.targets
        if (other.model, other.gpu, other.platform) == (target.model, target.gpu, PLAIN)
    ]
    is_chosen = plan.stack.settings.platform or target.topology != "aggregated"
    if is_online and alone and target.platform in plan.installs and not is_chosen:
        yield (
            f"The cluster has no {target.platform} operator, so this stack installs it. To run "
            f"the engine with none, use --platform {PLAIN} --model {target.model} instead."
        )
    yield from plan.recipe.common.hints
