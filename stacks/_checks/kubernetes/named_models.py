"""Whether an engine can find the models that its flags name, and read them as asked."""

import re
from collections.abc import Iterator

from ....components._base.check import check
from ....components._engine.pods import config_key
from ....components._engine.workload import PodGroup
from ....inputs._problems import Problem, warning
from ....kube._objects import KubeObject, main_container
from ..._plan.checkpoints import is_repository, uses_own_hub_cache
from ..._plan.loading import loader_flags, unused_hub_keys
from .context import CheckContext
from .flags import engine_flags, key_under


@check("named-models", "pods")
def named_models(context: CheckContext) -> Iterator[Problem]:
    """A tokenizer or adapter that a flag names and the workers cannot find."""
    plan, recipe = context.plan, context.plan.recipe
    loading = recipe.engine.loading
    yield from unused_hub_keys(recipe)
    for group in context.workers:
        flags, main = plan.engine.roles[group.role].args, main_container(group.spec)
        yield from _other_revisions(context, group)
        for flag, value in [*loading.drafts(flags).items(), *loading.other_models(flags)]:
            section = config_key(group.role)
            is_own = flag.partition(".")[0] in getattr(context.settings, section).args
            key = f"{section if is_own else 'workers'}.args.{flag.partition('.')[0]}"
            if is_repository(value):
                yield from _by_name(context, key, value, group)
            elif re.fullmatch(r"/[^$]*", value) and not _is_mounted(value, main):
                yield warning(
                    key,
                    f"no volume is mounted at {value}. Unless the image holds it, name a hub "
                    "repository, or mount it with `patch`.",
                )
    if context.settings.weights.loader == "parallel" and not any(
        loader_flags(recipe, role) for role in recipe.worker_roles
    ):
        yield warning("weights.loader", "changes nothing: the flags ask for such a reader already.")


def _other_revisions(context: CheckContext, group: PodGroup) -> Iterator[Problem]:
    recipe, flags = context.plan.recipe, engine_flags(context, group)
    fetched = recipe.checkpoints[0].revision
    for name in (
        () if uses_own_hub_cache(recipe.merged(group.role)) else recipe.engine.revision_flags
    ):
        # In the workers' hub cache, `main` is whatever was fetched.
        if flags.get(name, "main") not in ("main", fetched):
            yield Problem(
                key_under(context, group.role, f"args.{name}"),
                f"got {flags[name][:80]}, but the download fetches {fetched}, and the workers do "
                "not reach the hub. Remove the flag, and set `weights.revision`.",
            )


def _by_name(context: CheckContext, key: str, repo: str, group: PodGroup) -> Iterator[Problem]:
    main, role = main_container(group.spec), context.plan.recipe.merged(group.role)
    env = {item["name"]: item.get("value") for item in main.get("env", [])}
    weights = context.plan.engine.weights
    has_cache = str(env.get("HF_HOME")).endswith(weights.hub_home(""))
    if has_cache and repo in [checkpoint.repo for checkpoint in weights.checkpoints]:
        return
    if uses_own_hub_cache(role) or not (has_cache or env.get("HF_HUB_OFFLINE")):
        yield warning(
            key, f"{repo} is left to the engine to find. It is not fetched, verified or kept."
        )
    else:
        yield Problem(
            key,
            f"{repo} is not in the cache, and the workers do not reach the hub. Put its files in "
            "the checkpoint, or mount them with `patch` and give their path.",
        )


def _is_mounted(path: str, main: KubeObject) -> bool:
    folders = [f"{mount['mountPath'].rstrip('/')}/" for mount in main.get("volumeMounts", [])]
    return f"{path}/".startswith(tuple(folders))
