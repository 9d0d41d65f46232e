"""Which files of the pinned snapshots a bucket lacks. It only reads."""

import dataclasses
import json
from dataclasses import dataclass, field

from ..._scripts.hub import Hub, HubFile
from ..._scripts.job_io import Fatal
from .access import CoreWeaveError
from .args import Snapshot, StagingArgs
from .storage import Bucket

HASH_METADATA = "hub-hash"


@dataclass(frozen=True)
class Transfer:
    snapshot: Snapshot
    file: HubFile
    key: str


@dataclass
class BucketDiff:
    missing: list[Transfer] = field(default_factory=list)
    present: list[Transfer] = field(default_factory=list)
    unhashed: int = 0
    """How many of `present` came some other way, and so were matched by size alone."""
    receipts: dict[str, bytes] = field(default_factory=dict)
    """Key to content, to be written once every file is there."""

    @property
    def missing_bytes(self) -> int:
        return sum(transfer.file.size for transfer in self.missing)


def diff_bucket(args: StagingArgs, bucket: Bucket, hub: Hub) -> BucketDiff:
    """Raises where an object is in the way: nothing in a bucket is ever overwritten."""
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
        files = recorded or hub.files(snapshot.repo, snapshot.commit)
        if not files:
            raise CoreWeaveError(f"{snapshot.repo} has no files at {snapshot.commit}. Check it.")
        if not recorded:
            listed = [dataclasses.asdict(file) for file in files]
            found.receipts[receipt_key] = json.dumps(listed).encode()
        for file in files:
            transfer = Transfer(snapshot, file, f"{prefix}/{file.path}")
            if transfer.key not in sizes:
                found.missing.append(transfer)
                continue
            # Two revisions of a shard are often of one size.
            stored = file.hash if recorded else stored_hash(bucket, transfer.key)
            if sizes[transfer.key] != file.size or stored not in (None, file.hash):
                in_the_way.append(transfer)
            found.present.append(transfer)
            found.unhashed += stored is None
    if in_the_way:
        first = in_the_way[0]
        raise CoreWeaveError(
            f"{args.uri} holds {len(in_the_way)} file(s) that differ from {first.snapshot.repo} at "
            f"{first.snapshot.commit}, such as {first.key}. Choose another `coreweave.path`, "
            "delete them, or serve them as they are with `coreweave.upload: false`."
        )
    return found


def stored_hash(bucket: Bucket, key: str) -> str | None:
    metadata = (bucket.head(key) or {}).get("Metadata", {})
    return {name.lower(): value for name, value in metadata.items()}.get(HASH_METADATA)


def size_text(count: float) -> str:
    for unit, size in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= size:
            return f"{count / size:.{2 if unit == 'TB' else 1}f} {unit}"
    return f"{count:.0f} B"


def _recorded_files(receipt: bytes | None) -> list[HubFile]:
    """With a receipt, a complete bucket needs no hub and no hub token."""
    try:
        return [HubFile(**entry) for entry in json.loads(receipt or b"[]")]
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
