"""The user's own checkpoint, in a bucket or a folder: which files it has, and their hashes.

Neither gives hashes by itself. They come from a SHA256SUMS file or from the records that
`hf download` leaves, and failing those from the first read of each file.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Protocol

from ..job_io import Fatal
from .files import ModelFile, algorithm_of
from .staged import NOTES

SUMS = "SHA256SUMS"
FIRST_READ = "first read"
_RECORDS = "hf download's records"
_WEIGHTS = (".safetensors", ".bin", ".pt", ".gguf")
_MAX_SUMS_BYTES = 32 << 20
_MAX_HEADER_BYTES = 16 << 20


class Source(Protocol):
    uri: str

    def entries(self) -> list[ModelFile]:
        """What it holds now, by name: sizes and versions, and no hashes."""
        ...

    def read(self, file: ModelFile, start: int, /) -> Iterator[bytes]:
        """Raises `SourceChanged` unless it has the file's size, and its version if that is set."""
        ...


def is_wanted(path: str) -> bool:
    """Whether a source should list it. Tools leave folders that can be as large as the model."""
    is_record = path.startswith(f"{NOTES}/download/") and path.endswith(".metadata")
    return is_record or not {".cache", ".git", "lost+found"} & set(path.split("/")[:-1])


def checkpoint_files(source: Source, entries: Sequence[ModelFile]) -> tuple[list[ModelFile], str]:
    """The files with what hashes there are, and where those came from. Refuses half a model."""
    everything = {file.path: file for file in entries}
    files = {path: file for path, file in everything.items() if not path.startswith(".cache/")}
    _require_whole(source, files)
    if SUMS in files:
        hashes, origin = _sums(source, files[SUMS]), SUMS
        _require(source, hashes, files, f"its {SUMS} lists")
    else:
        hashes, origin = _records(source, everything, files), _RECORDS
    unlisted = len(files.keys() - hashes.keys() - {SUMS})
    if not hashes:
        origin = FIRST_READ
    elif unlisted:
        origin = f"{origin}; {FIRST_READ} for {unlisted} of {len(files)} files"
    return [
        replace(file, algorithm=algorithm_of(hashes[path]), hash=hashes[path])
        if path in hashes
        else file
        for path, file in files.items()
    ], origin


def mismatch(uri: str, file: ModelFile, listed_by: str) -> str:
    step = f"correct {SUMS}" if listed_by.startswith(SUMS) else f"delete its record under {NOTES}"
    return (
        f"{file.path} in {uri} does not have the hash that it is listed with (from {listed_by}). "
        f"Copy it there again or, if you changed it on purpose, {step}."
    )


def require_sound(uri: str, file: ModelFile, start_of: Callable[[int], bytes]) -> None:
    """A first read would vouch for a shard that was cut short. Its own header does not."""
    if not file.path.endswith(_WEIGHTS):
        return
    start = start_of(32)
    if start.startswith(b"version https://git-lfs"):
        raise Fatal(f"{file.path} in {uri} is a Git LFS pointer. Run `git lfs pull`, and copy it.")
    length = int.from_bytes(start[:8], "little")
    if not file.path.endswith(".safetensors") or length > _MAX_HEADER_BYTES:
        return
    header = start_of(8 + length)[8:]
    ends = re.findall(rb'"data_offsets"\s*:\s*\[\s*\d+\s*,\s*(\d+)', header)
    needed = 8 + length + max(map(int, ends), default=0)
    if file.size < needed and (header.startswith(b"{") or file.size < 8):
        raise Fatal(
            f"{file.path} in {uri} has {file.size} bytes, and its own header describes {needed}. "
            "It was cut short: copy it there again."
        )


def _require_whole(source: Source, files: Mapping[str, ModelFile]) -> None:
    if "config.json" not in files:
        below = sorted(path.rpartition("/")[0] for path in files if path.endswith("/config.json"))
        hint = f", such as {source.uri.rstrip('/')}/{below[0]}" if below else ""
        what = "no config.json" if files else "nothing"
        raise Fatal(f"{source.uri} holds {what}. Name the checkpoint's own folder{hint}.")
    top = [path for path in files if "/" not in path]
    for index in (path for path in top if re.search(r"\.(safetensors|bin)\.index\.json$", path)):
        # A repository may keep the index of a format that was left out of the copy.
        suffix = index.split(".")[-3]
        if suffix == "safetensors" or not any(path.endswith(".safetensors") for path in top):
            _require(source, _shards(source, files[index]), files, f"its {index} names")
    for path in top:
        if first := re.fullmatch(r"(.*-)(\d{3,6})-of-(\d{3,6})(\.safetensors)", path):
            stem, number, count, suffix = first.groups()
            series = [f"{stem}{n:0{len(number)}}-of-{count}{suffix}" for n in range(1, int(count))]
            # Some series count from 0, so the last number is needed only without that.
            zero, last = (f"{stem}{n:0{len(number)}}-of-{count}{suffix}" for n in (0, int(count)))
            _require(source, series + [last] * (zero not in files), files, f"go with {path}")
            break
    if not any(path.endswith(_WEIGHTS) for path in files):
        raise Fatal(f"{source.uri} holds no weights: no file ends in {', '.join(_WEIGHTS)}.")


def _require(
    source: Source, names: Sequence[str] | Mapping[str, str], files: Mapping[str, object], why: str
) -> None:
    if missing := sorted(name for name in names if name not in files):
        more = f" and {len(missing) - 5} more" if len(missing) > 5 else ""
        raise Fatal(
            f"{source.uri} lacks files that {why}: {', '.join(missing[:5])}{more}. Finish the "
            "copy, then run `pulumi up` again."
        )


def _shards(source: Source, index: ModelFile) -> list[str]:
    """Piece by piece: a Kimi index names so many tensors that parsing it would fill the pod."""
    names: set[bytes] = set()
    tail = b""
    for chunk in source.read(index, 0):
        text = tail + chunk
        names.update(re.findall(rb':\s*("[^"]{1,1024}\.(?:safetensors|bin)")', text))
        tail = text[-2048:]
    try:
        if names and tail.rstrip().endswith(b"}"):
            return [json.loads(name) for name in names]
    except ValueError:
        pass
    raise Fatal(f"{index.path} in {source.uri} is not a whole index. Copy it there again.")


def _text(source: Source, file: ModelFile) -> str:
    if file.size > _MAX_SUMS_BYTES:
        raise Fatal(f"{file.path} in {source.uri} is too large to be a list of hashes. Remove it.")
    return b"".join(source.read(file, 0)).decode("utf-8-sig", errors="replace")


def _sums(source: Source, file: ModelFile) -> dict[str, str]:
    hashes = {}
    for number, line in enumerate(_text(source, file).splitlines(), 1):
        if found := re.fullmatch(r"([0-9a-fA-F]{64}) [ *]?(?:\./)?(.+)", line):
            hashes[found[2]] = found[1].lower()
        elif line.strip() and not line.startswith("#"):
            raise Fatal(
                f"line {number} of {SUMS} in {source.uri} is not a hash and a name. Write it "
                "with `sha256sum`, in the checkpoint's folder."
            )
    # `sha256sum * > SHA256SUMS` can list itself.
    return {
        path: digest
        for path, digest in hashes.items()
        if path != SUMS and is_wanted(path) and not path.startswith(".cache/")
    }


def _records(
    source: Source, everything: Mapping[str, ModelFile], files: Mapping[str, ModelFile]
) -> dict[str, str]:
    hashes = {}
    for path in files:
        record = everything.get(f"{NOTES}/download/{path}.metadata")
        words = _text(source, record).split() if record else []
        if len(words) > 1 and re.fullmatch("[0-9a-f]{40}([0-9a-f]{24})?", words[1]):
            hashes[path] = words[1]
    return hashes
