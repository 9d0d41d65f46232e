"""Owns the download Job and the hub token. The files that it writes belong to the cache."""

from collections.abc import Sequence

import pulumi

from ..cache.resource import ModelCache
from ..cluster import Cluster
from ..job_run import JobComponent
from ..resources import Ready
from .args import WeightDownloadArgs, Weights
from .objects import download_job, token_secret


class WeightDownload(JobComponent):
    weights: Weights
    """What an engine's args take."""
    commits: pulumi.Output[dict[str, str]]
    """Repository to commit."""

    def __init__(
        self,
        name: str,
        args: WeightDownloadArgs,
        cluster: Cluster,
        cache: ModelCache | None = None,
        token: pulumi.Input[str] | None = None,
        after: Sequence[Ready] = (),
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        after = [*after, *([cache.ready] if cache else [])]
        super().__init__("WeightDownload", name, cluster, after, opts)
        secrets = []
        if token is not None:
            secrets.append(self._add("token", token_secret(args, pulumi.Output.secret(token))))
        run = self._run(
            "job", download_job(args, bool(secrets)), cache.identity if cache else "", secrets
        )
        self.weights = args.weights
        self.commits = run.results.apply(lambda results: results[0]["commits"] if results else {})
        self.ready = run.ready
        self.register_outputs({"commits": self.commits})
