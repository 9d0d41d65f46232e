"""Lists the checkpoints, and the other files that a stack or its benchmark fetches."""

from collections.abc import Iterator
from dataclasses import replace

from ...components._platforms.nim.args import NimArgs
from ...components._scripts.bench.bench_commands import DATASET_REPO
from ...components._weights.args import HUB
from ...stacks._plan.base import Plan
from ...stacks._plan.recipe import Recipe
from .._bench.workloads import workloads
from .report import CheckpointArtifact, FileArtifact


def checkpoints(stable: Recipe, canary: Recipe | None) -> list[CheckpointArtifact]:
    found = {(item.source, item.revision): item for item in _checkpoints(stable)}
    for item in _checkpoints(canary) if canary else []:
        own = replace(item, used_by=[f"canary {user}" for user in item.used_by])
        found.setdefault((item.source, item.revision), own)
    return list(found.values())


def _checkpoints(recipe: Recipe) -> Iterator[CheckpointArtifact]:
    own = recipe.settings.weights
    for index, item in enumerate(recipe.checkpoints):
        is_served = index == 0
        facts = None if item.source else recipe.catalogue.checkpoints.get(item.repo)
        # The recipe would take a checkpoint that it does not know to be as large as its own.
        is_sized = facts or (is_served and own.size)
        typed = own.revision if is_served else own.draft_revision
        yield CheckpointArtifact(
            repo=item.repo,
            revision=(typed or "main") if item.source else item.revision,
            gigabytes=recipe.gigabytes(item.repo) if is_sized else None,
            gated=facts.gated if facts else None,
            source=item.source or f"{HUB}/{item.repo}",
            mirror=None if item.source else _below(own.mirror, item.repo),
            used_by=["model" if is_served else "draft"],
        )


def ngc_files(engine: object) -> Iterator[FileArtifact]:
    if isinstance(engine, NimArgs) and not engine.config_map:
        for file in engine.tuning_files:
            yield FileArtifact(f"ngc:{engine.resource}/{file}", engine.mirror, ["tuning"])


def bench_files(plan: Plan) -> Iterator[FileArtifact]:
    """What the target's published benchmark reads."""
    workload = workloads().get(plan.recipe.target.workload or "")
    if workload is None:
        return
    user = [f"bench {workload.name}"]
    if workload.kind == "scenario":
        path = f"datasets/{DATASET_REPO}"
        yield FileArtifact(f"{HUB}/{path}", _below(plan.stack.settings.weights.mirror, path), user)
    elif trace := workload.traces.get(workload.published_subset):
        yield FileArtifact(f"{workload.trace_folder}/{trace.file}", None, user)


def _below(mirror: str | None, path: str) -> str | None:
    return f"{mirror.rstrip('/')}/{path}" if mirror else None
