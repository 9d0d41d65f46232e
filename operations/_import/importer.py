"""`kimi-serving import`: convert a manifest, render the result, compare the two, and write it."""

import re
import tempfile
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...components._base.names import dns_safe
from ...inputs._problems import Problem, Refused, by_role, listed, printable, refuse_any
from ...inputs._yaml import to_yaml
from ...kube._objects import KubeObject, dig, name_of
from ...recipes._catalogue import Catalogue
from ...recipes._engines.registry import describe_engine
from ...recipes._layers import merge_values
from ...recipes._roles import RoleName
from ...stacks._checks.review import review
from ...stacks._config.secrets import NOT_SET, Secret, not_set
from ...stacks._config.stack import Stack, parse_settings, project_name
from ...stacks._plan.kubernetes.plan import KubernetesPlan
from ...stacks._plan.planner import plan_stack
from .._init.draft import Draft
from .._init.project import new_stack_file, project_files, write_new
from .access import leading_services
from .comparison import additions, changes
from .conversion import Conversion, ImportOptions, convert, opened
from .documents import read_objects
from .kinds.registry import read_manifest, serving_object
from .launch import take_model
from .manifest import PLACEHOLDER, Manifest
from .pods import Pod, open_pod, read_flags
from .report import other_objects, own_metadata
from .revisions import take_pins
from .roles import patch_of
from .unfit import remove_unfit

_GIBIBYTES_PER_GPU = 200


@dataclass(frozen=True)
class Imported:
    files: list[str]
    notes: list[str]
    left: list[str]
    """What was not carried over as it was."""
    added: list[str]
    problems: list[Problem]
    """What `check --offline` says of the new stack."""
    next_steps: list[str]


def import_manifests(
    paths: Sequence[Path],
    *,
    stack: str | None = None,
    model: str | None = None,
    gpu: str | None = None,
    only: str | None = None,
    config: dict[str, Any] | None = None,
    folder: Path = Path(),
) -> Imported:
    """`config` is laid over the stack's. Raises `Refused`, with nothing written."""
    objects = read_objects(paths)
    item = serving_object(objects, only)
    name = stack or dns_safe(name_of(item))
    stack_file, recipe_file = new_stack_file(name, folder, "--stack"), f"{name}.recipe.yaml"
    manifest = read_manifest(item, objects)
    conversion = convert(item, manifest, objects, ImportOptions(name, model, gpu))
    draft = _draft(item, manifest, conversion, recipe_file)
    draft.config = merge_values(draft.config, config or {})
    has_keys = draft.get("expose.apiKeySecret") or draft.get("expose.auth") == "gateway"
    if needs_keys := bool(conversion.guard) and not has_keys:
        # The placeholder keeps the stack from being deployed open.
        why = f"The manifest's engine {conversion.guard}, so the stack needs keys."
        draft.set("apiKeys", NOT_SET, why)
        draft.secrets.append("apiKeys")
    source = f"{item['kind']} {name_of(item)}"

    def recipe() -> str:
        return to_yaml(conversion.recipe(f"imported-{name}", source))

    bare = _plan(name, folder, draft, recipe_file, recipe())
    if dig(item, "metadata", "uid"):
        for operator in (o for o in bare.operators if not draft.get(f"operators.{o}")):
            draft.set(f"operators.{operator}.install", False, "The cluster already runs it.")
    for role, ours in _rendered_pods(bare).items():
        layer = conversion.layers[role]
        if patch := patch_of(conversion.pods[role], ours, layer, conversion.weights):
            layer["patch"] = patch
    plan = _plan(name, folder, draft, recipe_file, recipe())
    refuse_any(leading_services(objects, [group.labels for group in plan.workload.groups]))
    left, added = _differences(manifest, conversion, plan, objects)
    left += [
        *own_metadata(item, plan.workload.engine),
        *other_objects(objects, item, plan.documents()),
    ]
    heading = [f"Imported from the {source}.", *(["Not carried over as it was:"] if left else [])]
    comments = [*heading, *(f"- {line}" for line in left)]
    files = {
        stack_file: draft.text([f"{plan.recipe.target}: {plan.gpus} GPUs."]),
        recipe_file: "".join(map(_comment, comments)) + recipe(),
        **project_files(folder, [], draft.notes),
    }
    problems = review(plan, offline=True).problems
    problems += [Problem("apiKeys", not_set("apiKeys"))] if needs_keys else []
    write_new(folder, files)
    steps = [
        f"pulumi stack init {name}",
        *draft.secret_commands(project_name(folder), name),
        f"kimi-serving check {stack_file}",
        f"pulumi up --stack {name}",
    ]
    return Imported(list(files), draft.notes, left, added, problems, steps)


def _draft(item: KubeObject, manifest: Manifest, conversion: Conversion, recipe_file: str) -> Draft:
    draft, weights = Draft({**conversion.keys, "recipes": [recipe_file]}), conversion.weights
    draft.set("gpu", conversion.keys["gpu"], conversion.gpu_evidence)
    namespace = dig(item, "metadata", "namespace")
    if isinstance(namespace, str) and not PLACEHOLDER.search(namespace):
        draft.set("namespace", namespace)
    elif "cache" in weights.settings:
        draft.notes.append("The manifest names no namespace. Set `namespace` to that of its claim.")
    for key, value in {**manifest.settings, **weights.settings}.items():
        draft.set(key, value)
    draft.notes += weights.notes
    if "cache" not in weights.settings and weights.served.repo not in Catalogue.load().checkpoints:
        layer = next(layer for role, layer in conversion.layers.items() if role != "frontend")
        size = _GIBIBYTES_PER_GPU * layer["gpus"] * layer.get("nodeCount", 1)
        draft.set(
            "cache.size", f"{size}Gi", "A guess from its GPUs. Give twice the checkpoint's size."
        )
    return draft


def _plan(name: str, folder: Path, draft: Draft, recipe_file: str, recipe: str) -> KubernetesPlan:
    config = draft.config | dict.fromkeys(draft.secrets, Secret())
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, recipe_file).write_text(recipe, encoding="utf-8")
        try:
            settings = parse_settings(config, Path(scratch))
            plan = plan_stack(Stack(settings, name, project_name(folder), Path(scratch)))
            plan.documents()
        except Refused as refusal:
            inside = re.compile(
                rf"^{re.escape(scratch)}.*?: (fragments\.imported-{re.escape(name)}\.)?"
            )
            problems = [Problem(inside.sub("", p.key), p.message) for p in refusal.problems]
            advice = "Nothing was written. Correct the manifest, or give a key with --set."
            raise Refused([*problems, Problem("", advice)]) from None
    if not isinstance(plan, KubernetesPlan):
        raise Refused.because("platform", "follows from the manifest's kind. Remove it.")
    return plan


def _rendered(plan: KubernetesPlan) -> tuple[Manifest, list[KubeObject]]:
    objects = plan.workload.objects()
    return read_manifest(plan.workload.engine, objects), objects


def _rendered_pods(plan: KubernetesPlan) -> dict[RoleName, Pod]:
    manifest, objects = _rendered(plan)
    manifest.engine = plan.engine.engine
    return opened(manifest, objects, "the recipe")


def _differences(
    manifest: Manifest, conversion: Conversion, plan: KubernetesPlan, objects: list[KubeObject]
) -> tuple[list[str], list[str]]:
    theirs, ours, path = conversion.pods, _rendered_pods(plan), conversion.weights.mount_path
    lines = {
        role: [*conversion.left[role], *changes(theirs[role], ours[role], path)] for role in theirs
    }
    added = [(role, listed(additions(theirs[role], ours[role]), 100)) for role in theirs]
    left = [*manifest.left, *by_role((role, line) for role in lines for line in lines[role])]
    added_to_ranks = []
    for role, part in manifest.parts.items():
        if part.other_ranks and (own := _rendered(plan)[0].parts[role].other_ranks):
            pods = [_other_rank(spec, plan, objects) for spec in (part.other_ranks, own)]
            take_pins(pods[0], describe_engine(plan.engine.engine))
            # Nothing reads the entries of the Secret that only these pods would need.
            unfit = remove_unfit(pods[0], conversion.secret)
            found = [line for line in unfit if f"Secret {conversion.secret.name}," not in line]
            found += changes(pods[0], pods[1], path)
            of_leader = additions(theirs[role], ours[role])
            if more := [name for name in additions(*pods) if name not in of_leader]:
                added_to_ranks.append(f"the other ranks: {listed(more, 100)}")
            left += [
                f"the other ranks, which get the leader's pod: {line}"
                for line in found
                if line not in lines[role]
            ]
    return left, [*by_role(added), *added_to_ranks]


def _other_rank(spec: KubeObject, plan: KubernetesPlan, objects: list[KubeObject]) -> Pod:
    pod, engine = open_pod(spec, objects, "workerTemplate"), describe_engine(plan.engine.engine)
    read_flags(pod, engine.flags, objects)
    take_model(pod, engine, is_plain=True)
    return pod


def _comment(text: str) -> str:
    """Names come from the manifest, so a line break in one must not end the comment."""
    lines = textwrap.wrap(
        " ".join(printable(text).split()), 98, subsequent_indent="  ", break_on_hyphens=False
    )
    return "".join(f"# {line}\n" for line in lines)
