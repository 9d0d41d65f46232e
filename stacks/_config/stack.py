"""Stack config, from a stack file or from Pulumi, read into the same `Stack`."""

import difflib
import json
import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...components._endpoint.keys import name_problems
from ...inputs._key_facts import IsSecret, keys_with
from ...inputs._outputs import MISPLACED_SECRET, derived
from ...inputs._plain_data import plain_data
from ...inputs._problems import Problem, Refused
from ...inputs._spelling import folded, is_blank, respelt, slots_of, unrepeated
from ...inputs._values import scalar_text
from ...inputs._yaml import read_yaml
from ...kube._client import is_kubeconfig_text
from ...recipes._catalogue import Catalogue
from ...recipes._schema import TARGET_KEYS
from .provider import NO_PROVIDER, ProviderConfig, provider_config, refuse_disagreement
from .secrets import Secret, in_plain_text
from .settings import Settings
from .state import StackState

PROJECT = "kimi-serving"
PREFIX = f"{PROJECT}:"
PROJECT_FILES = ("Pulumi.yaml", "Pulumi.yml")
SECRET_KEYS = keys_with(Settings, IsSecret)


@dataclass(frozen=True)
class Stack:
    """Settings, and where they came from."""

    settings: Settings
    name: str
    project: str = PROJECT
    folder: Path = Path()
    """What relative paths in the settings start from."""
    provider: ProviderConfig = NO_PROVIDER
    """The cluster that Pulumi's own `kubernetes:` keys name."""
    state: StackState | None = None
    """None where Pulumi's state is not at hand, as in `kimi-serving render`."""

    @property
    def full_name(self) -> str:
        return f"{self.project}/{self.name}"

    @property
    def coreweave_owner(self) -> str:
        if self.state is None:
            return self.full_name
        return self.state.coreweave_owner or f"{self.full_name}#{self.state.id}"

    @property
    def kubeconfig(self) -> str | None:
        """A path, or the file's text."""
        given = self.settings.cluster.kubeconfig or self.provider.kubeconfig
        if not given or is_kubeconfig_text(given):
            return given
        return str(local_path(self.folder, given))

    @property
    def context(self) -> str | None:
        return self.settings.cluster.context or self.provider.context


def local_path(folder: Path, typed: str) -> Path:
    """A path in the settings of a stack in `folder`."""
    # Path.expanduser raises where ~name is nobody's home.
    return folder / os.path.expanduser(typed)  # noqa: PTH111


def read_stack_file(path: Path) -> Stack:
    """Needs no passphrase: a secret is noted as present, and never decrypted."""
    name = path.name.removeprefix("Pulumi.").removesuffix(path.suffix)
    settings = parse_settings(stack_file_config(path), path.parent)
    provider = provider_config(all_config(path))
    refuse_disagreement(settings.cluster, provider)
    return Stack(settings, name, project_name(path.parent), path.parent, provider)


def all_config(path: Path) -> dict[str, Any]:
    """Every key of a sound stack file, whoever it is for, over the project's defaults."""
    return _project_defaults(_project_in(path.parent)) | read_yaml(path)["config"]


def project_name(folder: Path) -> str:
    return _project_in(folder).get("name", PROJECT)


def stack_file_config(path: Path) -> dict[str, Any]:
    """Our keys of a stack file in their canonical spelling, with `Secret()` for each secret."""
    content = read_yaml(path, go_dates=True)
    config = content.get("config") if isinstance(content, dict) else None
    if not isinstance(config, dict):
        raise Refused.because(
            str(path), f"has no `config:` map. Put {PREFIX}model and {PREFIX}gpu under one."
        )
    project, problems = _project_in(path.parent), []
    bare_is_ours = project.get("name", PROJECT) == PROJECT
    ours = _ours(_project_defaults(project), bare_is_ours, problems)
    ours |= _ours(config, bare_is_ours, problems)
    problems += [
        Problem(key, "is outside `config:`, where Pulumi does not read it. Indent it.")
        for key in content
        if key.startswith(PREFIX)
    ]
    if not bare_is_ours and "apiKeys" not in ours:
        # `pulumi config set apiKeys` files it under the project's name, and nothing would guard.
        advice = f"is not read. Remove it, and run: pulumi config set --secret {PREFIX}apiKeys"
        misfiled = ("apiKeys", f"{project['name']}:apiKeys")
        problems += [Problem(key, advice) for key in misfiled if key in config]
    for key, value in ours.items():
        if any(encrypted := list(_encrypted(value))):
            ours[key] = _secret(key, None, "secure" not in value, problems)
            is_map = isinstance(value, dict) and "secure" not in value
            if is_map and key in SECRET_KEYS and SECRET_KEYS[key].several:
                problems += name_problems(value)
                ours[key] = Secret(names=map(str, value))
            if key in SECRET_KEYS and not all(encrypted):
                problems.append(Problem(key, f"one of its values {in_plain_text(key)}"))
        else:
            # Pulumi hands top-level scalars to the program as text.
            ours[key] = _decoded(key, scalar_text(value), problems)
    return _canonical(ours, path.parent, problems)


def pulumi_config(
    config: Mapping[str, str], secret_keys: Collection[str], stack_file: Path | None = None
) -> dict[str, Any]:
    """Our keys of the config that Pulumi gives a program, where maps and lists are JSON text.

    Pulumi hides some mistakes, such as a key that is there both with and without its prefix.
    They are looked for in `stack_file`.
    """
    problems: list[Problem] = []
    marked = {key: (text, key in secret_keys) for key, text in config.items()}
    ours = {}
    for key, (text, is_secret) in _ours(marked, False, problems).items():
        ours[key] = value = _decoded(key, text, problems)
        if is_secret:
            several = not isinstance(value, str)
            ours[key] = _secret(key, value if several else text.strip(), several, problems)
    if stack_file and stack_file.is_file():
        problems += _hidden_by_pulumi(stack_file)
    return _canonical(ours, Path(), problems)


def parse_settings(config: Mapping[str, Any], folder: Path = Path()) -> Settings:
    """Raises `Refused` with every problem. `folder` is where `recipes` start from."""
    problems: list[Problem] = []
    plain = as_pulumi_sends(plain_data(Settings.without_outputs(config), problems))
    try:
        settings = Settings.parse(plain)
        if not problems:
            return settings
    except Refused as refusal:
        named = {problem.key for problem in problems}
        problems += [problem for problem in refusal.problems if problem.key not in named]
    raise Refused([*problems, *_target_problems(plain, folder, problems)])


def canonical_settings(given: Settings | Mapping[str, Any]) -> Settings:
    """The same for a dict and a `Settings` of equal values, whatever the order of their keys."""
    if isinstance(given, Settings):
        secrets = {_spelt(key): value for key, value in given if isinstance(value, Secret)}
        return derived(parse_settings(given.given() | secrets), given)
    plain = Settings.without_outputs(given)
    return derived(parse_settings(plain), plain)


def _target_problems(config: dict[str, Any], folder: Path, found: list[Problem]) -> list[Problem]:
    """What selecting the target would say next, so that one run reports both."""
    faulty = {problem.key.partition(".")[0] for problem in found}
    if "recipes" in faulty:
        return []
    sound = {*TARGET_KEYS, "recipes"} - faulty
    try:
        settings = Settings.parse({k: v for k, v in config.items() if _spelt(k) in sound})
        catalogue = Catalogue.load(local_path(folder, path) for path in settings.recipes)
    except Refused as refusal:
        return refusal.problems
    return [p for p in catalogue.unknown_words(settings.target_keys) if p.key not in faulty]


def _spelt(key: str) -> str:
    slot = slots_of(Settings).get(folded(key))
    return slot.key if slot else key


def _is_setting(key: str) -> bool:
    return folded(key) in slots_of(Settings)


def _ours(config: Mapping[str, Any], bare_is_ours: bool, problems: list[Problem]) -> dict[str, Any]:
    entries = []
    for typed, value in config.items():
        namespace, colon, key = typed.partition(":")
        if not colon and bare_is_ours:
            entries.append((_spelt(typed), typed, value))
        elif colon and folded(namespace) == folded(PROJECT):
            entries.append((_spelt(key.removeprefix("config:")), typed, value))
        elif _is_setting(key) and difflib.get_close_matches(namespace, [PROJECT], cutoff=0.9):
            problems.append(Problem(typed, f"unknown prefix. Did you mean {PREFIX}{key}?"))
    return unrepeated(entries, "", problems)


def _canonical(config: dict[str, Any], folder: Path, problems: list[Problem]) -> dict[str, Any]:
    for key, value in list(config.items()):
        if isinstance(value, Secret) and _is_setting(key) and key not in SECRET_KEYS:
            problems.append(Problem(key, MISPLACED_SECRET))
            del config[key]
    config = respelt(config, [Settings], "", problems)
    if not problems:
        return config
    try:
        parse_settings(config, folder)
    except Refused as refusal:
        named = {problem.key for problem in problems}
        problems += [problem for problem in refusal.problems if problem.key not in named]
    raise Refused(problems)


def _secret(key: str, value: Any, several: bool, problems: list[Problem]) -> Secret:
    advice = f"Run: pulumi config set --secret {key}"
    if key in SECRET_KEYS and several and not SECRET_KEYS[key].several:
        problems.append(Problem(key, f"takes one secret, not a map or list. {advice}"))
    elif key in SECRET_KEYS and value == "":
        problems.append(Problem(key, f"is an empty secret. {advice}"))
    return Secret(value)


def _encrypted(value: Any) -> Iterator[bool]:
    """For each value inside `value`, whether it is a Pulumi secret."""
    if isinstance(value, dict) and set(value) == {"secure"} and isinstance(value["secure"], str):
        yield True
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _encrypted(item)
    elif not is_blank(value):
        yield False


def _hidden_by_pulumi(stack_file: Path) -> Iterable[Problem]:
    content = read_yaml(stack_file)
    if isinstance(content, dict) and isinstance(content.get("config"), dict):
        try:
            stack_file_config(stack_file)
        except Refused as refusal:
            return refusal.problems
    return []


def _project_in(folder: Path) -> dict[str, Any]:
    for name in PROJECT_FILES:
        if (file := folder / name).is_file():
            project = read_yaml(file, go_dates=True)
            if isinstance(project, dict) and isinstance(project.get("name"), str):
                return project
    return {}


def _project_defaults(project: dict[str, Any]) -> dict[str, Any]:
    """What Pulumi.yaml sets for every stack: a plain value, or one under `value` or `default`."""
    config = project.get("config")
    return {
        key: entry.get("value", entry.get("default")) if isinstance(entry, dict) else entry
        for key, entry in (config.items() if isinstance(config, dict) else ())
    }


def _decoded(key: str, text: Any, problems: list[Problem]) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(entries := dict(pairs)) < len(pairs):
            name = Counter(name for name, _ in pairs).most_common(1)[0][0]
            problems.append(Problem(key, f"its JSON sets `{name[:80]}` twice. Keep one."))
        return entries

    if not (isinstance(text, str) and text.lstrip()[:1] in ("[", "{")):
        return text
    try:
        return json.loads(text, object_pairs_hook=without_repeats)
    except (ValueError, RecursionError):
        return text


def as_pulumi_sends(value: Any) -> Any:
    """Pulumi sorts nested keys and writes 1.0 as 1, and `render` must give the same flags."""
    if isinstance(value, dict):
        return {key: as_pulumi_sends(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return [as_pulumi_sends(item) for item in value]
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return value
