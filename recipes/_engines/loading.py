"""How each engine reads its weights, which flags name more of them, and where it compiles to."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from .flags import FlagList
from .sglang import SGLANG
from .vllm import VLLM

_Flags = Mapping[str, Any]
_SHARED_CACHES = {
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
    return {**flags, flag: {**_fields(flags.get(flag)), key: value}}


def _value(flags: _Flags, name: str) -> Any:
    flag, _, key = name.partition(".")
    return flags.get(name) or _fields(flags.get(flag)).get(key)


def _fields(value: Any) -> dict[str, Any]:
    try:
        fields = json.loads(value) if isinstance(value, str) else value
    except ValueError:
        return {}
    return fields if isinstance(fields, dict) else {}


def _vllm_reader(flags: _Flags, gpu_resource: str) -> dict[str, Any]:
    if flags.get("load-format") in ("fastsafetensors", "runai_streamer", "instanttensor"):
        return {}
    # vLLM's recipes use the first on NVIDIA only. Its ROCm build requires the second.
    is_nvidia = gpu_resource.startswith("nvidia.com/")
    return {"load-format": "fastsafetensors" if is_nvidia else "runai_streamer"}


def _sglang_reader(flags: _Flags, gpu_resource: str) -> dict[str, Any]:
    config = _fields(flags.get("model-loader-extra-config"))
    if config.get("enable_multithread_load"):
        return {}
    return {
        "model-loader-extra-config": {**config, "enable_multithread_load": True},
        "weight-loader-prefetch-checkpoints": True,
    }


_VLLM = Loading(
    spellings=VLLM.flags,
    draft_flags=("speculative-config.model", "spec-model"),
    model_flags=("tokenizer", "hf-config-path", "lora-modules"),
    kernel_caches={"VLLM_CACHE_ROOT": "vllm", "DG_JIT_CACHE_DIR": "deep_gemm", **_SHARED_CACHES},
    parallel_reader=_vllm_reader,
)
_SGLANG = Loading(
    spellings=SGLANG.flags,
    draft_flags=("speculative-draft-model-path",),
    model_flags=("tokenizer-path", "lora-paths"),
    kernel_caches={
        "SGLANG_CACHE_DIR": "sglang",
        "SGLANG_JIT_CACHE_DIR": "sglang_jit",
        "SGLANG_DG_CACHE_DIR": "deep_gemm",
        **_SHARED_CACHES,
    },
    parallel_reader=_sglang_reader,
)


def loading_of(engine: str) -> Loading:
    return {VLLM.name: _VLLM, SGLANG.name: _SGLANG}.get(engine) or Loading()
