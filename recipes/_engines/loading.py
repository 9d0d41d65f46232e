"""How an engine reads its weights, which flags name more of them, and where it compiles to."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from .flags import FlagList
from .overrides import json_map

_Flags = Mapping[str, Any]
SHARED_KERNEL_CACHES = {
    "TRITON_CACHE_DIR": "triton",
    "TORCHINDUCTOR_CACHE_DIR": "inductor",
    "FLASHINFER_WORKSPACE_BASE": "flashinfer",
    # Not AITER_JIT_DIR: an empty one would hide the modules that the image has built.
    "AITER_ROOT_DIR": "aiter",
}


@dataclass(frozen=True)
class Loading:
    """Its methods take a role's flags in any spelling, and answer in the role's own."""

    spellings: FlagList = field(default_factory=FlagList)
    draft_flags: tuple[str, ...] = ()
    """Those that name a draft model. `a.b` is the field `b` of the JSON flag `a`."""
    model_flags: tuple[str, ...] = ()
    """Others that can name a hub repository."""
    kernel_caches: Mapping[str, str] = field(default_factory=dict)
    """Each variable that moves a compile cache, and a folder name for it."""
    parallel_reader: Callable[[_Flags, str], dict[str, Any]] | None = None
    """From a worker's flags and GPU resource, the flags to set. Empty where it is on already."""

    def drafts(self, flags: _Flags) -> dict[str, str]:
        """Each of `draft_flags` that is set, and its value."""
        names = [self._as_in(flags, name) for name in self.draft_flags]
        found = {name: _value(flags, name) for name in names}
        return {name: value for name, value in found.items() if isinstance(value, str)}

    def other_models(self, flags: _Flags) -> Iterator[tuple[str, str]]:
        for name in (self._as_in(flags, name) for name in self.model_flags):
            for item in value if isinstance(value := flags.get(name), list) else [value]:
                if isinstance(item, str):
                    yield name, item.rpartition("=")[2]  # An adapter is NAME=PATH.

    def reader_flags(self, flags: _Flags, gpu_resource: str) -> dict[str, Any]:
        known = {self.spellings.canonical(name): value for name, value in flags.items()}
        wanted = self.parallel_reader(known, gpu_resource) if self.parallel_reader else {}
        return {self._as_in(flags, name): value for name, value in wanted.items()}

    def _as_in(self, flags: _Flags, name: str) -> str:
        typed = {self.spellings.canonical(flag): flag for flag in flags}
        flag, dot, key = name.partition(".")
        return typed.get(name) or typed.get(flag, flag) + dot + key


def with_value(flags: _Flags, name: str, value: str) -> dict[str, Any]:
    """`flags` with that flag, or that field of a JSON flag, changed."""
    if name in flags:
        return {**flags, name: value}
    flag, _, key = name.partition(".")
    return {**flags, flag: {**(json_map(flags.get(flag)) or {}), key: value}}


def _value(flags: _Flags, name: str) -> Any:
    flag, _, key = name.partition(".")
    return flags.get(name) or (json_map(flags.get(flag)) or {}).get(key)
