"""A local hub that serves the small model under any repository's name."""

import functools
import hashlib
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from ..recipes._catalogue import Catalogue
from ._toolchain.small_model import small_model_folder
from ._web import Handler, Server


@functools.cache
def _entry(file: Path) -> dict[str, Any]:
    size = file.stat().st_size
    entry: dict[str, Any] = {"type": "file", "path": file.name, "size": size}
    if file.suffix != ".safetensors":
        return entry | {"oid": hashlib.sha1(b"blob %d\0" % size + file.read_bytes()).hexdigest()}
    with file.open("rb") as content:
        sha256 = hashlib.file_digest(content, "sha256").hexdigest()
    return entry | {"oid": sha256[:40], "lfs": {"oid": sha256, "size": size, "pointerSize": 134}}


@functools.cache
def _files(repo: str) -> dict[str, Path]:
    drafts = {fragment.weights.draft_repo for fragment in Catalogue.load().fragments.values()}
    pattern = "config.json" if repo in drafts else "*"
    return {file.name: file for file in sorted(small_model_folder().glob(pattern))}


def _commit(repo: str, revision: str) -> str:
    is_commit = re.fullmatch("[0-9a-f]{40}", revision)
    return revision if is_commit else hashlib.sha1(f"{repo}@{revision}".encode()).hexdigest()


class _Hub(Handler):
    def do_GET(self) -> None:
        path = urlsplit(self.path).path
        if api := re.fullmatch(r"/api/models/([^/]+/[^/]+)/(revision|tree)/([^/]+)", path):
            repo, route, revision = api.groups()
            if route == "tree":
                return self.reply(200, [_entry(file) for file in _files(repo).values()])
            return self.reply(200, {"id": repo, "sha": _commit(repo, unquote(revision))})
        download = re.fullmatch(r"/([^/]+/[^/]+)/resolve/[^/]+/(.+)", path)
        file = _files(download[1]).get(unquote(download[2])) if download else None
        if file is None:
            return self.reply(404, {"error": "Entry not found"})
        self.start_reply(200, {}, file.stat().st_size)
        with file.open("rb") as content:
            self.connection.sendfile(content)


def start_hub() -> Server:
    return Server(("127.0.0.1", 0), _Hub).start()
