"""Manages one Helm release, and by default leaves it installed.

A destroy runs no program, so it cannot ask who else uses the operator by then.
"""

from collections.abc import Callable, Sequence

import pulumi
from pulumi_kubernetes.helm.v3 import Release, RepositoryOptsArgs

from ...kube._client import Client
from ...kube._waiting import WaitFailed
from .._base.cluster import Cluster
from .._base.resources import Component, Ready, all_ready, in_thread, run_after
from .args import OperatorArgs
from .helm import allow_install_over, holder_object, left_release, mark_as_ours

_TIMEOUT_SECONDS = 900


class Operator(Component):
    release: Release

    def __init__(
        self,
        name: str,
        args: OperatorArgs,
        cluster: Cluster | None = None,
        after: Sequence[Ready] = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__("Operator", name, cluster, after, opts, args)

        def step(work: Callable[[Client, OperatorArgs], None], *first: Ready) -> Ready:
            return run_after(
                first, lambda: in_thread(self, lambda _: work(self._cluster.client, args))
            )

        # A Release, because the v4 Chart drops the hooks that create Dynamo's queues.
        self.release = Release(
            f"{name}-release",
            name=args.release,
            namespace=args.namespace,
            create_namespace=True,
            chart=args.chart,
            version=args.version,
            repository_opts=RepositoryOptsArgs(repo=args.repository) if args.repository else None,
            values=args.values,
            timeout=_TIMEOUT_SECONDS,
            replace=True,
            opts=self._options(
                [step(_take_up, *after)],
                delete_before_replace=True,
                retain_on_delete=args.retain,
                # Only an install reads it, so it is no reason for an upgrade.
                ignore_changes=["replace"],
            ),
        )
        stack = f"{pulumi.get_project()}/{pulumi.get_stack()}"
        holder = self._add("holder", holder_object(args, stack), [self.release])
        self.ready = step(mark_as_ours, all_ready(self.release, holder))
        self.register_outputs({"release": args.release})


def _take_up(client: Client, args: OperatorArgs) -> None:
    if history := left_release(client, args):
        if reason := history.why_not_taken_up(args):
            raise WaitFailed(f"Refused: {reason}")
        allow_install_over(client, history)
