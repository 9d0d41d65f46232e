"""Reads a chart's images from its Helm values, and writes the values that move them."""

from collections.abc import Iterator, Mapping
from typing import Any

from ...kube._objects import dig
from ...recipes._layers import merge_values
from ...recipes._schema import ChartImage, ChartPart, OperatorChart
from .._base.images import Images


def parts_in_use(chart: OperatorChart, values: Mapping[str, Any]) -> dict[str, ChartPart]:
    return {
        name: part
        for name, part in chart.parts.items()
        if part.when is None or value_at(values, part.when)
    }


def image_in(values: Mapping[str, Any], known: ChartImage) -> str:
    """The image that the chart makes of `values`, which may leave it at its default."""
    if known.at:
        return str(value_at(values, known.at) or known.image)
    repository, _, tag = known.image.rpartition(":")
    if known.registry_at and (registry := value_at(values, known.registry_at)):
        repository = f"{registry}/{repository.rpartition('/')[2]}"
    elif known.repository_at:
        given = value_at(values, known.repository_at)
        if known.variable:
            given = _variable(given, known.variable)
        repository = given or repository
    own_tag = str(value_at(values, known.tag_at) or tag)
    if not own_tag.startswith("sha256:"):
        return f"{repository}:{own_tag}"
    # Grove takes a digest for a tag. The image in its variable goes by the operator's version.
    return f"{repository}:{tag}" if known.variable else f"{repository}@{own_tag}"


def mirror_values(
    chart: OperatorChart, values: Mapping[str, Any], images: Images
) -> dict[str, Any]:
    """What `images` adds to a release that has `values`."""
    main = [nested(path, images.locate(image)) for path, image in chart.images.items()]
    layers = main if images.registry else []
    if images.operators == "all":
        for part in parts_in_use(chart, values).values():
            layers += _moved(part, images)
    return merge_values(*layers)


def _moved(part: ChartPart, images: Images) -> Iterator[dict[str, Any]]:
    if part.pull_secrets_at and images.pull_secrets:
        yield nested(part.pull_secrets_at, [{"name": name} for name in images.pull_secrets])
    for known in part.images:
        image = images.locate(known.image)
        repository = image.rpartition(":")[0]
        if image == known.image:
            continue
        if known.at:
            yield nested(known.at, image)
        elif known.registry_at:
            yield nested(known.registry_at, repository.rpartition("/")[0])
        elif known.repository_at and known.variable:
            yield nested(known.repository_at, [{"name": known.variable, "value": repository}])
        elif known.repository_at:
            yield nested(known.repository_at, repository)


def _variable(env: Any, name: str) -> Any:
    items = env if isinstance(env, list) else []
    return next((dig(item, "value") for item in items if dig(item, "name") == name), None)


def value_at(values: Mapping[str, Any], path: str | None) -> Any:
    return dig(values, *path.split(".")) if path else None


def nested(path: str, value: Any) -> dict[str, Any]:
    first, _, rest = path.partition(".")
    return {first: nested(rest, value) if rest else value}
