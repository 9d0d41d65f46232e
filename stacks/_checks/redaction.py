"""Keeps values that may be secret out of the summary, which is posted on pull requests."""

import re

from ...inputs._problems import printable

_SECRET_WORDS = re.compile(
    r"(?<![a-z])(token|secrets?|pass(word|wd|phrase)?|pwd|(api|access|private)?keys?|auth\w*"
    r"|credentials?|cookie|signature|dsn)(?![a-z])",
    re.IGNORECASE,
)
# A role, a container or an object may come before the name of what changes.
_CHANGE = re.compile(
    r"(?P<name>(?:\S+ ){0,6}?(?P<kind>--|env\.|annotations\.|command\b)(?P<own>\S*))"
    r" (?P<values>.*)",
    re.DOTALL,
)
_TUNING_VARIABLE = re.compile(
    r"(NCCL|RCCL|UCX|NVSHMEM|GLOO|CUDA|HIP|HSA|ROCM|AITER|OMP|MC|PYTORCH|TORCH|VLLM|SGLANG|DYN"
    r"|INFERA|NIM|LMCACHE|HF|TRITON|FLASHINFER|NIXL|FI)_\w+"
)
_SWITCH = re.compile(r"\(unset\)|true|false|-?[0-9]{1,6}(\.[0-9]{1,6})?", re.IGNORECASE)
_LONG_WORD = re.compile(r"(?=[a-z]*[0-9A-Z])[A-Za-z0-9+=]{20,}")


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_WORDS.search(name))


def is_tuning_variable(name: str) -> bool:
    return bool(_TUNING_VARIABLE.fullmatch(name))


def without_secrets(change: str) -> str:
    """`NAME old -> new` as it is where the values are known to be harmless, else `NAME changes`."""
    found = _CHANGE.fullmatch(change)
    if found and not _is_harmless(found["kind"], found["own"], found["values"]):
        change = f"{found['name']} changes"
    return printable(change)


def _is_harmless(kind: str, name: str, values: str) -> bool:
    if is_secret_name(name) or is_secret_name(values) or _LONG_WORD.search(values):
        return False
    if kind == "--" or (kind == "env." and is_tuning_variable(name)):
        return "?" not in values  # An address may be signed in its query.
    return all(map(_SWITCH.fullmatch, values.split(" -> ")))
