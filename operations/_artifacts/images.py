"""Finds the images of a stack's own pods, in the objects that it renders."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...components._base.images import Images
from ...inputs._problems import Problem, warning
from ...kube import _labels as labels
from ...kube._objects import KubeObject, dig, values_under
from ...stacks._plan.kubernetes.plan import KubernetesPlan
from .._bench.job import IMAGES as BENCH_IMAGES
from .._bench.workloads import workloads
from .report import ImageArtifact

_DOCKER_HUB = Images(default_registry="docker.io")


class Pull(NamedTuple):
    source: str
    pulled: str
    """The name that the node is asked for."""
    user: str


def pod_pulls(plan: KubernetesPlan, unmirrored: KubernetesPlan) -> Iterator[Pull]:
    """`unmirrored` is the same stack without `images`, and tells where each image came from."""
    settings = plan.stack.settings
    sources = [image for image, _ in _rendered(unmirrored)]
    for pulled, user in _rendered(plan):
        for source in [s for s in sources if settings.images.locate(s) == pulled] or [pulled]:
            yield Pull(source, pulled, user)
    # The Jobs of `smoke` and `cache verify` run the images of the update's own.
    yield Pull(settings.jobs.image, settings.images.locate(settings.jobs.image), "cache")
    for name, workload in workloads().items():
        image = BENCH_IMAGES[workload.release]
        yield Pull(image, settings.images.locate(image), f"bench {name}")


def _rendered(plan: KubernetesPlan) -> Iterator[tuple[str, str]]:
    engines = [track.workload.engine for track in plan.tracks]
    for track in plan.tracks:
        for group in track.workload.groups:
            user = group.role if track is plan else f"canary {group.role}"
            yield from ((image, user) for image in _images_in(group.spec))
    for item in plan.documents():
        if item not in engines:
            user = str(next(values_under(item, labels.ROLE), item["kind"]))
            yield from ((image, user) for image in _images_in(item))


def _images_in(item: KubeObject) -> Iterator[str]:
    for key, path in (
        ("initContainers", ["image"]),
        ("containers", ["image"]),
        ("volumes", ["image", "reference"]),
    ):
        for entries in values_under(item, key):
            for entry in entries if isinstance(entries, list) else []:
                if isinstance(image := dig(entry, *path), str):
                    yield image


def distinct_images(pulls: Iterable[Pull]) -> list[ImageArtifact]:
    """Each once, under a name with its registry, which is what a copying tool needs."""
    users: dict[tuple[str, str], dict[str, None]] = {}
    for pull in pulls:
        names = _DOCKER_HUB.locate(pull.source), _DOCKER_HUB.locate(pull.pulled)
        users.setdefault(names, {})[pull.user] = None
    return [
        ImageArtifact(source, None if pulled == source else pulled, list(used_by))
        for (source, pulled), used_by in users.items()
    ]


def shared_names(images: list[ImageArtifact]) -> Iterator[Problem]:
    """A mirrored name drops the registry, so two images can end up with one."""
    first: dict[str, str] = {}
    for image in images:
        name = image.mirror or image.source
        other = first.setdefault(name, image.source)
        if other != image.source and name not in (other, image.source):
            advice = "Unless they are the same image, copy one to another name and set that."
            yield warning(
                "images.registry", f"{other} and {image.source} are both {name}. {advice}"
            )
