"""Tells the engines of one stack apart by their pods and by the Services that select them."""

from . import _labels as labels
from ._objects import KubeObject, dig, labels_of


def engine_of(pod: KubeObject) -> str:
    return labels_of(pod).get(labels.ENGINE, "")


def selected_by(service: KubeObject | None) -> str | None:
    return dig(service, "spec", "selector", labels.ENGINE)
