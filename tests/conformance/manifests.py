"""Which vendor file each target answers to, and how ours differs from it."""

from fnmatch import fnmatchcase
from pathlib import Path

import yaml

from tests.conformance.facts import facts_of
from tests.support import KUBERNETES_TARGETS, config_for, plan_of, vendor_folder

WITH_MANIFEST = [t for t in KUBERNETES_TARGETS if t.platform in ("infera", "dynamo")]
ABSENT = "(absent)"
DEPARTURES = yaml.safe_load((Path(__file__).parent / "departures.yaml").read_text())


def manifest_names(target):
    variant = f"-{target.variant}" if target.variant else ""
    if target.platform == "infera":
        engine = "-sglang" if target.engine == "sglang" else ""
        return [f"infera/kimi-k3/{target.topology}{engine}{variant}"]
    if target.model == "kimi-k2.6":
        return [f"dynamo/kimi-k2.6/vllm-{target.gpu}{variant}"]
    topology = "agg" if target.topology == "aggregated" else "disagg"
    name = f"dynamo/kimi-k3.1-pro/{target.engine}-{target.gpu}-{topology}{variant}"
    return [name, f"{name}-config"] if name.endswith("sglang-gb300-disagg") else [name]


def vendor_documents(names):
    texts = [(vendor_folder() / f"{name}.yaml").read_text() for name in names]
    return [document for text in texts for document in yaml.safe_load_all(text) if document]


def differences(plan, names):
    """Each fact that differs, with the vendor's value and ours."""
    theirs, ours = facts_of(vendor_documents(names)), facts_of(plan.documents())
    pairs = {key: (theirs.get(key, ABSENT), ours.get(key, ABSENT)) for key in theirs | ours}
    return {key: pair for key, pair in sorted(pairs.items()) if pair[0] != pair[1]}


def target_differences(target):
    return differences(plan_of(config_for(target)), manifest_names(target))


def explaining(manifest, fact, ours):
    """The (entry, pattern) pairs that allow this difference."""
    return {
        (index, pattern)
        for index, entry in enumerate(DEPARTURES)
        for pattern, value in entry["facts"].items()
        if fnmatchcase(manifest, entry["manifests"])
        and fnmatchcase(fact, pattern)
        and value in ("...", None if ours == ABSENT else ours)
    }


def unlisted(manifest, found):
    return {fact: pair for fact, pair in found.items() if not explaining(manifest, fact, pair[1])}
