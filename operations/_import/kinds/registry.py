"""Finds the one object among the files that serves a model, and reads it."""

import re

from ....inputs._plain_data import leaves
from ....inputs._problems import Problem, Refused, listed, suggest
from ....kube._objects import KubeObject, dig, name_of, values_under
from ..manifest import Manifest
from . import dynamo, infera, plain

_KINDS = ("DynamoGraphDeployment", "InferaDeployment", "LeaderWorkerSet", "Deployment")


def serving_object(objects: list[KubeObject], only: str | None) -> KubeObject:
    found = [item for item in objects if _serves(item)]
    names = list(map(name_of, found))
    if not found:
        kinds = listed(dict.fromkeys(item["kind"] for item in objects))
        raise Refused.because(
            "MANIFEST",
            f"has no {', '.join(_KINDS[:-1])} or Deployment that asks for a GPU. Its kinds: "
            f"{kinds}. Name the file that holds the engine too.",
        )
    if only and only not in names:
        raise Refused.because("--only", f"there is no {only[:80]}. {suggest(only, names)}")
    found = [item for item in found if only in (None, name_of(item))]
    if len(found) > 1:
        advice = "Name one with --only." if len(set(names)) > 1 and not only else "Keep one file."
        raise Refused.because("MANIFEST", f"has several deployments: {listed(names)}. {advice}")
    return found[0]


def _serves(item: KubeObject) -> bool:
    """What an operator made is left to the object that it made it from."""
    if item["kind"] not in _KINDS or dig(item, "metadata", "ownerReferences"):
        return False
    resources = leaves(list(values_under(item.get("spec"), "resources")))
    return item["kind"] in _KINDS[:2] or any(re.search("/gpu$", key) for key, _ in resources)


def read_manifest(item: KubeObject, objects: list[KubeObject]) -> Manifest:
    try:
        match item["kind"]:
            case "DynamoGraphDeployment":
                manifest = dynamo.read_graph(item)
            case "InferaDeployment":
                manifest = infera.read_graph(item, objects)
            case "LeaderWorkerSet":
                manifest = plain.read_leader_worker_set(item)
            case _:
                manifest = plain.read_deployment(item)
        if set(manifest.parts) - {"frontend"} not in ({"worker"}, {"prefill", "decode"}):
            advice = "A stack has one kind of worker, or else prefill and decode. Correct it."
            raise Refused.because("spec", f"has the roles {listed(manifest.parts)}. {advice}")
    except Refused as refusal:
        where = f"{item['kind']} {name_of(item)}"
        raise Refused(Problem(f"{where}: {p.key}", p.message) for p in refusal.problems) from None
    return manifest
