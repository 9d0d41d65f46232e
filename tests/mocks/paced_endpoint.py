"""A chat endpoint that streams at a known pace, so that a benchmark's figures can be checked."""

import json
import time

from kimi_serving.rehearsal._web import Handler, Server

FIRST_TOKEN_SECONDS = 0.2
TOKEN_SECONDS = 0.02
MOST_TOKENS = 20


class PacedEndpoint:
    def __init__(self, model, key=None, fingerprint=None, longest_prompt=10**9, prefix="/v1"):
        self.model, self.key, self.fingerprint = model, key, fingerprint
        self.longest_prompt, self.prefix = longest_prompt, prefix
        self.requests = []
        self._server = Server(("127.0.0.1", 0), type("Bound", (_Routes,), {"endpoint": self}))
        self.url = self._server.url + prefix

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop()


class _Routes(Handler):
    endpoint: PacedEndpoint

    def do_GET(self):
        self._refuse(404, "no such route")

    def do_POST(self):
        endpoint, request = self.endpoint, json.loads(self.body())
        if endpoint.key and self.headers.get("Authorization") != f"Bearer {endpoint.key}":
            return self._refuse(401, "bad key")
        if self.path != f"{endpoint.prefix}/chat/completions":
            return self._refuse(404, "no such route")
        if request["model"] != endpoint.model:
            return self._refuse(404, f"model {request['model']} not found")
        endpoint.requests.append(request)
        prompt = len(json.dumps(request["messages"])) // 4
        if prompt > endpoint.longest_prompt:
            return self._refuse(400, "the prompt is longer than the context")
        asked = request.get("max_tokens") or request.get("max_completion_tokens") or MOST_TOKENS
        common = {"id": "c", "model": endpoint.model, "system_fingerprint": endpoint.fingerprint}
        if request.get("stream"):
            return self._stream(common, prompt, min(asked, MOST_TOKENS))
        choice = {"index": 0, "message": {"role": "assistant", "content": "word"}}
        self.reply(200, {**common, "object": "chat.completion", "choices": [choice]})

    def _stream(self, common, prompt, tokens):
        self.start_reply(200, {"Content-Type": "text/event-stream"}, None)
        started = time.monotonic() + FIRST_TOKEN_SECONDS
        for index in range(tokens):
            time.sleep(max(0, started + index * TOKEN_SECONDS - time.monotonic()))
            sent = index + 1
            chunk = {
                **common,
                "object": "chat.completion.chunk",
                "choices": [{"index": 0, "delta": {"content": " word"}}],
                "usage": {
                    "prompt_tokens": prompt,
                    "completion_tokens": sent,
                    "total_tokens": prompt + sent,
                },
            }
            self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())
        self.wfile.write(b"data: [DONE]\n\n")

    def _refuse(self, status, message):
        self.reply(status, {"error": {"message": message}})
