"""Lets the upgrade tests run an earlier release's scripts and proxy config on this cluster."""

from collections.abc import Iterable

from ....components._base.names import digest
from ..._folder import ClusterFolder

_RECORD = "trusted-files"


def trust(folder: ClusterFolder, texts: Iterable[str]) -> None:
    folder.write(_RECORD, [digest(text, 64) for text in texts])


def is_trusted(folder: ClusterFolder, text: str) -> bool:
    return digest(text, 64) in (folder.read(_RECORD) or [])
