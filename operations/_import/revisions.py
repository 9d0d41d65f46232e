"""Moves a pinned commit from the engine's flags to the download, since workers are offline."""

import re
from dataclasses import dataclass, field

from ...components._base.pod_parts import value_text
from ...inputs._problems import Refused
from ...recipes._engines.description import EngineDescription
from .pods import Pod

_IN_SCRIPT = re.compile(r"snapshot_download\([^)]*\brevision\s*=\s*\\?[\"']([^\"'\\]+)")
_REVISION = re.compile(r"[A-Za-z0-9][-\w./]*")


@dataclass
class Pins:
    model: str | None = None
    draft: str | None = None
    left: list[str] = field(default_factory=list, compare=False)


def take_pins(pod: Pod, engine: EngineDescription) -> Pins:
    """Raises `Refused` where one commit of each repository will not do."""
    given = {
        f"--{name}": pod.flags.pop(name) for name in engine.revision_flags if name in pod.flags
    }
    if "$(" in pod.model and (found := _IN_SCRIPT.search(pod.script.text)):
        given["--revision"] = found[1]
    pins = Pins(_one_revision(given, "--revision"))
    pins.left += [f"{name}: the download pins it, from `weights.revision`." for name in given]
    draft, settings, others = engine.split_draft(pod.flags)
    if of_draft := {
        key: settings.pop(key) for key in engine.draft_revision_keys if key in settings
    }:
        pod.flags = others | engine.draft_flags(draft, settings)
        pins.draft = _one_revision(of_draft, engine.draft_revision_keys[0])
        pins.left.append(
            "the draft's revision: the download pins it, from `weights.draftRevision`."
        )
    return pins


def _one_revision(given: dict[str, object], of_weights: str) -> str | None:
    texts = {name: value_text(value) for name, value in given.items() if value is not None}
    revision = texts.get(of_weights)
    for name, text in texts.items():
        if not _REVISION.fullmatch(text) or given[name] is True:
            raise Refused.because(name, "has no value that the manifest shows. Write it out.")
        if text != (revision or "main"):
            advice = "A stack's weights, code and tokenizer are of one commit. Make them the same."
            raise Refused.because(name, f"is not the same as {of_weights}. {advice}")
    return revision
