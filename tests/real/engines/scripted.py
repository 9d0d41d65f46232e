#!/usr/bin/python3
"""`vllm serve` with no model, for tests of timing and faults.

Like the real server it keeps connections alive, and SIGTERM aborts the streams that are open. Of
a worker's ranks only the first listens. A request's `seconds` says how long its stream takes, and
with ALLOCATE_MIB it takes that much memory as it starts.
"""

import argparse
import json
import os
import signal
import socket
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

WORDS = ("The ", "capital ", "of ", "France ", "is ", "Paris.")

parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("verb", choices=["serve"])
parser.add_argument("model")
parser.add_argument("--served-model-name")
parser.add_argument("--port", type=int)
parser.add_argument("--headless", action="store_true")
flags, _ = parser.parse_known_args()
running = set()


class Routes(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    # uvicorn closes a connection that has been idle for this long.
    timeout = 5

    def do_GET(self):
        if self.path == "/v1/models":
            self.reply({"object": "list", "data": [{"id": flags.served_model_name}]})
        elif self.path == "/metrics":
            gauges = f"vllm:num_requests_running {len(running)}\nvllm:num_requests_waiting 0\n"
            self.reply(gauges, kind="text/plain; version=0.0.4")
        else:
            self.reply("", 200 if self.path == "/health" else 404)

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path != "/v1/chat/completions" or request["model"] != flags.served_model_name:
            self.reply({"error": {"message": "not found"}}, 404)
        elif request.get("stream"):
            running.add(self)
            try:
                self.stream(request.get("seconds", 0))
            finally:
                running.discard(self)
        else:
            self.reply(completion("stop", message={"role": "assistant", "content": "".join(WORDS)}))

    def reply(self, content, status=200, kind="application/json"):
        body = (content if isinstance(content, str) else json.dumps(content)).encode()
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def stream(self, seconds):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for word in WORDS:
            self.send_event(json.dumps(completion(None, delta={"content": word})))
            time.sleep(seconds / len(WORDS))
        self.send_event(json.dumps(completion("stop", delta={})))
        self.send_event("[DONE]")
        self.wfile.write(b"0\r\n\r\n")

    def send_event(self, data):
        event = f"data: {data}\n\n".encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256


def completion(finish_reason, **content):
    choice = {"index": 0, "finish_reason": finish_reason, **content}
    return {"id": socket.gethostname(), "model": flags.served_model_name, "choices": [choice]}


def load():
    """Finds the weights as the hub's client does offline."""
    cache = Path(os.environ["HF_HOME"], "hub", f"models--{flags.model.replace('/', '--')}")
    snapshot = cache / "snapshots" / (cache / "refs" / "main").read_text()
    with (snapshot / "model.safetensors").open("rb") as weights:
        weights.read(8)
    return b"x" * (int(os.environ.get("ALLOCATE_MIB", 0)) * 2**20)


signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
memory = load()
if flags.headless:
    signal.pause()
Server(("0.0.0.0", flags.port), Routes).serve_forever()
