"""Starts the stack's engines, with what goes beside each, and moves the traffic to them.

inPlace, rolling:  engine ──> watch ──> endpoint ──> smoke
blueGreen:         engine ──> watch ──> smoke, in private ──> endpoint ──> ask ──> drain the old
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pulumi
from pydantic.alias_generators import to_camel

from ...components._endpoint.resource import StagedEndpoint
from ...components._engine.platform import DeployContext
from ...components._resources import Ready, all_ready, in_thread, then, wait_on
from ...components._smoke.resource import SmokeTest, ask_once
from ...kube._rollout import watch
from .._checks.runner import Review
from .._config.secrets import Secret
from .._plan.kubernetes.plan import KubernetesPlan
from .drift import after_undoing, all_present
from .old_engines import drain, remove_abandoned
from .scaling import hand_over, rollout_with, set_counts
from .steps import Objects


@dataclass(frozen=True)
class Served:
    smoke: SmokeTest
    done: Ready


def serve(
    plan: KubernetesPlan,
    name: str,
    context: DeployContext,
    found: Review,
    canary_weights: Sequence[Ready],
    endpoint: StagedEndpoint,
) -> Served:
    cluster, opts, settings = context.cluster, context.opts, plan.stack.settings
    parent, counts = opts.parent, {}
    assert parent

    async def prepare() -> None:
        if found.abandoned:
            await wait_on(
                parent, lambda say: remove_abandoned(cluster.client, plan, found.abandoned, say)
            )
        counts.update(await in_thread(parent, lambda _: hand_over(cluster.client, plan)))

    secrets = {
        to_camel(key): value.value
        for key, value in settings
        if isinstance(value, Secret) and to_camel(key) in plan.platform.config_keys
    }
    prepared = replace(context, after=[then(context.after, prepare)], secrets=secrets)
    engine = plan.platform.deploy(f"{name}-engine", plan.engine, prepared)
    ready = after_undoing(plan, cluster, engine, found.drift)
    applied = all_ready(engine.resource)
    if plan.scalers:
        applied = then(
            [applied], lambda: in_thread(engine, lambda _: set_counts(cluster.client, plan, counts))
        )
        ready = then(
            [ready, applied],
            lambda: wait_on(
                engine, lambda say: watch(cluster.client, rollout_with(plan, counts), say)
            ),
        )
    beside = None
    if companions := plan.companions():
        # They end with their engine, so they are protected only if it is.
        own = pulumi.ResourceOptions(parent=parent, protect=False if plan.is_side_by_side else None)
        beside = Objects("Companions", f"{name}-engine", {}, cluster, [], own)
        ready = all_ready(ready, beside.add(companions, [applied]))
    if not (beside and plan.is_side_by_side):
        endpoint.route([ready])
        present = all_present(plan, cluster, found.drift, endpoint, endpoint.ready)
        smoke = SmokeTest(f"{name}-smoke", plan.smoke, cluster, engine, after=[present], opts=opts)
        done = _drained(plan, context, endpoint, smoke.ready) if settings.rollout.given() else None
        return Served(smoke, smoke.ready if done is None else done)
    smoke = SmokeTest(f"{name}-smoke", plan.first_smoke, cluster, engine, [ready], opts)
    passed = [smoke.ready]
    if canary := plan.canary:
        second = engine.launch(canary.workload, canary.engine.load_timeout_seconds, canary_weights)
        its_own = [beside.add(canary.companions(), [all_ready(second.resource)])]
        passed.append(
            SmokeTest(f"{name}-canary", canary.first_smoke, cluster, second, its_own, opts).ready
        )
    return _move_traffic(plan, context, found, smoke, endpoint.route(passed))


def _move_traffic(
    plan: KubernetesPlan,
    context: DeployContext,
    found: Review,
    smoke: SmokeTest,
    endpoint: StagedEndpoint,
) -> Served:
    async def ask_each() -> None:
        for track in plan.tracks:
            await ask_once(endpoint, context.cluster, track.smoke.once_more())

    present = all_present(plan, context.cluster, found.drift, endpoint, endpoint.ready)
    return Served(smoke, _drained(plan, context, endpoint, then([present], ask_each)))


def _drained(
    plan: KubernetesPlan, context: DeployContext, beside: pulumi.Resource, after: Ready
) -> Ready:
    """Pulumi deletes the old engine once the program has ended."""
    return then(
        [after], lambda: wait_on(beside, lambda say: drain(context.cluster.client, plan, say))
    )
