"""Which files of the snapshots a bucket lacks. It only reads."""

import dataclasses
import functools
import json
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..._scripts.job_io import Fatal
from ..._scripts.weights.files import ModelFile, Read
from ..._scripts.weights.hub import Hub
from ..._scripts.weights.pinning import no_longer_held
from ..._scripts.weights.source import checkpoint_files, mismatch
from .access import CoreWeaveError
from .args import Snapshot, StagingArgs
from .own_weights import SourceBucket, SourceError
from .storage import Bucket

_HASH = "hub-hash"
_VERSION = "source-etag"
_REVISION = "source-revision"
_MARKS = {_HASH, _REVISION}
_WAYS_OUT = (
    "Choose another `coreweave.path`, delete what differs, or serve it as it is with "
    "`coreweave.upload: false`."
)


@dataclass(frozen=True)
class Upload:
    snapshot: Snapshot
    file: ModelFile
    key: str
    read: Read
    mismatch: str
    """What to say if it keeps arriving with the wrong hash."""
    is_pinned: bool

    @property
    def metadata(self) -> dict[str, str]:
        """What the object carries, so that a later run knows it for this file."""
        file = self.file
        own = {_VERSION: file.version.strip('"'), _REVISION: self.snapshot.commit}
        return ({_HASH: file.hash} if file.hash else {}) | (own if file.version else {})

    def is_in(self, bucket: Bucket) -> bool:
        return self.metadata.items() <= _metadata(bucket, self.key).items()


@dataclass(frozen=True)
class OpenListing:
    """A source's listing that no receipt pins yet."""

    source: SourceBucket
    entries: list[ModelFile]
    hashes_from: str


@dataclass
class BucketDiff:
    missing: list[Upload] = field(default_factory=list)
    present: list[Upload] = field(default_factory=list)
    unverified: list[Upload] = field(default_factory=list)
    """Those of `present` that came some other way. Each reads its object, to hash it."""
    receipts: dict[str, Snapshot] = field(default_factory=dict)
    """Their keys. They are written once every file is there."""
    listings: list[OpenListing] = field(default_factory=list)
    strays: list[str] = field(default_factory=list)
    """Keys that an unfinished upload sent, and that the source has dropped since."""

    @property
    def missing_bytes(self) -> int:
        return sum(transfer.file.size for transfer in self.missing)

    @property
    def unverified_bytes(self) -> int:
        return sum(transfer.file.size for transfer in self.unverified)

    def receipt(self, snapshot: Snapshot, hashes: dict[str, str]) -> bytes:
        """`hashes` has, by key, those that were computed on the way."""
        files = [
            dataclasses.replace(each.file, hash=each.file.hash or hashes.get(each.key, ""))
            for each in (*self.missing, *self.present)
            if each.snapshot == snapshot
        ]
        files.sort(key=lambda file: file.path)
        return json.dumps([dataclasses.asdict(file) for file in files]).encode()


def diff_bucket(args: StagingArgs, bucket: Bucket, hub: Hub) -> BucketDiff:
    """Raises where an object is in the way. Only our own unfinished upload is ever overwritten."""
    exists = bucket.exists()
    sizes = bucket.sizes(f"{args.path}/") if exists else {}
    found = BucketDiff()
    if not args.upload:
        _require_models(args, sizes)
        return found
    in_the_way = []
    for prefix, snapshot in args.snapshots.items():
        # Outside the model's path, all of which is copied into the engine's container.
        receipt_key = f".kimi-serving/{prefix}/{snapshot.commit}.json"
        recorded = _recorded_files(bucket.read(receipt_key) if exists else None)
        if not recorded:
            found.receipts[receipt_key] = snapshot
        if snapshot.source:
            transfers = _from_source(args, snapshot, prefix, recorded, found)
        else:
            transfers = _from_hub(hub, snapshot, prefix, recorded)
        for transfer in transfers:
            size, ours = sizes.get(transfer.key), transfer.metadata
            # Two revisions of a shard are often of one size.
            stored = ours if recorded or size is None else _metadata(bucket, transfer.key)
            if size == transfer.file.size and ours.items() <= stored.items():
                found.present.append(transfer)
            elif size is None or (not recorded and stored.get(_REVISION) == snapshot.commit):
                found.missing.append(transfer)
            elif size == transfer.file.size and not (snapshot.source or {*stored} & _MARKS):
                found.present.append(transfer)
                found.unverified.append(_read_back(transfer, bucket))
            else:
                in_the_way.append(transfer)
    if in_the_way:
        first = in_the_way[0]
        raise CoreWeaveError(
            f"{args.uri} holds {len(in_the_way)} file(s) that differ from {first.snapshot}, such "
            f"as {first.key}. {_WAYS_OUT}"
        )
    if unpinned := {each.commit for each in found.receipts.values() if each.source}:
        others = sizes.keys() - {transfer.key for transfer in found.missing + found.present}
        found.strays = [key for key in others if _metadata(bucket, key).get(_REVISION) in unpinned]
    return found


def _read_back(transfer: Upload, bucket: Bucket) -> Upload:
    return dataclasses.replace(
        transfer,
        read=functools.partial(bucket.stream, transfer.key),
        mismatch=f"{transfer.key} differs from {transfer.snapshot}. {_WAYS_OUT}",
    )


def _from_hub(hub: Hub, snapshot: Snapshot, prefix: str, recorded: list[ModelFile]) -> list[Upload]:
    files = recorded or hub.files(snapshot.repo, snapshot.commit)
    if not files:
        raise CoreWeaveError(f"{snapshot.repo} has no files at {snapshot.commit}. Check it.")
    read = functools.partial(hub.read, snapshot.repo, snapshot.commit)
    wrong = (
        f"of {snapshot.repo} kept arriving with the wrong hash, and was not stored. Check "
        "`weights.mirror` and any proxy on the way."
    )
    return [
        Upload(snapshot, file, f"{prefix}/{file.path}", read, f"{file.path} {wrong}", True)
        for file in files
    ]


def _from_source(
    args: StagingArgs, snapshot: Snapshot, prefix: str, recorded: list[ModelFile], found: BucketDiff
) -> list[Upload]:
    uri = snapshot.source or ""
    # Opened only if it is read, so that a complete bucket needs no credentials for it.
    source = functools.cache(lambda: SourceBucket(args, uri))

    def read(file: ModelFile, start: int) -> Iterator[bytes]:
        # Once pinned, the hash decides, so the same bytes uploaded again will do.
        by_hash = dataclasses.replace(file, version="") if recorded and file.hash else file
        return source().read(by_hash, start)

    files, hashes_from = recorded, ""
    if not recorded:
        try:
            entries = source().entries()
            files, hashes_from = checkpoint_files(source(), entries)
        except Fatal as error:
            raise SourceError(uri, str(error)) from None
        found.listings.append(OpenListing(source(), entries, hashes_from))
    return [
        Upload(
            snapshot,
            file,
            f"{prefix}/{file.path}",
            read,
            no_longer_held(uri, file.path) if recorded else mismatch(uri, file, hashes_from),
            bool(recorded),
        )
        for file in files
    ]


def _metadata(bucket: Bucket, key: str) -> dict[str, str]:
    metadata = (bucket.head(key) or {}).get("Metadata", {})
    return {name.lower(): value for name, value in metadata.items()}


def size_text(count: float) -> str:
    for unit, size in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= size:
            return f"{count / size:.{2 if unit == 'TB' else 1}f} {unit}"
    return f"{count:.0f} B"


def _recorded_files(receipt: bytes | None) -> list[ModelFile]:
    """With a receipt, a complete bucket needs no hub and no hub token."""
    try:
        return [ModelFile(**entry) for entry in json.loads(receipt or b"[]")]
    except (ValueError, TypeError, KeyError, AttributeError, Fatal):
        return []


def _require_models(args: StagingArgs, sizes: dict[str, int]) -> None:
    for prefix in args.snapshots:
        if f"{prefix}/config.json" not in sizes:
            raise CoreWeaveError(
                f"`coreweave.upload` is false, and s3://{args.bucket.name}/{prefix}/config.json "
                "does not exist. Check `coreweave.path`, or remove `coreweave.upload`."
                + ("" if prefix == args.path else " With no draft model, set `speculation: none`.")
            )
