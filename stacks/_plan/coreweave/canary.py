"""Plans a canary on CoreWeave: a second deployment of the same model id on the stack's gateway."""

from dataclasses import replace

from ....components._base.names import dns_safe
from ....inputs._problems import Refused
from ..._config.stack import Stack
from ..canary import plan_canary
from ..recipe import Recipe
from .plan import CoreWeavePlan, plan_coreweave

_HEAVIEST = 1000


def plan_with_canary(stack: Stack, recipe: Recipe) -> CoreWeavePlan:
    plan, settings = plan_coreweave(stack, recipe), stack.settings
    if settings.canary is None:
        return plan
    own, stable, percent = settings.coreweave, plan.deployment, settings.canary.weight
    assert own
    # The stable deployment keeps its weight: whether a change of it restarts one is not documented.
    weight = round(stable.traffic_weight * percent / (100 - percent)) if percent < 100 else None
    if weight is None or weight > _HEAVIEST or (percent and not weight):
        raise Refused.because(
            "canary.weight",
            f"got {percent:g}, and CoreWeave's weights are whole numbers up to {_HEAVIEST}, beside "
            f"the stable deployment's {stable.traffic_weight}. Give a share that those can make.",
        )
    if own.path and settings.canary.weights.given():
        raise Refused.because(
            "canary.weights", "would overwrite `coreweave.path`. Remove that key."
        )
    unscaled = {"autoscaling": own.autoscaling.model_copy(update={"min": None, "max": None})}
    alone = settings.model_copy(update={"coreweave": own.model_copy(update=unscaled)})
    canary = plan_canary(replace(stack, settings=alone), recipe, plan_coreweave)
    changes = {
        "name": dns_safe(f"{stable.name}-canary", 63),
        "traffic_weight": weight,
        "adopt": None,
    }
    return replace(
        plan, canary=replace(canary, deployment=canary.deployment.model_copy(update=changes))
    )
