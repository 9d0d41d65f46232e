"""The flags of one release of an engine, and which flag a spelling means.

The lists beside this file are written by tests/recipes/engine_parser.py, from the real parsers.
"""

import functools
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal


@dataclass(frozen=True)
class Flag:
    name: str
    takes: Literal["switch", "whole", "number", "size", "json", "text", "any"] = "any"
    aliases: Sequence[str] = ()
    short: Sequence[str] = ()
    """Spellings that the engine does not take after two dashes."""
    off: Sequence[str] = ()
    """Spellings that turn a switch off. The first is the one that every release has."""
    default: Literal["on", "auto"] | None = None
    many: bool = False
    repeats: bool = False
    """Whether it is given once for each of several values."""
    choices: Sequence[str] = ()
    words: Sequence[str] = ()
    """What may stand in place of a number."""
    keys: Sequence[str] = ()
    """Those of its JSON value."""
    least: float | None = None
    above: float | None = None
    most: float | None = None
    below: float | None = None
    retired: bool = False
    instead: Sequence[str] = ()


@dataclass(frozen=True)
class Meaning:
    flag: Flag
    turns_off: bool = False
    is_abbreviation: bool = False


@dataclass(frozen=True)
class FlagList:
    """With no `file`, it knows no flag, and only `_` and `-` are alike."""

    file: str | None = None
    takes_underscores: bool = True
    takes_dots: bool = False
    """Whether `--config.key value` sets one key of a JSON flag."""
    amended: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By flag, what its parser does not tell."""

    @functools.cached_property
    def _release(self) -> dict[str, Any]:
        if not self.file:
            return {"version": "", "flags": {}}
        return json.loads((Path(__file__).parent / self.file).read_bytes())

    @property
    def version(self) -> str:
        return self._release["version"]

    @property
    def repeating(self) -> set[str]:
        return {name for name, facts in self.amended.items() if facts.get("repeats")}

    @functools.cached_property
    def spellings(self) -> dict[str, Meaning]:
        known = {}
        for name, facts in self._release["flags"].items():
            flag = Flag(name, **{**facts, **self.amended.get(name, {})})
            known |= dict.fromkeys((name, *flag.aliases, *flag.short), Meaning(flag))
            known |= dict.fromkeys(flag.off, Meaning(flag, turns_off=True))
        return known

    def meaning(self, typed: str) -> Meaning | None:
        """Of the part before any dot. As argparse does, it takes a prefix of only one flag."""
        head = _head(typed)
        if head in self.spellings:
            return self.spellings[head]
        longer = [meaning for text, meaning in self.spellings.items() if text.startswith(head)]
        if head and len({(meaning.flag.name, meaning.turns_off) for meaning in longer}) == 1:
            return Meaning(longer[0].flag, longer[0].turns_off, is_abbreviation=True)
        return None

    def identity(self, typed: str) -> tuple[str, bool]:
        """The flag's own name, and whether this spelling turns it off."""
        if meaning := self.meaning(typed):
            return meaning.flag.name, meaning.turns_off
        head = _head(typed)
        return head.removeprefix("no-"), head.startswith("no-")

    def canonical(self, typed: str) -> str:
        """One text for all the spellings that mean the same."""
        name, turns_off = self.identity(typed)
        _, dot, path = typed.partition(".")
        return f"{'no-' * turns_off}{name}{dot}{path}"

    def accepted(self, typed: str) -> str:
        """`typed` itself if the engine takes it, since another spelling would restart the pods."""
        head, dot, path = typed.partition(".")
        meaning = self.meaning(head)
        if meaning and head in meaning.flag.short:
            return f"{meaning.flag.name}{dot}{path}"
        return typed if self.takes_underscores else f"{_head(typed)}{dot}{path}"

    def split(self, words: Iterable[str]) -> tuple[list[str], list[tuple[str, list[str]]]]:
        """The words before the first flag, then each flag as it is spelt, with its values."""
        program: list[str] = []
        flags: list[tuple[str, list[str]]] = []
        for word in words:
            name, equals, value = word.lstrip("-").partition("=")
            if re.match(r"--[A-Za-z]", word) or (word[:1] == "-" and self._is_short(name)):
                flags.append((name, [value] if equals else []))
            else:
                (flags[-1][1] if flags else program).append(word)
        return program, flags

    def _is_short(self, name: str) -> bool:
        head = name.partition(".")[0]
        meaning = self.spellings.get(head)
        return bool(meaning and head in meaning.flag.short)


def _head(typed: str) -> str:
    return typed.partition(".")[0].replace("_", "-")
