"""Waits for Pulumi `Output`s, so that settings, args and plans hold plain values only.

An update always gets the value. A preview may not, and then a stand-in takes its place: text
that the key accepts, and that `is_unknown` finds in whatever is made from it.

The resources behind the `Output`s are the values' sources. The map or model that holds the values
carries them, so that whatever is made from it can depend on them.
"""

import inspect
import re
from collections.abc import Collection, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import BaseModel

from ._problems import Refused
from ._spelling import below, folded

if TYPE_CHECKING:
    import pulumi

M = TypeVar("M", bound=BaseModel)
KeyPath = tuple[str, ...]
"""Folded keys, from the outside in."""
Sources = list[tuple[KeyPath, "pulumi.Resource"]]

MISPLACED_SECRET = (
    "holds a secret, which would reach state and pod specs in plain text. Put it in a "
    "Kubernetes Secret and name that, for example with an `env` value of "
    "{valueFrom: {secretKeyRef: {name: ..., key: ...}}}."
)
MUST_BE_KNOWN = (
    "is an Output that the preview does not know yet, and it decides which resources there are. "
    "Give a plain value, or take it from a stack that has been deployed."
)

_DEEPEST = 32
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
_any_was_awaited = False


class Resolved(dict[str, Any]):
    """A map whose Outputs have been waited for."""

    output_sources: Sources


def is_output(value: Any) -> bool:
    """Told by name, to keep Pulumi unimported."""
    return type(value).__module__ == "pulumi.output"


def resolved(value: Any, key: str = "", secret_keys: Collection[str] = ()) -> Any:
    """`value` with each Output in it replaced. Those under `secret_keys`, folded, are left."""
    sources = list(_carried(value))

    def resolve(item: Any, key: str, path: KeyPath) -> Any:
        if isinstance(item, Mapping):
            return {
                name: inner
                if not path and folded(name) in secret_keys
                else resolve(inner, below(key, name), (*path, folded(name)))
                for name, inner in item.items()
            }
        if isinstance(item, list | tuple):
            return [resolve(inner, key, path) for inner in item]
        if not _is_promise(item):
            return item
        found, resources = _wait_for(item, key)
        sources.extend((path, resource) for resource in resources)
        return found

    plain = resolve(value, key, ())
    if isinstance(plain, dict):
        plain = Resolved(plain)
        plain.output_sources = sources
    return plain


def holds_output(value: Any, depth: int = _DEEPEST) -> bool:
    if isinstance(value, Mapping | list | tuple):
        items = value.values() if isinstance(value, Mapping) else value
        return depth > 0 and any(holds_output(item, depth - 1) for item in items)
    return _is_promise(value)


def _is_promise(value: Any) -> bool:
    return not isinstance(value, str | int | None) and (
        is_output(value) or inspect.isawaitable(value)
    )


def _wait_for(value: Any, key: str) -> tuple[Any, list["pulumi.Resource"]]:
    import pulumi

    from ._pulumi_internals import wait

    global _any_was_awaited
    _any_was_awaited = True
    output, name = pulumi.Output.from_input(value), folded(key.rpartition(".")[2])
    if name != "kubeconfig" and wait(output.is_secret()):
        raise Refused.because(key, MISPLACED_SECRET)
    found = wait(output.future()) if wait(output.is_known()) else stand_in(name)
    if name == "kubeconfig" and isinstance(found, Mapping):
        found = wait(pulumi.Output.json_dumps(found, sort_keys=True).future())
    resources = wait(output.resources())
    return found, [r for r in resources if not isinstance(r, pulumi.StackReference)]


def stand_in(folded_key: str = "") -> str:
    form = _FORMS.get(folded_key, "unknown-{mark}{n}")
    _stand_ins.append(form.format(mark=_MARK, n=len(_stand_ins) + 1))
    return _stand_ins[-1]


def is_unknown(content: Any) -> bool:
    """Whether a stand-in is anywhere in it."""
    return bool(_stand_ins) and any(_STAND_IN.search(text) for text in _texts(content))


def without_stand_ins(text: str) -> str:
    return _STAND_IN.sub("[unknown]", text) if _stand_ins else text


def any_is_unknown() -> bool:
    return bool(_stand_ins)


def sources_of(content: Any, key: str | None = None) -> set["pulumi.Resource"]:
    """The resources whose Outputs gave any value of a map or model, or that of its `key`."""
    return {
        resource
        for path, resource in _carried(content)
        if key is None or path[:1] in ((), (folded(key),))
    }


def derived(model: M, origin: Any, key: str | None = None) -> M:
    """`model`, which was just made from `origin` and so now carries its sources too.

    With `key`, the model's fields stand for the keys below that one.
    """
    own = (folded(key),) if key else None
    if more := [(path[1:] if path[:1] == own else path, r) for path, r in _carried(origin)]:
        sources = [*getattr(model, "output_sources", ()), *more]
        object.__setattr__(model, "output_sources", list(dict.fromkeys(sources)))
    return model


def _carried(content: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, "pulumi.Resource"]]:
    # The flag spares a stack file's thousands of models this walk.
    if not _any_was_awaited or len(path) > _DEEPEST:
        return
    if isinstance(content, Resolved | BaseModel):
        for inner, resource in getattr(content, "output_sources", ()):
            yield (*path, *inner), resource
    if isinstance(content, Mapping | BaseModel):
        for name, item in (content if isinstance(content, Mapping) else vars(content)).items():
            if not isinstance(item, str | int | None):
                yield from _carried(item, (*path, folded(name)))
    elif isinstance(content, list | tuple):
        for index, item in enumerate(content):
            yield from _carried(item, (*path, str(index)))


def _texts(content: Any) -> Iterator[str]:
    if isinstance(content, str):
        yield content
    elif isinstance(content, BaseModel):
        yield from _texts(vars(content))
    elif isinstance(content, Mapping | list | tuple):
        for item in content.values() if isinstance(content, Mapping) else content:
            yield from _texts(item)
