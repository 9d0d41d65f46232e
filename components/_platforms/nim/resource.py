import asyncio
import json
from collections.abc import Iterator, Sequence

import pulumi

from ....inputs._problems import Problem, refuse_any
from ....kube._client import CONFIG_MAP, POD, Client, ClusterError
from ....kube._objects import dig
from ..._base.cluster import Cluster
from ..._base.inputs import refusing
from ..._base.job_run import JobComponent
from ..._base.resources import KubeResource, Ready, all_ready
from ..._engine.resource import EngineComponent, require_roles
from ..._scripts.worker.ngc import FILES_PREFIX
from .args import NimArgs
from .ngc import docker_config, fetch_job, key_secret, pull_secret, tuning_map, tuning_map_name
from .objects import nim_workload

_UNTUNED = (
    "tuningFiles: none is named, and NVIDIA validates this NIM only with one. "
    "Name it, or start from `recipe_args`."
)


class NimDeployment(EngineComponent):
    """Kimi on NVIDIA NIM.

    Pass the download's `ready` in `after`, and across nodes the LeaderWorkerSet operator's.
    The tuning files wait only for `fetch_after`, so that a wrong name fails before the download.
    """

    def __init__(
        self,
        name: str,
        args: NimArgs,
        cluster: Cluster | None = None,
        after: Sequence[Ready] = (),
        opts: pulumi.ResourceOptions | None = None,
        *,
        ngc_api_key: pulumi.Input[str] | None = None,
        fetch_after: Sequence[Ready] | None = None,
    ) -> None:
        require_roles(args, only_worker=True)
        args = args.model_copy(update={"has_api_key": ngc_api_key is not None})
        with refusing():
            refuse_any(_tuning_problems(args))
        super().__init__("NimDeployment", name, cluster, after, opts, args)
        if not args.tuning_files:
            pulumi.log.warn(_UNTUNED, resource=self)
        first = after if fetch_after is None else fetch_after
        child = pulumi.ResourceOptions(parent=self)
        assets = _NgcAssets(f"{name}-ngc", args, self._cluster, ngc_api_key, first, child)
        self._start(args, nim_workload(args), [assets.ready])


def _tuning_problems(args: NimArgs) -> Iterator[Problem]:
    if not args.tuning_files and (args.multi_node or args.config_map):
        advice = "Name one file per node, the head's first."
        yield Problem("tuningFiles", f"is required with `multiNode` or `configMap`. {advice}")
    if args.tuning_files and not (args.has_api_key or args.api_key_secret or args.config_map):
        advice = "Pass it, or set `apiKeySecret` or `configMap` in the args."
        yield Problem("ngc_api_key", f"is needed to fetch the tuning files. {advice}")


class _NgcAssets(JobComponent):
    def __init__(
        self,
        name: str,
        args: NimArgs,
        cluster: Cluster,
        api_key: pulumi.Input[str] | None,
        after: Sequence[Ready],
        opts: pulumi.ResourceOptions,
    ) -> None:
        super().__init__("NgcAssets", name, cluster, after, opts)
        key = None if api_key is None else pulumi.Output.secret(api_key)
        made: list[KubeResource] = []
        if key is not None:
            made.append(self._add("pull-secret", pull_secret(args, key.apply(docker_config))))
        if args.tuning_files and not args.config_map:
            made.append(self._fetch(args, key))
        self.ready = all_ready(*made)
        self.register_outputs({})

    def _fetch(self, args: NimArgs, key: pulumi.Output[str] | None) -> KubeResource:
        secrets = [] if key is None else [self._add("key", key_secret(args, key))]
        run = self._run("job", fetch_job(args), after=secrets)

        async def files(finished: list) -> dict[str, str]:
            try:
                found = await asyncio.to_thread(_files, self._cluster.client, args, finished[0])
            except ClusterError:
                found = {}
            if not found and not pulumi.runtime.is_dry_run():
                raise pulumi.RunError(
                    f"The tuning files could not be read from the log of the Job {finished[0]}.\n"
                    "  Next: delete that Job, and run `pulumi up --refresh`."
                )
            return found

        job_name = run.job.metadata.apply(lambda metadata: metadata["name"])
        data = pulumi.Output.all(job_name, run.results).apply(files)
        return self._add("tuning-files", tuning_map(args, data))


def _files(client: Client, args: NimArgs, job: str) -> dict[str, str]:
    """The ConfigMap's own content once it exists, since the Job's pod may be long gone."""
    if stored := dig(client.get(CONFIG_MAP, tuning_map_name(args), args.namespace), "data"):
        return stored
    for pod in client.each(POD, args.namespace, {"batch.kubernetes.io/job-name": job}):
        for line in client.logs(pod, "main", lines=None).split("\n"):
            if line.startswith(FILES_PREFIX):
                return json.loads(line.removeprefix(FILES_PREFIX))
    return {}
