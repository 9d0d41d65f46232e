"""An OpenAI-style endpoint that answers the smoke test's questions, well or as a test scripts."""

import base64
import json
import struct
import threading
import zlib

from kimi_serving.rehearsal._web import Handler, Server


def completion(content, finish="stop", **message):
    choice = {"message": {"content": content, **message}, "finish_reason": finish}
    return 200, {"choices": [choice]}


def tool_call(name, arguments):
    call = {"id": "1", "type": "function", "function": {"name": name, "arguments": arguments}}
    return completion(None, "tool_calls", tool_calls=[call])


def events(*pieces, end=True):
    chunks = [{"choices": [{"delta": {"content": piece}}]} for piece in pieces]
    ending = [json.dumps({"choices": [{"delta": {}, "finish_reason": "stop"}]}), "[DONE]"]
    lines = [*map(json.dumps, chunks), *(ending if end else [])]
    return 200, "".join(f"data: {line}\n\n" for line in lines).encode()


def workers(**status_by_role):
    listed = [{"disagg_mode": role, "status": status} for role, status in status_by_role.items()]
    return 200, {"workers": listed}


def _first_pixel(url):
    png = base64.b64decode(url.removeprefix("data:image/png;base64,"), validate=True)
    assert png[:8] == b"\x89PNG\r\n\x1a\n"
    chunks, rest = {}, png[8:]
    while rest:
        end = 8 + struct.unpack(">I", rest[:4])[0]
        assert struct.pack(">I", zlib.crc32(rest[4:end])) == rest[end : end + 4]
        chunks[rest[4:8]], rest = rest[8:end], rest[end + 4 :]
    width, height = struct.unpack(">II", chunks[b"IHDR"][:8])
    rows = zlib.decompress(chunks[b"IDAT"])
    assert len(rows) == height * (1 + 3 * width)
    return tuple(rows[1:4])


def _kind_of(request):
    content = request["messages"][0]["content"]
    if isinstance(content, list):
        return "image"
    if "tools" in request:
        return "tools"
    if request.get("stream"):
        return "streaming"
    return "kvd" if len(content) > 10_000 else "text" if "France" in content else "reasoning"


def _describe(request):
    red, green, blue = _first_pixel(request["messages"][0]["content"][1]["image_url"]["url"])
    return completion("Crimson." if red > 2 * max(green, blue) else "Grey.")


_GOOD = {
    "/v1/models": (200, {"data": [{"id": "kimi"}]}),
    "/v1/workers": workers(prefill="active", decode="active"),
    "/v1/messages": (200, {"content": [{"type": "text", "text": "Paris."}]}),
    "text": completion("Paris."),
    "streaming": events("Par", "is."),
    "tools": tool_call("get_weather", '{"city": "Paris"}'),
    "reasoning": completion("391", reasoning_content="17 x 23 = 391"),
    "image": _describe,
    "kvd": completion("Paris."),
}


class ScriptedEndpoint:
    """`script` maps a path or a check to (status, body), to a function of the request that gives
    one, or to a list of either, whose last entry repeats. A function may write to `handler`."""

    def __init__(self):
        self.script = dict(_GOOD)
        self.requests = []
        endpoint = self

        class Routes(Handler):
            def do_GET(self):
                endpoint._answer(self, self.path, None)

            def do_POST(self):
                request = json.loads(self.body())
                is_chat = self.path == "/v1/chat/completions"
                endpoint._answer(self, _kind_of(request) if is_chat else self.path, request)

        self._server = Server(("127.0.0.1", 0), Routes)
        self.url = f"{self._server.url}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.stop()

    def _answer(self, handler, key, request):
        self.handler = handler
        self.requests.append((key, request, handler.headers.get("Authorization")))
        step = self.script.get(key, (404, b"not found"))
        if isinstance(step, list):
            step = step.pop(0) if len(step) > 1 else step[0]
        if reply := step(request) if callable(step) else step:
            handler.reply(*reply)
