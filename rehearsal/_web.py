"""The small HTTP servers of the simulation."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any

from ._processes import ListenAddress


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def reply(self, status: int, content: Any, headers: dict[str, str] | None = None) -> None:
        """Bytes go as they are, and anything else as JSON."""
        is_raw = isinstance(content, bytes)
        body = content if is_raw else json.dumps(content).encode()
        kind = "text/plain" if is_raw else "application/json"
        self.start_reply(status, {"Content-Type": kind, **(headers or {})}, len(body))
        if self.command != "HEAD":
            self.wfile.write(body)

    def start_reply(self, status: int, headers: dict[str, str], length: int | None) -> None:
        """With no `length`, the body ends when the connection does."""
        self.send_response(status)
        ending = {"Connection": "close"} if length is None else {"Content-Length": str(length)}
        for name, value in (headers | ending).items():
            self.send_header(name, value)
        self.end_headers()

    def body(self) -> bytes:
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, address: ListenAddress, handler: Any) -> None:
        super().__init__(address, handler)

    def server_bind(self) -> None:
        # HTTPServer's own looks the address up in DNS.
        TCPServer.server_bind(self)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # A client that went away is no news.
            super().handle_error(request, client_address)

    @property
    def url(self) -> str:
        return f"http://{self.server_address[0]}:{self.server_address[1]}"

    def start(self) -> "Server":
        threading.Thread(target=self.serve_forever, args=(0.2,), daemon=True).start()
        return self

    def stop(self) -> None:
        self.shutdown()
        self.server_close()
