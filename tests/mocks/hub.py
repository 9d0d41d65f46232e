"""A strict local Hugging Face hub, with faults and a bandwidth cap for each client.

    with MockHub() as hub:
        commit = hub.publish("org/model", {"config.json": b"{}", "a.safetensors": some_path})
        hub.fail("flip", "a.safetensors")

As on the real one, lists are paged, an unknown repository is 401 without a token, small files
redirect within the hub, and large ones to a second host, which refuses the hub's token.
"""

import hashlib
import io
import json
import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qs, quote, unquote, urlsplit

from kimi_serving.rehearsal._web import Handler, Server

_LARGE = (".safetensors", ".bin")
_STEP = 256 << 10


@dataclass
class Blob:
    path: str
    content: bytes | Path

    def __post_init__(self):
        self.is_large = self.path.endswith(_LARGE)
        with self.open() as file:
            self.size = file.seek(0, io.SEEK_END)
            file.seek(0)
            small = hashlib.sha1(b"blob %d\0" % self.size)
            digest = hashlib.file_digest(file, "sha256" if self.is_large else lambda: small)
        self.hash = digest.hexdigest()

    def open(self):
        return (
            self.content.open("rb") if isinstance(self.content, Path) else io.BytesIO(self.content)
        )

    def entry(self):
        entry = {"type": "file", "path": self.path, "size": self.size, "oid": self.hash}
        if not self.is_large:
            return entry
        pointer = hashlib.sha1(self.hash.encode()).hexdigest()
        return entry | {
            "oid": pointer,
            "lfs": {"oid": self.hash, "size": self.size, "pointerSize": 134},
        }


@dataclass
class Repo:
    gated: bool = False
    refs: dict[str, str] = field(default_factory=dict)
    commits: dict[str, dict[str, Blob]] = field(default_factory=dict)


@dataclass
class Fault:
    kind: int | str | Callable[[], None]
    match: str
    times: float
    headers: dict[str, str]
    body: bytes


@dataclass(frozen=True)
class Request:
    host: str
    """`hub` or `cdn`."""
    path: str
    headers: dict[str, str]


class MockHub:
    """`tokens` maps each valid token to whether its account may read gated repositories.

    `bytes_per_second` caps each client over all its connections, and may be changed at any time.
    Every client is on loopback, so they are told apart by User-Agent: ours is unique to a process.
    """

    def __init__(self, tokens=None, bytes_per_second=None, page_size=3, tls=None, host="127.0.0.1"):
        self.tokens = tokens or {}
        self.bytes_per_second = bytes_per_second
        self.page_size = page_size
        self.repos = {}
        self.requests = []
        self.bytes_sent = 0
        """Of files' content."""
        self.released = threading.Event()
        """Set it to end every `stall`."""
        self._faults = []
        self._free_at = {}
        self._lock = threading.Lock()
        self._servers = {}
        self._scheme = "https" if tls else "http"
        for role, handler in (("hub", _Hub), ("cdn", _Cdn)):
            server = Server((host, 0), type(role, (handler,), {"hub": self, "host": role}))
            if tls:
                server.socket = tls.wrap_socket(server.socket, server_side=True)
            self._servers[role] = server
        self.url, self.cdn_url = (
            server.url.replace("http", self._scheme) for server in self._servers.values()
        )

    def start(self):
        for server in self._servers.values():
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def stop(self):
        self.released.set()
        for server in self._servers.values():
            server.stop()

    __enter__ = start

    def __exit__(self, *_):
        self.stop()

    def publish(self, name, files, branch="main", gated=False):
        """Commit `files` (name to bytes or Path), move `branch` there, and return the commit."""
        blobs = {path: Blob(path, content) for path, content in sorted(files.items())}
        listing = json.dumps([name, [blob.entry() for blob in blobs.values()]])
        commit = hashlib.sha1(listing.encode()).hexdigest()
        repo = self.repos.setdefault(name, Repo())
        repo.gated, repo.commits[commit], repo.refs[branch] = gated, blobs, commit
        return commit

    def fail(self, kind, match="", times=1, headers=None, body=b""):
        """Strike the next `times` requests whose path contains `match` (`math.inf` for all).

        A number is that HTTP status, and a function is called before a normal answer. The others
        strike a file's body: `truncate` and `stall` halfway, `flip` one byte, and `no-range`.
        """
        self._faults.append(Fault(kind, match, times, headers or {}, body))

    def has_struck(self):
        """Whether every fault has been used up."""
        return not any(fault.times for fault in self._faults)

    def heal(self):
        self._faults.clear()

    def take_fault(self, path, in_body):
        with self._lock:
            for fault in self._faults:
                if fault.times and fault.match in path and isinstance(fault.kind, str) == in_body:
                    fault.times -= 1
                    return fault
        return None

    def pace(self, client, count):
        with self._lock:
            self.bytes_sent += count
            if not self.bytes_per_second:
                return
            # The slack keeps a late wake-up from lowering the rate.
            start = max(self._free_at.get(client, 0), time.monotonic() - 0.05)
            due = self._free_at[client] = start + count / self.bytes_per_second
        time.sleep(max(0, due - time.monotonic()))


class _Base(Handler):
    hub: MockHub
    host: str

    def do_GET(self):
        url = urlsplit(self.path)
        self.hub.requests.append(Request(self.host, unquote(url.path), dict(self.headers)))
        fault = self.hub.take_fault(unquote(url.path), in_body=False)
        if fault and isinstance(fault.kind, int):
            return self.reply(fault.kind, fault.body or {"error": "injected"}, fault.headers)
        if fault:
            fault.kind()
        self.route(url.path, parse_qs(url.query))

    do_HEAD = do_GET

    def refuse(self, status, code):
        self.reply(status, {"error": code}, {"X-Error-Code": code})

    def send_blob(self, blob, headers):
        is_get = self.command == "GET"
        fault = self.hub.take_fault(unquote(self.path), in_body=True) if is_get else None
        kind = fault and fault.kind
        asked = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        start, end, status = 0, blob.size, 200
        if asked and kind != "no-range":
            start, end, status = int(asked[1]), min(end, int(asked[2] or end) + 1), 206
            if start >= end:
                return self.reply(416, b"", {"Content-Range": f"bytes */{blob.size}"})
            headers = headers | {"Content-Range": f"bytes {start}-{end - 1}/{blob.size}"}
        self.start_reply(status, headers | {"ETag": f'"{blob.hash}"'}, end - start)
        if not is_get:
            return
        if kind in ("truncate", "stall"):
            end, self.close_connection = (start + end) // 2, True
        with blob.open() as file:
            for offset in range(start, end, _STEP):
                count = min(_STEP, end - offset)
                self.hub.pace(self.headers.get("User-Agent"), count)
                file.seek(offset)
                if kind == "flip" and offset == start:
                    data = file.read(count)
                    self.wfile.write(bytes([data[0] ^ 1]) + data[1:])
                else:
                    self.connection.sendfile(file, offset, count)
        if kind == "stall":
            self.hub.released.wait()


class _Hub(_Base):
    def route(self, path, query):
        scheme, _, token = self.headers.get("Authorization", "").partition(" ")
        if scheme and (scheme != "Bearer" or token not in self.hub.tokens):
            return self.reply(401, {"error": "Invalid credentials in Authorization header"})
        routes = {
            r"/api/models/([^/]+/[^/]+)(?:/revision/([^/]+))?()": self.info,
            r"/api/models/([^/]+/[^/]+)/tree/([^/]+)/?()": self.tree,
            r"/api/resolve-cache/models/([^/]+/[^/]+)/([^/]+)/(.+)": self.small_file,
            r"/([^/]+/[^/]+)/resolve/([^/]+)/(.+)": self.redirect,
        }
        for pattern, answer in routes.items():
            if not (found := re.fullmatch(pattern, path)):
                continue
            name, revision, file = found[1], unquote(found[2] or "main"), unquote(found[3])
            if not (repo := self.hub.repos.get(name)):
                return self.refuse(404 if token else 401, "RepoNotFound")
            commit = repo.refs.get(revision, revision)
            if commit not in repo.commits:
                return self.refuse(404, "RevisionNotFound")
            if not file:
                return answer(name, commit, repo.commits[commit], query)
            if repo.gated and not self.hub.tokens.get(token):
                return self.refuse(403 if token else 401, "GatedRepo")
            if file not in repo.commits[commit]:
                return self.refuse(404, "EntryNotFound")
            return answer(name, commit, repo.commits[commit][file])
        self.reply(404, {"error": "no such route"})

    def info(self, name, commit, blobs, query):
        siblings = [{"rfilename": path} for path in blobs]
        self.reply(200, {"id": name, "sha": commit, "siblings": siblings})

    def tree(self, name, commit, blobs, query):
        folders = sorted({path.rpartition("/")[0] for path in blobs} - {""})
        entries = [{"type": "directory", "path": p, "size": 0, "oid": "0" * 40} for p in folders]
        entries += [blob.entry() for blob in blobs.values()]
        recursive = query.get("recursive", [""])[0].lower()
        if recursive not in ("true", "1"):
            entries = [entry for entry in entries if "/" not in entry["path"]]
        start = int(query.get("cursor", [0])[0])
        end = start + self.hub.page_size
        link = f"{self.hub.url}/api/models/{name}/tree/{commit}?recursive={recursive}&cursor={end}"
        more = {"Link": f'<{link}>; rel="next"'} if end < len(entries) else {}
        self.reply(200, entries[start:end], more)

    def redirect(self, name, commit, blob):
        place = f"{name}/{commit}/{quote(blob.path)}"
        headers = {"X-Repo-Commit": commit, "X-Linked-Etag": f'"{blob.hash}"'}
        if not blob.is_large:
            location = f"/api/resolve-cache/models/{place}"
            return self.reply(307, b"", headers | {"Location": location})
        location = f"{self.hub.cdn_url}/cdn/{place}?signature={blob.hash[:8]}"
        self.reply(302, b"", headers | {"Location": location, "X-Linked-Size": str(blob.size)})

    def small_file(self, name, commit, blob):
        self.send_blob(blob, {"X-Repo-Commit": commit})


class _Cdn(_Base):
    def route(self, path, query):
        if "Authorization" in self.headers:
            return self.reply(400, b"Only one auth mechanism is allowed")
        found = re.fullmatch(r"/cdn/([^/]+/[^/]+)/([^/]+)/(.+)", path)
        repo = found and self.hub.repos.get(found[1])
        blob = repo and repo.commits.get(found[2], {}).get(unquote(found[3]))
        if not blob or query.get("signature") != [blob.hash[:8]]:
            return self.reply(403, b"AccessDenied")
        self.send_blob(blob, {})
