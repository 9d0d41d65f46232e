"""Checkpoints that the hub's own client left on the volume, as the vendors' Jobs do.

They are only ever read. The client records each file's hash as it downloads, so they can be
verified with no route to the hub.
"""

import json
from dataclasses import dataclass
from pathlib import Path

from ..job_io import Fatal
from .files import ModelFile, algorithm_of, is_commit, is_safe_name
from .layout import ROOT, repo_folder

NOTES = ".cache/huggingface"


@dataclass(frozen=True)
class Staged:
    folder: Path
    commit: str | None
    revisions: tuple[str, ...]
    notes: Path
    """Where the client keeps its records of this folder."""

    def listing(self, is_served: bool) -> list[ModelFile] | None:
        """The commit's files by the client's records, or None unless all of them are here."""
        try:
            files = self._saved_list() or self._recorded_files()
            return files if self._is_whole(files, is_served) else None
        except (OSError, ValueError, KeyError, TypeError, AttributeError, Fatal):
            return None

    def _saved_list(self) -> list[ModelFile]:
        try:
            saved = json.loads((self.notes / "trees" / f"{self.commit}.json").read_text())
        except OSError:  # Older clients save none, and only its owner may read one.
            return []
        return [
            _file(path, entry["size"], entry.get("lfs_sha256") or entry["blob_id"])
            for path, entry in sorted(saved["files"].items())
        ]

    def _recorded_files(self) -> list[ModelFile]:
        """A snapshot's links are named after the hash, and a plain folder has notes of it."""
        hashes = {
            str(link.relative_to(self.folder)): link.readlink().name
            for link in (self.folder.rglob("*") if self.folder.parent.name == "snapshots" else [])
            if link.is_symlink()
        }
        hashes |= {path: digest for path, (_, digest) in _download_notes(self.notes).items()}
        return [
            _file(path, (self.folder / path).stat().st_size, digest)
            for path, digest in sorted(hashes.items())
        ]

    def _is_whole(self, files: list[ModelFile], is_served: bool) -> bool:
        """Records of a download that was cut off look like those of a smaller repository."""
        names = {file.path for file in files}
        if not all((self.folder / name).is_file() for name in names):
            return False
        needed = {"config.json"}
        if "model.safetensors.index.json" in names:
            index = json.loads((self.folder / "model.safetensors.index.json").read_text())
            needed |= set(index["weight_map"].values())
        else:
            needed.add("model.safetensors")
        vocabulary = {"tokenizer.json", "tokenizer.model", "tiktoken.model", "vocab.json"}
        has_tokenizer = "tokenizer_config.json" in names and bool(names & vocabulary)
        return needed <= names and (has_tokenizer or not is_served)


def find_staged(root: Path, repo: str, is_served: bool) -> list[Staged]:
    """Hub caches first, since they say which repository they hold."""
    found: list[Staged] = []
    for cache in (root / "hub", root):
        model = cache / f"models--{repo_folder(repo)}"
        refs = {
            str(ref.relative_to(model / "refs")): _lines(ref)[:1]
            for ref in (model / "refs").rglob("*")
        }
        for snapshot in sorted((model / "snapshots").glob("*")):
            if is_commit(snapshot.name):
                names = tuple(name for name, lines in refs.items() if lines == [snapshot.name])
                found.append(Staged(snapshot, snapshot.name, names, model))
    for folder in (root / repo.partition("/")[2], root / repo, *([root] if is_served else [])):
        if folder != root / ROOT and folder.is_dir():
            commits = {commit for commit, _ in _download_notes(folder / NOTES).values()}
            commit = commits.pop() if len(commits) == 1 else None
            # Nothing records which branch a plain folder came from.
            found.append(Staged(folder, commit, ("main",), folder / NOTES))
    return found


def _download_notes(notes: Path) -> dict[str, tuple[str, str]]:
    """File name to commit and hash."""
    entries = {
        str(note.relative_to(notes / "download").with_suffix("")): _lines(note)
        for note in (notes / "download").rglob("*.metadata")
    }
    return {
        path: (lines[0], lines[1])
        for path, lines in entries.items()
        if len(lines) > 1 and is_commit(lines[0]) and is_safe_name(path)
    }


def _lines(file: Path) -> list[str]:
    try:
        return file.read_text().split()
    except (OSError, ValueError):
        return []


def _file(path: str, size: int, digest: str) -> ModelFile:
    return ModelFile(path, size, algorithm_of(digest), digest)
