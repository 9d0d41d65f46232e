"""One question for each thing that a recipe can claim. A check returns what it saw, or raises."""

import base64
import json
import re
import struct
import uuid
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .smoke_http import EndpointClient, Failed, NotYet, excerpt, field

QUESTION = "What is the capital of France?"
# Reasoning comes first. AMD reports that 200 tokens cut off one answer in four.
_TOKEN_BUDGETS = (1024, 4096)
_CRIMSON = (220, 20, 60)
_WEATHER_TOOL = {
    "type": "function",
    "function": {
        "name": "get_weather",
        "description": "The current weather in a city.",
        "parameters": {
            "type": "object",
            "properties": {"city": {"type": "string"}},
            "required": ["city"],
        },
    },
}


class Inconclusive(Exception):
    """A miss that a good deployment is known to show too. It is reported as a warning."""


@dataclass(frozen=True)
class Reply:
    content: str
    reasoning: str
    tool_calls: list[Any]
    cut_off: bool


@dataclass(frozen=True)
class ServedModel:
    api: EndpointClient
    model: str
    judge_content: bool = True
    engine: str = ""
    """Tells this deployment's workers from its neighbours', where a frontend lists them all."""

    def reply(self, content: Any, **options: Any) -> Reply:
        """Asks again, with more room, if the budget ran out before the answer began."""
        request = {
            "model": self.model,
            "messages": [{"role": "user", "content": content}],
            "temperature": 0,
            **options,
        }
        *smaller, largest = _TOKEN_BUDGETS
        for budget in smaller:
            reply = self._send({**request, "max_tokens": budget})
            if reply.content or reply.tool_calls or not (reply.cut_off and self.judge_content):
                return reply
        return self._send({**request, "max_tokens": largest})

    def _send(self, request: dict[str, Any]) -> Reply:
        if request.get("stream"):
            return _streamed(self.api.chat_text(request))
        answer = self.api.chat(request)
        if not (message := field(answer, "choices", 0, "message", kind=dict)):
            raise Failed(f"the answer is not a chat completion: {excerpt(answer)}")
        return Reply(
            field(message, "content").strip(),
            _reasoning(message).strip(),
            field(message, "tool_calls", kind=list),
            field(answer, "choices", 0, "finish_reason") == "length",
        )

    def expect(self, reply: Reply, pattern: str, asked: str) -> str:
        if not self.judge_content:
            if reply.content or reply.reasoning or reply.tool_calls:
                return reply.content or reply.reasoning
            raise Failed(f"asked {asked}, the model produced nothing")
        if re.search(pattern, reply.content, re.IGNORECASE):
            return reply.content
        if reply.cut_off and not reply.content:
            seen = f"the model spent {_TOKEN_BUDGETS[-1]} tokens reasoning, and was cut off"
            # Only reasoning that reached the answer tells a wordy model from a broken one.
            if re.search(pattern, reply.reasoning, re.IGNORECASE):
                raise Inconclusive(f"{seen} with the right answer in hand")
            raise Failed(f"asked {asked}, {seen}: {excerpt(reply.reasoning)}")
        raise Failed(f"asked {asked}, the model answered {excerpt(reply.content)}")


def _reasoning(message: Any) -> str:
    """The engines disagree on the field's name."""
    return field(message, "reasoning_content") or field(message, "reasoning")


def _streamed(body: str) -> Reply:
    events = [line[5:].strip() for line in body.split("\n") if line.startswith("data:")]
    if not events:
        raise Failed(f"the answer is not an event stream: {excerpt(body)}")
    try:
        chunks = [json.loads(event) for event in events if event != "[DONE]"]
    except ValueError:
        raise Failed(f"the stream holds an event that is not JSON: {excerpt(body)}") from None
    for chunk in chunks:
        if isinstance(chunk, dict) and chunk.get("error"):
            raise Failed(f"the stream ended in an error: {excerpt(chunk['error'])}")
    endings = {field(chunk, "choices", 0, "finish_reason") for chunk in chunks} - {""}
    if not endings and events[-1] != "[DONE]":
        raise Failed(f"the stream broke off after {len(events)} events")
    deltas = [field(chunk, "choices", 0, "delta", kind=dict) for chunk in chunks]
    content = "".join(field(delta, "content") for delta in deltas)
    return Reply(content.strip(), "".join(map(_reasoning, deltas)), [], "length" in endings)


def _text(subject: ServedModel) -> str:
    return subject.expect(subject.reply(QUESTION), "paris", repr(QUESTION))


def _streaming(subject: ServedModel) -> str:
    return subject.expect(subject.reply(QUESTION, stream=True), "paris", repr(QUESTION))


def _tools(subject: ServedModel) -> str:
    # Left to choose, so that the call goes through the engine's tool parser as a user's would.
    question = "What is the weather in Paris right now? Use the get_weather tool."
    reply = subject.reply(question, tools=[_WEATHER_TOOL], tool_choice="auto")
    if not subject.judge_content:
        return subject.expect(reply, "", "for a tool call")
    if not reply.tool_calls:
        if reply.cut_off and not reply.content:
            subject.expect(reply, "get_weather", "for a tool call")
        raise Failed(f"asked for a tool call, the model answered {excerpt(reply.content)}")
    call = field(reply.tool_calls, 0, "function", kind=dict)
    try:
        city = field(json.loads(field(call, "arguments")), "city")
    except ValueError:
        city = ""
    if field(call, "name") != "get_weather" or "paris" not in city.lower():
        raise Failed(f"asked for get_weather in Paris, the model called {excerpt(call)}")
    return f"get_weather(city={city!r})"


def _reasons(subject: ServedModel) -> str:
    question = "A crate holds 17 rows of 23 apples. How many apples is that? Answer in digits."
    reply = subject.reply(question)
    if subject.judge_content and not reply.reasoning:
        raise Failed(f"the answer has no separate reasoning: {excerpt(reply.content)}")
    return subject.expect(reply, "391", "for 17 x 23")


def _png(side: int, colour: tuple[int, int, int]) -> bytes:
    def chunk(kind: bytes, data: bytes) -> bytes:
        checksum = struct.pack(">I", zlib.crc32(kind + data))
        return struct.pack(">I", len(data)) + kind + data + checksum

    header = struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    rows = zlib.compress((b"\0" + bytes(colour) * side) * side)
    parts = (chunk(b"IHDR", header), chunk(b"IDAT", rows), chunk(b"IEND", b""))
    return b"\x89PNG\r\n\x1a\n" + b"".join(parts)


def _image(subject: ServedModel) -> str:
    url = "data:image/png;base64," + base64.b64encode(_png(64, _CRIMSON)).decode()
    content = [
        {"type": "text", "text": "Which colour fills this image? Answer in English."},
        {"type": "image_url", "image_url": {"url": url}},
    ]
    return subject.expect(subject.reply(content), r"\b(red|crimson)\b", "about a red image")


def _registered(subject: ServedModel) -> list[str]:
    """The role of each registered worker, from whichever list the router offers."""
    api = subject.api
    try:
        workers = field(api.get(f"{api.base_url}/workers"), "workers", kind=list)
        return [field(w, "disagg_mode") for w in workers if field(w, "status") == "active"]
    except Failed as error:
        if error.status != 404:
            raise
    health = api.get(f"{api.root_url}/health")
    if not isinstance(health, dict) or "instances" not in health:
        raise Failed(
            "the endpoint lists its workers at neither /v1/workers nor /health",
            "ask the router itself, or leave `roles` out of the checks.",
        )
    instances = [
        item
        for item in field(health, "instances", kind=list)
        if field(item, "endpoint") == "generate"
    ]
    ours = [item for item in instances if subject.engine in field(item, "namespace")]
    components = [field(item, "component") for item in ours or instances]
    return ["decode" if name == "backend" else name for name in components]


def both_roles(subject: ServedModel) -> str:
    roles = _registered(subject)
    if missing := [role for role in ("prefill", "decode") if role not in roles]:
        found = ", ".join(sorted(set(roles))) or "nothing"
        seen = f"no {' or '.join(missing)} worker has registered (found: {found})"
        raise NotYet(seen, CHECKS["roles"].next_step)
    return f"{roles.count('prefill')} prefill, {roles.count('decode')} decode"


def _roles(subject: ServedModel) -> str:
    return subject.api.while_settling(lambda: both_roles(subject))


def _long_prompt(subject: ServedModel) -> str:
    """Short prompts store nothing in kvd, nor does one that the engine has seen before."""
    lines = (f"Shelf {number} holds {number * 7 % 97} boxes." for number in range(600))
    prompt = f"Stock list {uuid.uuid4()}. {' '.join(lines)}\n\nNow forget the list. {QUESTION}"
    subject.expect(subject.reply(prompt), "paris", "a long prompt")
    return "answered a long prompt"


def _messages(subject: ServedModel) -> str:
    """Anthropic's API."""
    question = [{"role": "user", "content": QUESTION}]
    request = {"model": subject.model, "messages": question, "max_tokens": _TOKEN_BUDGETS[-1]}
    blocks = field(subject.api.post("messages", request), "content", kind=list)
    text = "".join(field(block, "text") for block in blocks)
    subject.expect(Reply(text, "", [], cut_off=False), "paris", "a question at /v1/messages")
    return text


@dataclass(frozen=True)
class SmokeCheck:
    run: Callable[[ServedModel], str]
    next_step: str


# In the order asked: a missing role explains a silent endpoint, and text explains the rest.
CHECKS = {
    "roles": SmokeCheck(
        _roles, "read the missing role's log, and check its disaggregation and KV transfer flags."
    ),
    "text": SmokeCheck(_text, "read the workers' logs, and undo changes to `workers.args`."),
    "streaming": SmokeCheck(_streaming, "check the frontend's log, and any proxy in front of it."),
    "tools": SmokeCheck(_tools, "check the tool call parser in `workers.args`."),
    "reasoning": SmokeCheck(_reasons, "check the reasoning parser in `workers.args`."),
    "image": SmokeCheck(_image, "check the multimodal flags in `workers.args`."),
    "messages": SmokeCheck(_messages, "on Dynamo, set `frontend.args.enable-anthropic-api: true`."),
    "kvd": SmokeCheck(_long_prompt, "read the logs of the containers `main` and `kvd`."),
}
