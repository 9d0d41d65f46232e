"""The operators' images in `operators.yaml`, against the vendors' own chart values."""

import pytest
import yaml

from kimi_serving.components._operator.images import image_in, value_at
from kimi_serving.recipes import Catalogue
from tests.support import vendor_folder

OPERATORS = Catalogue.load().operators
VALUES_FILES = {
    "infera": "infera-operator",
    "dynamo": "dynamo-platform",
    "dra": "nvidia-dra-driver-gpu",
}
# Dynamo's file is older than these hooks, and has no defaults of these subcharts.
NOT_IN_THE_FILE = {"upgrade-preflight", "kai-queue-wait", "grove", "kai-scheduler"}
# Off by default. `artifacts` warns of a stack that turns one on.
OFF = {
    "etcd.image": "global.etcd.install",
    "nats.natsBox.container.image": "nats.natsBox.enabled",
    "dynamo-operator.checkpoint.cleanupImage": "dynamo-operator.checkpoint.enabled",
}


def _defaults(operator):
    file = vendor_folder() / "charts" / f"{VALUES_FILES[operator]}.values.yaml"
    return yaml.safe_load(file.read_text())


def _image_paths(values, above=""):
    for key, value in values.items():
        if key.lower().endswith("image") and value:
            yield above + key
        elif isinstance(value, dict):
            yield from _image_paths(value, f"{above}{key}.")


@pytest.mark.parametrize("operator", VALUES_FILES)
def test_our_images_are_the_charts_defaults(operator):
    defaults = _defaults(operator)
    for name, part in OPERATORS[operator].parts.items():
        assert part.when is None or value_at(defaults, part.when) is False
        if name in NOT_IN_THE_FILE:
            continue
        assert part.pull_secrets_at is None or value_at(defaults, part.pull_secrets_at) == []
        for known in part.images:
            assert value_at(defaults, known.repository_at)
            assert value_at(defaults, known.tag_at) is not None
            assert image_in(defaults, known) == known.image


@pytest.mark.parametrize("operator", VALUES_FILES)
def test_every_image_in_the_charts_values_is_known_or_off(operator):
    defaults, parts = _defaults(operator), OPERATORS[operator].parts.values()
    known = {image.repository_at for part in parts for image in part.images}
    paths = list(_image_paths(defaults))
    assert paths
    for path in paths:
        assert f"{path}.repository" in known or value_at(defaults, OFF[path]) is False


@pytest.mark.parametrize("operator", OPERATORS)
def test_the_main_image_has_the_charts_version(operator):
    """So that a new `version` is not shipped with the old one's images."""
    chart = OPERATORS[operator]
    [main] = chart.parts["operator"].images
    assert main.image.endswith(chart.version)
    assert chart.images == {main.repository_at: main.image.rpartition(":")[0]}
