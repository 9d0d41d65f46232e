"""A checkpoint in a folder of the cache's own volume. It is only ever read."""

import os
from collections.abc import Iterator
from pathlib import Path

from ..job_io import Fatal
from .files import ModelFile, SourceChanged, chunks
from .layout import ROOT
from .source import is_wanted
from .volume import open_now


class FolderSource:
    """`uri` is its path from the volume's root."""

    def __init__(self, root: Path, uri: str) -> None:
        self.uri = uri
        self._root = root.resolve()
        self._folder = self._root / uri.lstrip("/")

    def original(self, file: ModelFile) -> Path:
        return (self._folder / file.path).resolve()

    def entries(self) -> list[ModelFile]:
        try:
            if not self._folder.is_dir():
                raise Fatal(
                    f"the cache's volume has no folder {self.uri}. Give its path from the "
                    "volume's root, or name a hub repository with `weights.repo`."
                )
            return sorted(self._walk(self._folder, ""), key=lambda file: file.path)
        except PermissionError as error:
            raise self._unreadable(error) from None

    def read(self, file: ModelFile, start: int) -> Iterator[bytes]:
        try:
            content = open_now(self.original(file))
        except PermissionError as error:
            raise self._unreadable(error) from None
        if content is None:
            raise SourceChanged(file.path)
        with content:
            content.seek(start)
            yield from chunks(content)
            status = os.fstat(content.fileno())
        if status.st_size != file.size or file.version not in ("", str(status.st_mtime_ns)):
            raise SourceChanged(file.path)

    def _walk(self, folder: Path, prefix: str) -> Iterator[ModelFile]:
        for entry in folder.iterdir():
            path = prefix + entry.name
            if entry.is_dir() and not entry.is_symlink():
                # The records of `hf download` are the one thing wanted from a tool's folder.
                may_hold_records = path.partition("/")[0] == ".cache"
                if entry != self._root / ROOT and (is_wanted(f"{path}/") or may_hold_records):
                    yield from self._walk(entry, f"{path}/")
            elif is_wanted(path):
                if not entry.is_file() or not entry.resolve().is_relative_to(self._root):
                    raise Fatal(
                        f"{path} in {self.uri} is neither a file nor a link to one on the cache's "
                        "volume. Put the file itself there, or remove it."
                    )
                status = entry.stat()
                yield ModelFile(path, status.st_size, version=str(status.st_mtime_ns))

    def _unreadable(self, error: OSError) -> Fatal:
        return Fatal(
            f"user {os.getuid()} may not read {self.uri} ({error}). Make it readable, or set "
            "`cache.user` to its owner."
        )
