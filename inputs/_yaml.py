"""Reads YAML as the Pulumi CLI does, and writes YAML that every reader understands alike."""

import re
from pathlib import Path
from typing import Any, NoReturn

import yaml
from yaml.composer import Composer

from ._problems import Problem, Refused, refuse_any
from ._spelling import below
from ._values import scalar_text
from ._yaml_scalars import date_in, plain_scalar

MAX_FILE_BYTES = 1_000_000
MAX_DEPTH = 64
MAX_VALUES = 50_000

_TOO_DEEP = f"is nested more than {MAX_DEPTH} deep. Flatten it."
_TOO_LARGE = f"passes {MAX_VALUES:,} values or 2 MB with its aliases written out. Shorten it."
_TAG = "tag:yaml.org,2002:"
_TAG_NAMES = ("str", "int", "float", "bool", "null", "map", "seq", "merge")
_TAGS = (None, "!", *(_TAG + name for name in _TAG_NAMES))


def read_yaml(path: Path, go_dates: bool = False) -> Any:
    """Keys are always text. With `go_dates` an unquoted date is in Go's form, as in Pulumi."""
    return parse_yaml(_content(path), str(path), go_dates)


def changed_numbers(path: Path) -> dict[str, tuple[str, str]]:
    """Dotted key to what was typed and what it became, for numbers such as 1.10 and 010."""
    return _read(_content(path), str(path), False).changed_numbers


def parse_yaml(content: bytes, source: str, go_dates: bool = False) -> Any:
    """`source` is the key of any problem."""
    return _read(content, source, go_dates).document


def _content(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise Refused.because(str(path), f"{error.strerror}. Check the path.") from None
    if len(content) > MAX_FILE_BYTES:
        raise Refused.because(str(path), "is larger than 1 MB. Check that it is the right file.")
    return content


def _read(content: bytes, source: str, go_dates: bool) -> "_Reader":
    try:
        return _Reader(content, source, go_dates)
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


class _Reader(Composer, yaml.CBaseLoader):
    """PyYAML's composer, with our limits and Pulumi's typing. The one in C has no depth limit."""

    def __init__(self, content: bytes, source: str, go_dates: bool) -> None:
        yaml.CBaseLoader.__init__(self, content)
        Composer.__init__(self)
        self._source, self._go_dates = source, go_dates
        self._depth = self._nodes = self._values = self._characters = 0
        self._repeats: list[Problem] = []
        self.changed_numbers: dict[str, tuple[str, str]] = {}
        self.document: Any = None
        while self.check_node():
            node: Any = self.get_node()
            if (value := self._value(node, "", ())) is not None:
                if self.document is not None:
                    self._refuse(node, "a second document starts. Remove the `---` above it.")
                self.document = value
        refuse_any(self._repeats)

    def _problem(self, at: Any, message: str) -> Problem:
        return Problem(self._source, f"line {at.start_mark.line + 1}: {message}")

    def _refuse(self, at: Any, message: str) -> NoReturn:
        raise Refused([self._problem(at, message)])

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        """No tag: a plain scalar is typed as Go types it, and not as YAML 1.1 does."""
        return None if kind is yaml.ScalarNode and implicit[0] else f"{_TAG}str"

    def compose_node(self, parent: Any, index: Any) -> Any:
        event: Any = self.peek_event()
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                self._refuse(
                    event, "this alias has no anchor above it. Add one, or quote the value."
                )
        elif event.tag not in _TAGS:
            self._refuse(event, "YAML tags are not read. Quote a value that starts with '!'.")
        else:
            self.anchors.pop(event.anchor, None)  # Go lets an anchor be set again.
            event.tag = f"{_TAG}str" if event.tag == "!" else event.tag
        self._depth, self._nodes = self._depth + 1, self._nodes + 1
        if self._depth > MAX_DEPTH + 1 or self._nodes > MAX_VALUES:
            self._refuse(event, _TOO_LARGE if self._nodes > MAX_VALUES else _TOO_DEEP)
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node

    def _value(self, node: Any, path: str, above: tuple[Any, ...]) -> Any:
        """Each alias is written out, so the limits are held again here."""
        self._values += 1
        self._characters += len(node.value) if isinstance(node, yaml.ScalarNode) else 0
        if self._values > MAX_VALUES or self._characters > 2 * MAX_FILE_BYTES:
            self._refuse(node, _TOO_LARGE)
        if isinstance(node, yaml.ScalarNode):
            return self._scalar(node, path)
        if node in above:
            self._refuse(node, "an alias is inside its own anchor, which makes a cycle. Remove it.")
        if len(above) >= MAX_DEPTH:
            self._refuse(node, _TOO_DEEP)
        above = (*above, node)
        if isinstance(node, yaml.MappingNode):
            return self._map(node, path, above)
        return [self._value(item, below(path, i)[:200], above) for i, item in enumerate(node.value)]

    def _scalar(self, node: Any, path: str) -> Any:
        if node.tag == f"{_TAG}str":
            return node.value
        day = self._go_dates and date_in(node.value)
        value = f"{day} 00:00:00 +0000 UTC" if day else plain_scalar(node.value)
        if type(value) in (int, float) and scalar_text(value) != node.value:
            self.changed_numbers[path] = (node.value, scalar_text(value))
        return value

    def _map(self, node: Any, path: str, above: tuple[Any, ...]) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, item in node.value:
            name = _key(self._value(key, below(path, "(a key)")[:200], above))
            value = self._value(item, below(path, name)[:200], above)
            if name == "<<" and key.tag != f"{_TAG}str":
                for source in value if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        self._refuse(key, "`<<` merges maps only. Give it the alias of one.")
                    merged |= {k: v for k, v in source.items() if k not in merged}
            elif not name:
                self._refuse(key, "a key is empty, or is a map or list. Quote it.")
            elif name in own:
                repeat = f"{below(path, name)[:200]} is set twice. Keep one."
                self._repeats.append(self._problem(key, repeat))
            else:
                own[name] = value
        return merged | own


def _key(value: Any) -> str:
    return "" if isinstance(value, dict | list | None) else scalar_text(value)


class _Dumper(yaml.CSafeDumper):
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
