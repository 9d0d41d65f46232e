"""Waits for Pulumi `Output`s, so that settings, args and plans hold plain values only.

An update always gets the value. A preview may not, and then a stand-in takes its place: text
that the key accepts, and that `is_unknown` finds in whatever is made from it.
"""

import inspect
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from pydantic import BaseModel

from ._problems import Refused
from ._spelling import below, folded

if TYPE_CHECKING:
    import pulumi

    Sources = defaultdict[str, set[pulumi.Resource]]

MISPLACED_SECRET = (
    "holds a secret, which would reach state and pod specs in plain text. Put it in a "
    "Kubernetes Secret and name that, for example with an `env` value of "
    "{valueFrom: {secretKeyRef: {name: ..., key: ...}}}."
)
MUST_BE_KNOWN = (
    "is an Output that the preview does not know yet, and it decides which resources there are. "
    "Give a plain value, or take it from a stack that has been deployed."
)

# In hex digits, since ids, networks and names all take those.
_MARK = "feedfacecafe"
_STAND_IN = re.compile(r"(?:(?:unknown|subnet|sg|fs)-)?feed:?face:?cafe(?:::)?[0-9]*(?:/128)?")
_FORMS = {
    "subnetids": "subnet-{mark}{n}",
    "nodesecuritygroupids": "sg-{mark}{n}",
    "filesystemid": "fs-{mark}{n}",
    "sourceranges": "feed:face:cafe::{n}",
    **dict.fromkeys(("source", "draftsource"), "s3://unknown-{mark}{n}/model"),
    **dict.fromkeys(("mirror", "proxy", "endpoint", "baseurl"), "https://unknown-{mark}{n}"),
    **dict.fromkeys(("prometheusurl", "proxyurl"), "https://unknown-{mark}{n}"),
}
_stand_ins: list[str] = []
_sources_by_loop: WeakKeyDictionary[object, "Sources"] = WeakKeyDictionary()


def is_output(value: Any) -> bool:
    """Told by name, to keep Pulumi unimported."""
    return type(value).__module__ == "pulumi.output"


def resolved(value: Any, key: str = "", secret_keys: Collection[str] = ()) -> Any:
    """`value` with each Output in it replaced. Those under `secret_keys`, folded, are left."""
    if isinstance(value, Mapping):
        return {
            name: item if folded(name) in secret_keys else resolved(item, below(key, name))
            for name, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [resolved(item, key) for item in value]
    return _wait_for(value, key) if _is_promise(value) else value


def holds_output(value: Any, depth: int = 32) -> bool:
    if isinstance(value, Mapping | list | tuple):
        items = value.values() if isinstance(value, Mapping) else value
        return depth > 0 and any(holds_output(item, depth - 1) for item in items)
    return _is_promise(value)


def _is_promise(value: Any) -> bool:
    return not isinstance(value, str | int | None) and (
        is_output(value) or inspect.isawaitable(value)
    )


def _wait_for(value: Any, key: str) -> Any:
    import pulumi

    output, name = pulumi.Output.from_input(value), folded(key.rpartition(".")[2])
    if name != "kubeconfig" and wait(output.is_secret()):
        raise Refused.because(key, MISPLACED_SECRET)
    found = wait(output.future()) if wait(output.is_known()) else stand_in(name)
    if name == "kubeconfig" and isinstance(found, Mapping):
        found = wait(pulumi.Output.json_dumps(found, sort_keys=True).future())
    resources = wait(output.resources())
    for text in _texts(found):
        _sources()[text] |= {r for r in resources if not isinstance(r, pulumi.StackReference)}
    return found


def wait(awaitable: Any) -> Any:
    """The resources that the program has declared so far go on being created meanwhile."""
    from pulumi.runtime.sync_await import _sync_await

    return _sync_await(awaitable)


def stand_in(folded_key: str = "") -> str:
    form = _FORMS.get(folded_key, "unknown-{mark}{n}")
    _stand_ins.append(form.format(mark=_MARK, n=len(_stand_ins) + 1))
    return _stand_ins[-1]


def is_unknown(content: Any) -> bool:
    """Whether a stand-in is anywhere in it."""
    return bool(_stand_ins) and any(_STAND_IN.search(text) for text in _texts(content))


def without_stand_ins(text: str) -> str:
    return _STAND_IN.sub("[unknown]", text) if _stand_ins else text


def sources_of(content: Any) -> set["pulumi.Resource"]:
    """The resources whose Outputs gave any of the text in it."""
    return {found for text in _texts(content) for found in _sources().get(text, ())}


def any_was_awaited() -> bool:
    return bool(_sources() or _stand_ins)


def _sources() -> "Sources":
    """This program's. With the Automation API a process runs many, each on a loop of its own."""
    import asyncio

    return _sources_by_loop.setdefault(asyncio.get_event_loop(), defaultdict(set))


def _texts(content: Any) -> Iterator[str]:
    if isinstance(content, str):
        yield content
    elif isinstance(content, BaseModel):
        yield from _texts(vars(content))
    elif isinstance(content, Mapping | list | tuple):
        for item in content.values() if isinstance(content, Mapping) else content:
            yield from _texts(item)
