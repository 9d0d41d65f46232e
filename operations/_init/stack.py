"""`kimi-serving init`: fill a draft, have the checks judge it, and write it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...components._engine.platform import Platform
from ...components._platforms.registry import PLATFORMS
from ...inputs._key_facts import excluded_on
from ...inputs._problems import Problem, Refused, refuse_any
from ...kube._client import Client, ClusterError
from ...kube._facts import Facts
from ...recipes._catalogue import Catalogue
from ...recipes._roles import RoleOverrides
from ...recipes._schema import TARGET_KEYS
from ...stacks._checks.kubernetes.equipment import DRIVER_ROOT
from ...stacks._checks.review import review
from ...stacks._config.secrets import Secret
from ...stacks._config.settings import Settings
from ...stacks._config.stack import SECRET_KEYS, Stack, local_path, parse_settings, project_name
from ...stacks._plan.base import Plan
from ...stacks._plan.kubernetes.plan import KubernetesPlan
from ...stacks._plan.planner import plan_stack
from ...stacks._plan.recipe import Recipe, select_recipe
from .cloud import (
    DRIVER_ROOT_KEY,
    DRIVER_ROOTS,
    GID_INDEX,
    GID_KEY,
    find_driver_root,
    find_fabric,
    find_provider,
    find_selector,
    lacks_gid_index,
)
from .discovery import find_gpu, find_storage_class
from .draft import Draft
from .flags import with_its_flag
from .project import new_stack_file, project_files, write_new

_AWS_CACHES = ("efs", "fsx")


@dataclass(frozen=True)
class Written:
    files: list[str]
    notes: list[str]
    problems: list[Problem]
    """What `check` says of the new file, once its secrets are set."""
    next_steps: list[str]


def init_stack(name: str, config: dict[str, Any], offline: bool, folder: Path = Path()) -> Written:
    """Raises `Refused`, with nothing written, where it has to ask for more."""
    file = new_stack_file(name, folder, "STACK")
    maker = _Maker(name, folder, Draft(config))
    try:
        plan, problems = maker.make(offline)
    except Refused as refusal:
        raise Refused(map(with_its_flag, refusal.problems)) from None
    draft, target = maker.draft, plan.recipe.target
    secrets = draft.secret_commands(project_name(folder), name)
    heading = [f"{target}: {plan.gpus} GPUs." if plan.gpus else f"{target}."]
    heading += [f"It needs: {command}" for command in secrets]
    extras = ["aws"] if draft.get("cache.type") in _AWS_CACHES else []
    files = {file: draft.text(heading), **project_files(folder, extras, draft.notes)}
    write_new(folder, files)
    steps = [f"pulumi stack init {name}", *secrets, f"kimi-serving check {file}"]
    return Written(list(files), draft.notes, problems, [*steps, f"pulumi up --stack {name}"])


@dataclass
class _Maker:
    name: str
    folder: Path
    draft: Draft

    def make(self, offline: bool) -> tuple[Plan, list[Problem]]:
        try:
            settings = self._stack().settings
        except Refused as refusal:
            yet_to_find = {"model", "gpu"} - set(self.draft.config)
            raise Refused(p for p in refusal.problems if p.key not in yet_to_find) from None
        catalogue = Catalogue.load(local_path(self.folder, path) for path in settings.recipes)
        refuse_any(
            p for p in catalogue.unknown_words(settings.target_keys) if p.key in self.draft.config
        )
        on_kubernetes = not settings.platform or settings.platform in PLATFORMS
        client = self._connect(settings) if on_kubernetes and not offline else None
        facts = client and Facts(client)
        if facts:
            self._look(lambda: find_provider(self.draft, facts, catalogue), "nodes")
        self._choose_target(catalogue, settings, client)
        recipe, asked = select_recipe(self._stack()), []
        if facts and recipe.gpu.resource:
            self._look(lambda: asked.extend(self._find_nodes(facts, recipe)), "nodes")
        if recipe.target.platform in PLATFORMS and recipe.gpu.resource:
            _suggest_rollout(self.draft, PLATFORMS[recipe.target.platform])
        asked += self._choose_storage(recipe, client) if on_kubernetes else []
        try:
            plan = self._plan(recipe)
        except Refused as refusal:
            raise Refused([*asked, *refusal.problems]) from None
        refuse_any([*asked, *review(plan, offline=True).problems])
        plan, problems = self._reviewed(plan, recipe, is_online=client is not None)
        plan, problems = self._with_node_facts(plan, problems, facts)
        self.draft.notes += hints(plan, is_online=client is not None)
        return plan, problems

    def _find_nodes(self, facts: Facts, recipe: Recipe) -> list[Problem]:
        """Returns what it has to ask."""
        find_selector(self.draft, facts, recipe)
        return find_fabric(self.draft, facts, select_recipe(self._stack()))

    def _stack(self) -> Stack:
        config = self.draft.config | dict.fromkeys(self.draft.secrets, Secret())
        settings = parse_settings(config, self.folder)
        return Stack(settings, self.name, project_name(self.folder), self.folder)

    def _connect(self, settings: Settings) -> Client | None:
        path = settings.cluster.kubeconfig
        try:
            client = Client(path and str(local_path(self.folder, path)), settings.cluster.context)
            client.request("GET", "/version")
        except ClusterError as error:
            self.draft.notes.append(f"No cluster was read, so this is from flags alone: {error}")
            return None
        if client.context:
            self.draft.set("cluster.context", client.context, f"The server is {client.server}.")
        return client

    def _look(self, find: Callable[[], None], what: str) -> None:
        try:
            find()
        except ClusterError as error:
            if (note := f"The cluster's {what} could not be read: {error}") not in self.draft.notes:
                self.draft.notes.append(note)

    def _choose_target(
        self, catalogue: Catalogue, settings: Settings, client: Client | None
    ) -> None:
        draft = self.draft
        for key, word in catalogue.spelt(settings.target_keys).items():
            if word:
                draft.set(key, word)

        def candidates(key: str, platform: str | None = None) -> set[str]:
            """On the platform that was named, or else on `platform`, or else on the GPU's own."""
            given = {k: draft.get(k) for k in TARGET_KEYS if draft.get(k)}
            return {
                getattr(target, key)
                for target in catalogue.targets
                if given.items() <= target.keys.items()
                and target.platform
                == given.get("platform", platform or catalogue.gpus[target.gpu].platform)
            }

        def look_for_gpu(client: Client) -> None:
            usable = candidates("gpu")
            provider = catalogue.providers.get(draft.get("cluster.provider"))
            try:
                find_gpu(draft, client, catalogue.gpus, usable, provider)
            except Refused:
                find_gpu(draft, client, catalogue.gpus, usable | candidates("gpu", PLAIN), provider)

        if client and not draft.get("gpu") and (candidates("gpu") or candidates("gpu", PLAIN)):
            self._look(lambda: look_for_gpu(client), "nodes")
        for key, other in (("model", "gpu"), ("gpu", "model")):
            if draft.get(key) or not draft.get(other):
                continue
            words = sorted(candidates(key))
            if len(words) > 1:
                message = f"{draft.get(other)} has recipes for {', '.join(words)}. Name one."
                raise Refused.because(key, message)
            if words:
                why = f"The only one published for {draft.get(other)}"
                if plain := sorted(candidates(key, PLAIN) - set(words)):
                    why += f" on its vendor's platform. `{PLAIN}` also has {', '.join(plain)}"
                draft.set(key, words[0], f"{why}.")
        if not (draft.get("model") and draft.get("gpu")):
            return
        if not candidates("platform") and candidates("platform", PLAIN):
            draft.set("platform", PLAIN, "Only the engine's own recipe is published for this GPU.")
        engines = candidates("engine")
        is_open = not draft.get("engine") and len(engines) == 1
        if is_open and catalogue.gpus[draft.get("gpu")].engine not in engines:
            draft.set(
                "engine", min(engines), "The only one published for this model, GPU and platform."
            )
        # A hub id may name a checkpoint that this target does not load.
        chosen = {key: draft.get(key) for key in TARGET_KEYS}
        catalogue.select({**chosen, "model": settings.model or chosen["model"]})

    def _choose_storage(self, recipe: Recipe, client: Client | None) -> list[Problem]:
        """Returns what it has to ask."""
        draft, shared = self.draft, recipe.common.cache_access == "ReadWriteMany"
        if draft.get("cache.storageClass") or draft.get("cache.type") not in (None, "claim"):
            return []
        try:
            if client:
                self._look(lambda: find_storage_class(draft, client, shared), "storage classes")
        except Refused as refusal:
            return refusal.problems
        if shared and not draft.get("cache.storageClass"):
            advice = (
                "The default storage class is used. If it is not ReadWriteMany, set storageClass."
            )
            draft.set("cache.type", "claim", advice)
        return []

    def _plan(self, recipe: Recipe) -> Plan:
        """The plan as it will be once the secrets that it needs are set."""
        weights = recipe.settings.weights
        facts = [recipe.catalogue.checkpoints.get(item.repo) for item in recipe.checkpoints]
        is_gated = any(item and item.gated for item in facts)
        if is_gated and not (weights.mirror or weights.token_secret):
            self.draft.secrets.append("hfToken")
        try:
            return plan_stack(self._stack())
        except Refused as refusal:
            needed = [problem.key for problem in refusal.problems if problem.key in SECRET_KEYS]
            # A key that is refused while we supply it is one that this target cannot use.
            self.draft.secrets = sorted({*self.draft.secrets} ^ {*needed})
        return plan_stack(self._stack())

    def _reviewed(self, plan: Plan, recipe: Recipe, is_online: bool) -> tuple[Plan, list[Problem]]:
        """The checks know an installed operator when they see one, so they are asked."""
        problems = review(plan, offline=not is_online).problems
        installed = [
            name
            for name in recipe.catalogue.operators
            if self.draft.get(key := f"operators.{name}.install") is None
            and any(problem.key == key and problem.severity == "error" for problem in problems)
        ]
        has_short_names = any(problem.check == "short-names" for problem in problems)
        needs_root = any(p.key == "cache.user" and p.severity == "error" for p in problems)
        needs_root = needs_root and self.draft.get("cache.user") is None
        if has_short_names:
            self.draft.set("images.defaultRegistry", "docker.io", "The nodes' CRI-O needs one.")
        if needs_root:
            self.draft.set("cache.user", 0, "The class's driver leaves a new volume to root.")
        if not (has_short_names or needs_root or installed):
            return plan, problems
        for name in installed:
            self.draft.set(f"operators.{name}.install", False, f"The cluster already runs {name}.")
        plan = plan_stack(self._stack())
        return plan, review(plan).problems

    def _with_node_facts(
        self, plan: Plan, problems: list[Problem], facts: Facts | None
    ) -> tuple[Plan, list[Problem]]:
        """Finds, or else asks for, what has a default that is wrong on many nodes."""
        if not isinstance(plan, KubernetesPlan):
            return plan, problems
        draft, dra, open_keys = self.draft, plan.installs.get("dra"), {}
        if dra and facts and not draft.get(DRIVER_ROOT_KEY):
            self._look(lambda: find_driver_root(draft, facts, plan.recipe), "driver")
        if dra and DRIVER_ROOT not in dra.values and not draft.get(DRIVER_ROOT_KEY):
            open_keys[DRIVER_ROOT_KEY] = f"It is {DRIVER_ROOTS}"
        if lacks_gid_index(plan.recipe):
            open_keys[GID_KEY] = GID_INDEX
        if not facts:
            draft.notes += [f"{k}: set it for your nodes. {how}" for k, how in open_keys.items()]
            return plan, problems
        refuse_any(
            Problem(key, f"is required, since the nodes do not show it. {how}")
            for key, how in open_keys.items()
        )
        if not dra:
            return plan, problems
        changed = plan_stack(self._stack())
        return changed, review(changed).problems


def _suggest_rollout(draft: Draft, platform: Platform[Any]) -> None:
    can_annotate = not excluded_on(platform.name, RoleOverrides.model_fields["annotations"])
    if draft.get("rollout") is None and can_annotate:
        draft.set("rollout", {"protect": True}, "Node autoscalers leave the workers' nodes alone.")


PLAIN = "kubernetes"
"""The platform that needs no vendor's operator."""


def hints(plan: Plan, is_online: bool) -> Iterator[str]:
    if not isinstance(plan, KubernetesPlan):
        return
    target = plan.recipe.target
    alone = [
        other
        for other in plan.recipe.catalogue.targets
        if (other.model, other.gpu, other.platform) == (target.model, target.gpu, PLAIN)
    ]
    is_chosen = plan.stack.settings.platform or target.topology != "aggregated"
    if is_online and alone and target.platform in plan.installs and not is_chosen:
        yield (
            f"The cluster has no {target.platform} operator, so this stack installs it. To run "
            f"the engine with none, use --platform {PLAIN} --model {target.model} instead."
        )
    if (disk := plan.recipe.cloud.provider.local_disk) and plan.gpus:
        yield f"If the nodes' own disks are at {disk}, `cache.local.path` makes restarts faster."
    yield from plan.recipe.common.hints
