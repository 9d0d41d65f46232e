"""Tells which values of a pod are known to be harmless. No other is imported, or summarised."""

import functools
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from ...inputs._plain_data import leaves
from ...inputs._problems import WITHHELD, printable
from ...recipes._catalogue import Catalogue
from ...recipes._engines.registry import ENGINE_VARIABLES, ENGINES

_SECRET_NAME = re.compile(
    r"(^|[-_./])(token|pass$|pwd?|auth$|dsn|cookie|sig(nature)?$|key$|keys$)([-_.]|$)"
    r"|passw(or)?d|passphrase|secret|credential|authorization"
    r"|(api|access|private|license|auth|account)[-_]?(key|token)",
    re.IGNORECASE,
)
_NEVER_SECRET = re.compile(r"|[01]|true|false|/[-\w]+(/[-\w.]+)+|\$\(\w+\)", re.IGNORECASE)
_IN_TEXT = re.compile(r"(?:--)?([-\w]+)(?:=|\"?: +\"?|\":\"| +)[\"']?([^\s\"']+)")
_QUERY = re.compile(r"\?\S*=|://\S*[?#]|\w:\S+@")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_SNAPSHOT = re.compile(r"(?<=/snapshots/)[0-9a-f]{40}")
_PATH = r"(/[-a-z0-9_.]*)+"
_HARMLESS_SHAPE = re.compile(
    rf"""
      (?i: true|false|yes|no|on|off|y|n|none|auto|debug|info|warn(ing)?|error|infinity|utc )
    | -?[0-9]{{1,6}}(\.[0-9]{{1,6}})?([kKMGT]i?B?|ms|[smh])?
    | ([0-9]{{1,3}}(\.[0-9]{{1,3}}){{3}}|localhost|::)?(:[0-9]{{1,5}})?  # An address, or nothing.
    | {_PATH}(:{_PATH})*
    | (https?|grpc|tcp)://[-a-z0-9.]+(:[0-9]{{1,5}})?(/v[0-9](/[a-z]+)?|/)?
    | \$\(\w+\)
    """,
    re.VERBOSE,
)
_TUNING_VARIABLE = re.compile(
    r"(NCCL|RCCL|UCX|NVSHMEM|GLOO|CUDA|HIP|HSA|ROCM|AITER|OMP|MC|PYTORCH|TORCH|DYN"
    r"|INFERA|NIM|LMCACHE|HF|TRITON|FLASHINFER|NIXL|FI)_\w+"
    rf"|({'|'.join(ENGINE_VARIABLES)})\w+"
)
_NAMES_A_PATH = re.compile(r".*(PATH|DIR|HOME|ROOT|FILE|CACHE)|MODEL", re.IGNORECASE)
_OPTION = re.compile(r"-[A-Za-z]{1,3}|--[-a-z_.]*")
_SHELL_SYNTAX = re.compile(r"""["']?\$\{?[A-Za-z_]\w*\}?["']?|exec|[>\\]""")
_LAUNCH_WORDS = ("serve", "run", *ENGINES)
# Labels and annotations that a controller reads, or that the pod's own affinity selects.
_CONTROLLERS = re.compile(
    r"([-a-z0-9.]+\.)?(prometheus\.io|cncf\.io|gke\.io|istio\.io|x-k8s\.io|nvidia\.com|amd\.com"
    r"|karpenter\.sh|kai\.scheduler|volcano\.sh)/.*|linkerd\.io/inject|imported/.*"
)


def holds_a_secret(name: str, value: Any) -> bool:
    """By the name that it goes under, by its own shape, or by a name inside it."""
    for path, leaf in leaves(value, name):
        text = "" if leaf is None else str(leaf)
        if any(_is_secret(step, text) for step in path.split(".")):
            return True
        if WITHHELD in printable(text) or _assigns_a_secret(text):
            return True
    return False


def is_harmless_variable(name: str, value: str) -> bool:
    is_path = _NAMES_A_PATH.fullmatch(name) and re.fullmatch(r"/[-\w./:@]*", value)
    return _is_unremarkable(name, value) and bool(
        _TUNING_VARIABLE.fullmatch(name) or is_path or _HARMLESS_SHAPE.fullmatch(value)
    )


def is_harmless_flag(name: str, value: Any) -> bool:
    """`name` is the flag's own. Of a flag that no engine or platform has, nothing is known."""
    is_known = name in _known_flags() or name.startswith(("dyn-", "router-"))
    return _is_unremarkable(name, value) and (is_known or has_harmless_shape(value))


def is_harmless_metadata(name: str, value: str) -> bool:
    """A label or an annotation."""
    return _is_unremarkable(name, value) and bool(
        _CONTROLLERS.fullmatch(name) or _HARMLESS_SHAPE.fullmatch(value)
    )


def has_harmless_shape(value: Any) -> bool:
    """A switch, a short number, a path in lower case, a bare address or a reference."""
    return all(_HARMLESS_SHAPE.fullmatch(str(leaf)) for _, leaf in leaves(value))


def is_harmless_command(words: Sequence[str]) -> bool:
    """Programs, their options, and values of a harmless shape. A script is held to the same."""
    text = " ".join(words)
    if not _is_unremarkable("", text):
        return False
    statements = re.split(r"[;&|\n]+|(?<=sh) +-[a-z]*c ", text)
    return all(
        _is_harmless_word(before, word)
        for statement in statements
        for before, word in pairwise(["exec", *statement.split()])
    )


def _is_harmless_word(before: str, word: str) -> bool:
    option, equals, value = word.partition("=")
    if equals:
        return bool(_OPTION.fullmatch(option)) and _is_harmless_word(option, value)
    if before in ("exec", "--", "-m") or before.endswith(("-exec", "/env")):
        return bool(re.fullmatch(r"[-\w./]+", word))  # A program or a module.
    is_size = before.endswith(("-bytes", "-size")) and word.isdigit()
    shapes = (_OPTION, _HARMLESS_SHAPE, _SHELL_SYNTAX)
    return is_size or word in _LAUNCH_WORDS or any(shape.fullmatch(word) for shape in shapes)


@functools.cache
def _known_flags() -> set[str]:
    fragments = Catalogue.load().fragments.values()
    roles = [role for f in fragments for role in (f.frontend, f.workers, f.prefill, f.decode)]
    return {
        *(name for engine in ENGINES.values() for name in engine.flags.spellings),
        *(name for fragment in fragments for name in fragment.image_flags),
        *(name for role in roles for name in role.args),
        *("model-name", "http-host"),
    }


def _is_unremarkable(name: str, value: Any) -> bool:
    texts = [_SNAPSHOT.sub("", str(leaf)) for _, leaf in leaves(value)]
    return not holds_a_secret(name, value) and not any(
        _QUERY.search(text) or _looks_random(text) for text in texts
    )


def _looks_random(text: str) -> bool:
    """A name such as SimpleCPUOffloadConnector has long parts, and a generated key short ones."""
    return bool(_UUID.search(text)) or any(
        len(word) < 4 * len(re.findall("[A-Z]+[a-z]*|[a-z]+|[0-9]+", word))
        or re.search("^[0-9A-Fa-f]+$|[0-9]{4}|[A-Z]{16}", word)
        for word in re.findall("[A-Za-z0-9]{16,}", text)
    )


def _is_secret(name: str, text: str) -> bool:
    is_a_count = "token" in name.lower() and re.fullmatch("[0-9]{1,7}", text)
    # As `secretName` and `secretKeyRef`, which only name one.
    is_reference = re.fullmatch(r"[a-z]\w*(Name|Ref|Class)", name)
    return bool(_SECRET_NAME.search(name)) and not (
        is_a_count or is_reference or _NEVER_SECRET.fullmatch(text)
    )


def _assigns_a_secret(text: str) -> bool:
    """As in `--api-key abc`, `TOKEN=abc` or `"password": "abc"`."""
    starts = (found.start() for found in re.finditer(r"(?<![-\w])[-\w]", text))
    pairs = filter(None, (_IN_TEXT.match(text, start) for start in starts))
    return any(pair[2][0] not in "$-" and _is_secret(pair[1], pair[2]) for pair in pairs)
