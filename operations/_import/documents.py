"""Reads Kubernetes objects from files, as a repository or `kubectl get -o yaml` has them."""

import codecs
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ...inputs._problems import Refused
from ...inputs._yaml import parse_yaml
from ...kube._objects import KubeObject, dig

_MOST_BYTES = 20_000_000
_SEPARATOR = re.compile(r"^(?=---(?:\s|$))", re.MULTILINE)


def read_objects(paths: Iterable[Path]) -> list[KubeObject]:
    """A folder gives its own YAML files, and `-` is standard input. A repeat counts once."""
    objects: list[KubeObject] = []
    for file in (file for path in paths for file in _files(path)):
        for item in _objects(_text(file), str(file)):
            if item not in objects:
                objects.append(item)
    return objects


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return sorted(file for file in path.iterdir() if file.suffix in (".yaml", ".yml", ".json"))


def _text(file: Path) -> str:
    try:
        with sys.stdin.buffer if str(file) == "-" else file.open("rb") as stream:
            content = stream.read(_MOST_BYTES + 1)
        if len(content) > _MOST_BYTES:
            raise Refused.because(str(file), "is larger than 20 MB. Save only the deployment.")
        # PowerShell's `>` writes UTF-16.
        is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return content.decode("utf-16" if is_wide else "utf-8-sig")
    except OSError as error:
        raise Refused.because(str(file), f"{error.strerror}. Check the path.") from None
    except UnicodeError:
        raise Refused.because(str(file), "is not UTF-8 text. Save it as UTF-8.") from None


def _objects(text: str, file: str) -> Iterator[KubeObject]:
    if re.search(r"^\s*\{\{-? *(if|range|include|with) |^[-\w ]+: \{\{", text, re.MULTILINE):
        raise Refused.because(
            file, "is a template. Fill in each {{...}}, or import what `helm template` prints."
        )
    lines_before = 0
    for part in _SEPARATOR.split(text):
        # The blank lines keep the line numbers of its problems true.
        yield from _flattened(parse_yaml(("\n" * lines_before + part).encode(), file), file)
        lines_before += part.count("\n")


def _flattened(document: Any, file: str) -> Iterator[KubeObject]:
    if document is None:
        return
    kind = dig(document, "kind")
    if isinstance(kind, str) and kind.endswith("List"):
        for item in document["items"] if isinstance(document.get("items"), list) else []:
            yield from _flattened(item, file)
    elif isinstance(kind, str):
        metadata = document.get("metadata")
        metadata = metadata if isinstance(metadata, dict) else {}
        yield {**document, "metadata": {**metadata, "name": str(metadata.get("name", "unnamed"))}}
    else:
        advice = "holds a document that is not a Kubernetes object, since it has no `kind`."
        raise Refused.because(file, f"{advice} Leave it out.")
