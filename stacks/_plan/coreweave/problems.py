"""Stack config that CoreWeave cannot use."""

import re
from collections.abc import Iterator, Mapping

from ....components._base.pod_parts import references, value_text
from ....components._platforms.coreweave.args import MODEL_NAME
from ....components._weights.settings import is_bucket
from ....inputs._key_facts import unusable_keys
from ....inputs._problems import Problem
from ..loading import source_problems
from ..recipe import Recipe


def coreweave_problems(recipe: Recipe) -> list[Problem]:
    return [
        *unusable_keys(recipe.settings, "coreweave", opt_in=True),
        *_engine_values(recipe),
        *_sources(recipe),
        *_other_values(recipe),
    ]


def _engine_values(recipe: Recipe) -> Iterator[Problem]:
    workers = recipe.settings.workers
    for section, values in (("args", workers.args), ("env", workers.env)):
        for name, value in values.items():
            key = f"workers.{section}.{name}"
            if isinstance(value, Mapping) and "valueFrom" in value:
                yield Problem(key, "`valueFrom` needs Kubernetes. Give the value itself.")
            elif section == "args" and isinstance(value, list):
                yield Problem(key, "CoreWeave takes one value for a flag. Give it as text.")
            elif value is not None and references(value_text(value)):
                yield Problem(key, "only Kubernetes expands $(NAME). Give the value itself.")


def _sources(recipe: Recipe) -> Iterator[Problem]:
    weights, own = recipe.settings.weights, recipe.settings.coreweave
    yield from source_problems(recipe)
    for key, source in (("source", weights.source), ("draftSource", weights.draft_source)):
        if source and not is_bucket(source):
            advice = "CoreWeave has no cache volume to hold a folder. Give s3://bucket/prefix."
            yield Problem(f"weights.{key}", advice)
        elif source and own and not own.upload:
            yield Problem(f"weights.{key}", "`coreweave.upload: false` reads none. Keep one.")


def _other_values(recipe: Recipe) -> Iterator[Problem]:
    settings = recipe.settings
    if not re.fullmatch(MODEL_NAME, recipe.served_model or ""):
        yield Problem(
            "servedModel", f"got {recipe.served_model!r}. Use 4 to 63 letters, digits and ._:/-."
        )
    for key, checkpoint in zip(("revision", "draftRevision"), recipe.checkpoints, strict=False):
        if not re.fullmatch("[0-9a-f]{40}", checkpoint.revision):
            yield Problem(
                f"weights.{key}",
                f"got {checkpoint.revision!r}. On CoreWeave the commit is part of the weights' "
                f"path. Give the full commit hash of {checkpoint.repo}.",
            )
    for name in settings.smoke.checks or []:
        if name in ("roles", "kvd"):
            yield Problem("smoke.checks", f"`{name}` needs Kubernetes. Remove it.")
    if settings.coreweave is None:
        for key in ("zone", "bucket", "orgId"):
            yield Problem(f"coreweave.{key}", "is required. Set it.")
        return
    scaling = settings.coreweave.autoscaling
    if scaling.min and "replicas" in settings.workers.given():
        yield Problem("workers.replicas", "`coreweave.autoscaling.min` says the same. Keep one.")
    least = scaling.min or settings.workers.replicas
    if scaling.max and scaling.max < least:
        advice = f"got {scaling.max}, which is below the minimum. Give {least} or more."
        yield Problem("coreweave.autoscaling.max", advice)
