"""Streams one answer of a simulated router, and cuts it when one of its pods stops."""

import contextlib
import http.client
import json
import time
from collections.abc import Generator
from typing import Any

from ....components._base.names import digest
from ....kube._objects import KubeObject, labels_of
from ..._answers import MODEL
from ..._faults import fault_on
from ..._streams import Cut
from ..._web import Handler
from ..container import Container
from .base import DYNAMO_NAMESPACE

_MAX_TOKENS = 32  # The small model rambles, on a CPU.
_CANNED = ("The ", "capital ", "of ", "France ", "is ", "Paris.")
_GARBLED = ("!" * 64,)
_DONE = b"data: [DONE]\n\n"


def answer(
    reply: Handler, router: Container, request: dict[str, Any], workers: list[KubeObject]
) -> None:
    """With the fault `paced`, a canned answer takes its `seconds`, and no model runs."""
    paced = fault_on(router.simulation.folder, router.pod, "paced")
    faults = (fault_on(router.simulation.folder, pod, "garbled") for pod in workers)
    if any(fault and fault.message in json.dumps(request) for fault in faults):
        lines = _canned(reply, request, 0, _GARBLED)
    elif paced:
        lines = _canned(reply, request, paced.seconds, _CANNED)
    else:
        lines = _from_model(reply, router, request)
    uids = [pod["metadata"]["uid"] for pod in (router.pod, *workers)]
    with (
        contextlib.suppress(Cut),
        router.simulation.streams.answering(uids) as pods,
        contextlib.closing(lines),
    ):
        for line in lines:
            if any(pod.stopped for pod in pods):
                # The status was 200 already. Only Dynamo's frontend says what happened.
                if DYNAMO_NAMESPACE in labels_of(router.pod) and not pods[0].stopped:
                    error = {"message": "the worker has gone", "code": 503}
                    reply.wfile.write(_event({"error": error}) + _DONE)
                raise Cut
            reply.wfile.write(line)
            for pod in pods:
                pod.tokens += bool(line.strip())


def _from_model(
    reply: Handler, router: Container, request: dict[str, Any]
) -> Generator[bytes, None, None]:
    model = request["model"]
    asked = request.pop("max_completion_tokens", None) or request.get("max_tokens")
    request |= {"model": MODEL, "max_tokens": min(asked or _MAX_TOKENS, _MAX_TOKENS)}
    ours, theirs = (f'"model":{json.dumps(name)}'.encode() for name in (MODEL, model))
    answers, key = router.simulation.answers, digest([reply.path, request], 32)
    # Every update asks the same questions, and on a CPU each takes seconds.
    is_repeatable = request.get("temperature") == 0 or request["max_tokens"] == 1
    if key in answers.given:
        reply.start_reply(200, {"Content-Type": "application/json"}, None)
        yield answers.given[key].replace(ours, theirs)
        return
    with contextlib.closing(http.client.HTTPConnection(*answers.address())) as upstream:
        upstream.request("POST", reply.path, json.dumps(request))
        response = upstream.getresponse()
        content_type = response.getheader("Content-Type", "application/json")
        reply.start_reply(response.status, {"Content-Type": content_type}, None)
        lines = response
        if is_repeatable and response.status == 200 and not request.get("stream"):
            lines = [answers.given.setdefault(key, response.read())]
        for line in lines:
            yield line.replace(ours, theirs)


def _canned(
    reply: Handler, request: dict[str, Any], seconds: float, words: tuple[str, ...]
) -> Generator[bytes, None, None]:
    def chunk(finish: str | None, **content: Any) -> dict[str, Any]:
        choice = {"index": 0, "finish_reason": finish, **content}
        return {"model": request["model"], "choices": [choice]}

    if reply.path == "/v1/messages":
        reply.start_reply(200, {"Content-Type": "application/json"}, None)
        blocks = [{"type": "text", "text": "".join(words)}]
        yield json.dumps({"type": "message", "content": blocks, "stop_reason": "end_turn"}).encode()
        return
    if not request.get("stream"):
        reply.start_reply(200, {"Content-Type": "application/json"}, None)
        message = {"role": "assistant", "content": "".join(words)}
        yield json.dumps(chunk("stop", message=message)).encode()
        return
    reply.start_reply(200, {"Content-Type": "text/event-stream"}, None)
    for word in words:
        yield _event(chunk(None, delta={"content": word}))
        time.sleep(seconds / len(words))
    yield _event(chunk("stop", delta={})) + _DONE


def _event(content: dict[str, Any]) -> bytes:
    return f"data: {json.dumps(content)}\n\n".encode()
