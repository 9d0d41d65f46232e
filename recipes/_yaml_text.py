"""YAML read as the Pulumi CLI reads it, and written so that every reader agrees on it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import yaml

from ._problems import Problem, Refused, refuse_any
from ._spelling import below
from ._values import scalar_text
from ._yaml_scalars import date_in, plain_scalar

MAX_FILE_BYTES = 1_000_000
MAX_DEPTH = 64
MAX_VALUES = 50_000

_Parser: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_BaseDumper: Any = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
_TOO_DEEP = f"is nested more than {MAX_DEPTH} deep. Flatten it."
_TAG = "tag:yaml.org,2002:"
_TAG_NAMES = ("str", "int", "float", "bool", "null", "map", "seq", "merge")
_TAGS = (None, "!", *(_TAG + name for name in _TAG_NAMES))


def read_yaml(path: Path, go_dates: bool = False) -> Any:
    """Keys are always text. With `go_dates` an unquoted date is in Go's form, as in Pulumi."""
    return parse_yaml(_content(path), str(path), go_dates)


def respelt_numbers(path: Path) -> dict[str, tuple[str, str]]:
    """Dotted key to what was typed and what it became, for numbers such as 1.10 and 010."""
    return _built(_content(path), str(path), False).respelt


def parse_yaml(content: bytes, source: str, go_dates: bool = False) -> Any:
    """`source` is the key of any problem."""
    return _built(content, source, go_dates).document


def _content(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise Refused.because(str(path), f"{error.strerror}. Check the path.") from None
    if len(content) > MAX_FILE_BYTES:
        raise Refused.because(str(path), "is larger than 1 MB. Check that it is the right file.")
    return content


def _built(content: bytes, source: str, go_dates: bool) -> "_Builder":
    try:
        return _Builder(yaml.parse(content, _Parser), source, go_dates)
    except yaml.MarkedYAMLError as error:
        # The error's own text quotes the line, which may hold a token.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        advice = _syntax_advice(content.splitlines()[max(0, line - 2) : line])
        said = _TOO_DEEP if "nesting" in str(error.problem) else f"{error.problem}. {advice}"
        raise Refused.because(source, f"line {line}: {said}") from None
    except (yaml.YAMLError, UnicodeError):
        advice = "is not UTF-8 text, or holds a control character. Save it as UTF-8."
        raise Refused.because(source, advice) from None


def _syntax_advice(lines: list[bytes]) -> str:
    """The usual causes come from pasting, and cannot be seen in an editor."""
    for line in lines:
        if re.match(rb" *\t", line):
            return "It is indented with a tab. Use spaces."
        if "\N{NO-BREAK SPACE}".encode() in line:
            return "There is a no-break space here or on the line above. Type a plain one."
        if line.startswith(b"```"):
            return "Remove the Markdown fence."
    return "Check the indentation, and quote a value that holds ': ' or starts with a symbol."


@dataclass
class _Built:
    """A value, and its size with every alias in it written out."""

    value: Any
    values: int = 1
    characters: int = 0
    depth: int = 0
    is_merge_key: bool = False


class _Builder:
    """Builds from the parser's events, so that a limit stops the reading where it is passed.

    PyYAML's own composer overflows the C stack on deep nesting, and lets a key be repeated.
    """

    def __init__(self, events: Iterator[Any], source: str, go_dates: bool) -> None:
        self._events = events
        self._source = source
        self._go_dates = go_dates
        self._anchors: dict[str, _Built | None] = {}
        self._repeats: list[Problem] = []
        self.respelt: dict[str, tuple[str, str]] = {}
        self.document = self._document()

    def _document(self) -> Any:
        found = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                value = self._node(event, "", 0).value
                if found is not None and value is not None:
                    self._refuse(event, "a second document starts. Remove the `---` above it.")
                found = found if value is None else value
        refuse_any(self._repeats)
        return found

    def _problem(self, event: Any, message: str) -> Problem:
        return Problem(self._source, f"line {event.start_mark.line + 1}: {message}")

    def _refuse(self, event: Any, message: str) -> NoReturn:
        raise Refused([self._problem(event, message)])

    def _node(self, event: Any, path: str, level: int) -> _Built:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        if event.tag not in _TAGS:
            self._refuse(event, "YAML tags are not read. Quote a value that starts with '!'.")
        if event.anchor:
            self._anchors[event.anchor] = None
        if isinstance(event, yaml.ScalarEvent):
            built = self._scalar(event, path)
        else:
            built = self._collection(event, path, level)
        if event.anchor:
            self._anchors[event.anchor] = built
        return built

    def _alias(self, event: Any) -> _Built:
        if event.anchor not in self._anchors:
            self._refuse(event, "this alias has no anchor above it. Add one, or quote the value.")
        cycle = f"*{event.anchor} is inside its own anchor, which makes a cycle. Remove it."
        return self._anchors[event.anchor] or self._refuse(event, cycle)

    def _scalar(self, event: Any, path: str) -> _Built:
        value = text = event.value
        typed = not event.style if event.tag is None else event.tag not in ("!", f"{_TAG}str")
        if typed:
            day = self._go_dates and date_in(text)
            value = f"{day} 00:00:00 +0000 UTC" if day else plain_scalar(text)
        if type(value) in (int, float) and scalar_text(value) != text:
            self.respelt[path] = (text, scalar_text(value))
        return _Built(value, characters=len(text), is_merge_key=typed and text == "<<")

    def _collection(self, start: Any, path: str, level: int) -> _Built:
        if level >= MAX_DEPTH:
            self._refuse(start, _TOO_DEEP)
        is_map = isinstance(start, yaml.MappingStartEvent)
        whole, members = _Built(None), []
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            step = len(members)
            if is_map:
                step = _key(members[-1][1].value) if step % 2 else "(a key)"
            member = self._node(event, below(path, step)[:200], level + 1)
            members.append((event, member))
            whole.values += member.values
            whole.characters += member.characters
            whole.depth = max(whole.depth, member.depth + 1)
            if level + whole.depth > MAX_DEPTH:
                self._refuse(event, _TOO_DEEP)
            if whole.values > MAX_VALUES or whole.characters > 2 * MAX_FILE_BYTES:
                limit = f"{MAX_VALUES:,} values or 2 MB"
                self._refuse(event, f"passes {limit} with its aliases written out. Shorten it.")
        whole.value = self._map(members, path) if is_map else [item.value for _, item in members]
        return whole

    def _map(self, members: list[tuple[Any, _Built]], path: str) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for (event, key), (_, item) in zip(members[::2], members[1::2], strict=True):
            if key.is_merge_key:
                for source in item.value if isinstance(item.value, list) else [item.value]:
                    if not isinstance(source, dict):
                        self._refuse(event, "`<<` merges maps only. Give it the alias of one.")
                    merged |= {k: value for k, value in source.items() if k not in merged}
            elif not (name := _key(key.value)):
                self._refuse(event, "a key is empty, or is a map or list. Quote it.")
            elif name in own:
                repeat = f"{below(path, name)[:200]} is set twice. Keep one."
                self._repeats.append(self._problem(event, repeat))
            else:
                own[name] = item.value
        return merged | own


def _key(value: Any) -> str:
    return "" if isinstance(value, dict | list | None) else scalar_text(value)


class _Dumper(_BaseDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text(dumper: Any, text: str) -> yaml.ScalarNode:
    # kubectl reads a bare y or n as a boolean, and Go reads 1e3 as a number.
    ambiguous = text in ("y", "Y", "n", "N") or plain_scalar(text) != text or date_in(text)
    style = "|" if "\n" in text else "'" if ambiguous else None
    return dumper.represent_scalar(f"{_TAG}str", str(text), style=style)


_Dumper.add_representer(str, _text)
_Dumper.add_representer(tuple, _Dumper.represent_list)


def to_yaml(*documents: Any) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, width=4096, allow_unicode=True)
