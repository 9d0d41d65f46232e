"""`KimiServing`: plan, check, then compose the components."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pulumi

from ...components._cluster import Cluster
from ...inputs._problems import Refused, refuse_any
from .._checks.review import review
from .._checks.runner import Review
from .._config.settings import Settings
from .._config.stack import Stack, parse_settings
from .._plan.base import Outputs, Plan
from .._plan.coreweave.plan import CoreWeavePlan
from .._plan.kubernetes.plan import KubernetesPlan
from .._plan.planner import plan_stack

ROOT_NAME = "kimi"
"""What `run` calls its one component. Any other name is appended to the default `name`."""


class KimiServing(pulumi.ComponentResource):
    """A Kimi model behind an endpoint that has answered.

    `settings` has the keys of stack config, with a secret `Output` for each token. `previous`
    is the last update's `outputs`, by which the checks notice a change of cluster.
    """

    endpoint: pulumi.Output[str]
    served_model: pulumi.Output[str]
    outputs: dict[str, pulumi.Output[Any]]

    def __init__(
        self,
        name: str,
        settings: Settings | Mapping[str, Any],
        cluster: Cluster | None = None,
        previous: Outputs | None = None,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        # A refusal must raise, and before anything is registered: Pulumi deletes whatever a
        # program that ends normally has left out.
        try:
            parsed = settings if isinstance(settings, Settings) else parse_settings(settings)
            label = pulumi.get_stack() + ("" if name == ROOT_NAME else f"-{name}")
            plan = plan_stack(Stack(parsed, label, pulumi.get_project(), Path.cwd()))
            offline = parsed.cluster.offline and pulumi.runtime.is_dry_run()
            found = review(plan, previous, offline, (lambda: cluster.client) if cluster else None)
            _show(found)
            refuse_any(found.problems)
        except Refused as refusal:
            raise refusal_error(refusal) from None
        super().__init__("kimi-serving:index:KimiServing", name, None, opts)
        outputs = {**_deploy(plan, name, self, previous or {}, cluster), **found.outputs}
        self.outputs = {key: pulumi.Output.from_input(value) for key, value in outputs.items()}
        self.endpoint = self.outputs["endpoint"]
        self.served_model = self.outputs["servedModel"]
        self.register_outputs({"endpoint": self.endpoint, "servedModel": self.served_model})


def _deploy(
    plan: Plan, name: str, parent: pulumi.Resource, previous: Outputs, cluster: Cluster | None
) -> Outputs:
    # Imported late, so that neither kind of stack waits for the other's SDKs.
    if isinstance(plan, KubernetesPlan):
        from .kubernetes import deploy_kubernetes

        return deploy_kubernetes(plan, name, parent, previous, cluster)
    from .coreweave import deploy_coreweave

    assert isinstance(plan, CoreWeavePlan)
    return deploy_coreweave(plan, name, parent, previous)


def refusal_error(refusal: Refused) -> pulumi.RunError:
    return pulumi.RunError(f"Refused, and nothing was changed.\n{refusal}")


def _show(found: Review) -> None:
    lines = list(found.summary)
    if found.not_run:
        lines.append(f"Checks that did not run: {', '.join(found.not_run)}")
    if lines:
        pulumi.log.info("\n".join(lines))
    for problem in found.problems:
        if problem.severity == "warning":
            pulumi.log.warn(str(problem))
