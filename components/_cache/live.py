"""A cache against the claim that the cluster has already. The resource and the checks both ask
here, so that `check` and a preview refuse the same things."""

import importlib.util
from collections.abc import Iterator

from ...inputs._problems import Problem
from ...inputs._quantities import quantity
from ...kube._objects import KubeObject, dig
from .args import ModelCacheArgs
from .aws.args import CAPACITY, SUBNET, AwsCacheArgs, FsxCacheArgs
from .existing import ExistingCacheArgs

_MANAGER = "kimi-serving"


def sdk_problems(args: ModelCacheArgs) -> Iterator[Problem]:
    if isinstance(args, AwsCacheArgs) and importlib.util.find_spec("pulumi_aws") is None:
        advice = "Run `pip install 'pulumi-aws>=7,<8'` in the project's .venv."
        yield Problem("cache.type", f"{args.service} needs pulumi-aws. {advice}")


def claim_problems(args: ModelCacheArgs, live: KubeObject | None) -> Iterator[Problem]:
    if live is None or isinstance(args, ExistingCacheArgs):
        return
    if not isinstance(args, AwsCacheArgs):
        if dig(live, "spec", "storageClassName") == "":
            yield Problem(
                "cache",
                f"the claim {args.name} is bound to a volume of its own, which this would replace. "
                "Use it with `type: existing`, or set a new `cache.name`.",
            )
    elif dig(live, "spec", "volumeName") != args.volume_name:
        yield Problem(
            "cache",
            f"the claim {args.name} is bound to other storage, which this would replace. Undo "
            "the change to `type`, `eksCluster` or `fileSystemId`, or set a new `cache.name`.",
        )
    elif isinstance(args, FsxCacheArgs) and args.is_created:
        notes = dig(live, "metadata", "annotations", default={})
        if SUBNET in notes and notes.get(CAPACITY, "").isdigit():
            yield from args.replacement_problems(notes[SUBNET], int(notes[CAPACITY]))


def claim_to_apply(args: ModelCacheArgs, live: KubeObject | None) -> KubeObject:
    """A claim that exists is taken as it is, but for a larger size or a class that was named."""
    sizes = [args.size, dig(live, "spec", "resources", "requests", "storage")]
    kept = {"accessModes": dig(live, "spec", "accessModes")} if live else {}
    if live and not args.storage_class and _has_applied_class(live):
        kept["storageClassName"] = live["spec"]["storageClassName"]
    return args.claim_object(max(filter(None, sizes), key=quantity), **kept)


def _has_applied_class(live: KubeObject) -> bool:
    """Stacks share one field manager, so to leave out what another applied is to remove it.

    A class that the cluster filled in is nobody's, and to name it would show as a change.
    """
    return any(
        entry.get("manager") == _MANAGER
        and "f:storageClassName" in dig(entry, "fieldsV1", "f:spec", default={})
        for entry in dig(live, "metadata", "managedFields", default=[])
    )
