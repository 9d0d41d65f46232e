"""YAML read as the Pulumi CLI reads it, and written so that every reader agrees on it."""

import re
from pathlib import Path
from typing import Any

import yaml

from .problems import Refused

MAX_FILE_BYTES = 1_000_000

_BaseLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_BaseDumper: Any = getattr(yaml, "CSafeDumper", yaml.SafeDumper)

_INTEGER = re.compile(r"^[-+]?(0[xX][0-9a-fA-F_]+|0[oO][0-7_]+|0[bB][01_]+|[0-9][0-9_]*)$")
_FLOAT = re.compile(r"^[-+]?(\.[0-9]+|[0-9][0-9_]*(\.[0-9_]*)?)([eE][-+]?[0-9]+)?$")
_SCALARS = {
    "null": re.compile(r"^(~|null|Null|NULL|)$"),
    "bool": re.compile(r"^(true|True|TRUE|false|False|FALSE)$"),
    "int": _INTEGER,
    "float": _FLOAT,
    "merge": re.compile(r"^<<$"),
}


class _Loader(_BaseLoader):
    """Go's scalar rules: `no` is text, `1e3` a number and `010` octal."""


def _integer(loader: Any, node: yaml.ScalarNode) -> int:
    text = loader.construct_scalar(node).replace("_", "")
    if re.fullmatch(r"[-+]?0[0-7]+", text):
        return int(text, 8)
    return int(text, 10 if text.lstrip("+-").isdigit() else 0)


_Loader.yaml_implicit_resolvers = {}
for _tag, _pattern in _SCALARS.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", _pattern, None)
_Loader.add_constructor("tag:yaml.org,2002:int", _integer)


class _Dumper(_BaseDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text(dumper: Any, text: str) -> yaml.ScalarNode:
    # kubectl reads a bare y or n as a boolean, and Go reads 1e3 as a number.
    ambiguous = text in ("y", "Y", "n", "N") or _INTEGER.match(text) or _FLOAT.match(text)
    style = "|" if "\n" in text else "'" if ambiguous else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", str(text), style=style)


_Dumper.add_representer(str, _text)
_Dumper.add_representer(tuple, _Dumper.represent_list)


def read_yaml(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise Refused.because(str(path), f"{error.strerror}. Check the path.") from None
    if len(content) > MAX_FILE_BYTES:
        raise Refused.because(str(path), "is larger than 1 MB. Check that it is the right file.")
    try:
        return yaml.load(content, _Loader)
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"line {mark.line + 1}: " if mark else ""
        reason = getattr(error, "problem", None) or "it is not text"
        raise Refused.because(str(path), f"{where}{reason}. Correct the YAML.") from None


def to_yaml(*documents: Any) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, width=4096, allow_unicode=True)
