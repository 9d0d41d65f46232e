"""Streaming snapshots from the hub, or from the user's bucket, to CoreWeave's.

Nothing touches the disk: each file in flight holds one part in memory. An object appears only
after its hash has matched.
"""

import base64
import contextlib
import functools
import hashlib
import math
import os
import threading
import time
from collections import deque
from collections.abc import Iterator

from ....kube._waiting import Report
from ..._scripts.job_io import Fatal
from ..._scripts.weights.files import SourceChanged
from ..._scripts.weights.hub import Hub
from ..._scripts.weights.pinning import MAX_CHANGES, QUIET_SECONDS, keeps_changing, steady_entries
from ..._scripts.weights.source import require_sound
from ..._weights.args import HUB
from .access import CoreWeaveError
from .args import StagingArgs
from .bucket_diff import BucketDiff, Upload, diff_bucket, size_text
from .storage import Bucket, StorageError

PART_BYTES = 32 << 20
_MAX_PARTS = 10_000
_TRIES = 3


class _WrongHash(CoreWeaveError):
    pass


class _Stopped(Exception):
    pass


def open_hub(args: StagingArgs, token: str | None, patience_seconds: float = 900) -> Hub:
    """A mirror is named by stack config, so it never gets this machine's own HF_TOKEN."""
    token = token or (None if args.mirror else os.environ.get("HF_TOKEN"))
    return Hub(args.mirror or HUB, token, args.ca, patience_seconds=patience_seconds)


def stage(args: StagingArgs, hub_token: str | None, report: Report) -> str:
    """Send what the bucket lacks, and say what was done. Raises `CoreWeaveError`."""
    bucket = Bucket(args.bucket, connections=args.parallelism + 2)
    hashes: dict[str, str] = {}
    try:
        hub = open_hub(args, hub_token)
        if args.upload:
            bucket.create()
        found = _send_one_listing(args, bucket, hub, hashes, report)
    except Fatal as error:
        is_own = any(snapshot.source for snapshot in args.snapshots.values())
        raise CoreWeaveError(str(error) if is_own else f"The hub: {error}") from None
    if not args.upload:
        return f"{args.uri} is used as it is."
    _abort_abandoned(bucket, args, found)
    for key in found.strays:
        bucket.call("delete_object", Key=key)
    for key, snapshot in found.receipts.items():
        bucket.call("put_object", Key=key, Body=found.receipt(snapshot, hashes))
    read = f" ({len(found.unverified)} read and verified)" if found.unverified else ""
    origins = [f" {each.source.uri}: hashes from {each.hashes_from}." for each in found.listings]
    return (
        f"{args.uri} is complete: {len(found.missing)} files ({size_text(found.missing_bytes)}) "
        f"sent and verified, {len(found.present)} already there{read}.{''.join(origins)}"
    )


def _send_one_listing(
    args: StagingArgs, bucket: Bucket, hub: Hub, hashes: dict[str, str], report: Report
) -> BucketDiff:
    """A source can change meanwhile. Then what changed is sent again, once it is steady."""
    for _ in range(MAX_CHANGES + 1):
        found = BucketDiff()
        with contextlib.suppress(SourceChanged):
            found = diff_bucket(args, bucket, hub)
            _Uploader(bucket, found, hashes).run(args.parallelism, report)
            if all(each.source.entries() == each.entries for each in found.listings):
                _require_sound(bucket, found)
                return found
        for each in found.listings:
            report(f"{each.source.uri} has changed; waiting until it is steady")
            steady_entries(each.source, QUIET_SECONDS)
    raise keeps_changing(" or ".join(s.source for s in args.snapshots.values() if s.source))


def _require_sound(bucket: Bucket, found: BucketDiff) -> None:
    for transfer in found.missing + found.present:
        if not transfer.is_pinned:
            read = functools.partial(bucket.read_start, transfer.key)
            require_sound(str(transfer.snapshot), transfer.file, read)


def _abort_abandoned(bucket: Bucket, args: StagingArgs, found: BucketDiff) -> None:
    """Only now, and only for our keys, so that no upload that someone still needs is cut off."""
    keys = {transfer.key for transfer in found.missing + found.present}
    try:
        unfinished = bucket.unfinished_uploads(f"{args.path}/")
    except StorageError as error:
        # Read-only access is enough to serve weights that are complete.
        if error.code != "AccessDenied" or found.missing:
            raise
        found.receipts.clear()
        return
    for upload in unfinished:
        if upload["Key"] in keys:
            bucket.abort(upload["Key"], upload["UploadId"])


class _Uploader:
    """`hashes` gets the hash of each file that was sent, by its key."""

    def __init__(self, bucket: Bucket, found: BucketDiff, hashes: dict[str, str]) -> None:
        self._bucket, self._found, self._hashes = bucket, found, hashes
        # The largest first, so that no long file starts last.
        work = found.missing + found.unverified
        self._queue = deque(sorted(work, key=lambda each: -each.file.size))
        self._read = dict.fromkeys((transfer.key for transfer in work), 0)
        self._finished: list[str] = []
        self._errors: list[Exception] = []
        self._stop = threading.Event()

    def run(self, parallelism: int, report: Report) -> None:
        # Daemons, so that an interrupted update ends at once and not hours later.
        count = min(parallelism, len(self._queue))
        workers = [threading.Thread(target=self._work, daemon=True) for _ in range(count)]
        started = time.monotonic()
        for worker in workers:
            worker.start()
        try:
            for worker in workers:
                while worker.is_alive():
                    elapsed = time.monotonic() - started
                    report(self._progress(elapsed))
                    # In a CI log each report is a line, and an upload takes hours.
                    worker.join(min(15, max(1, elapsed / 10)))
        finally:
            self._stop.set()
        if self._errors:
            raise self._errors[0]

    def _progress(self, seconds: float) -> str:
        found, done = self._found, sum(self._read.values())
        total = found.missing_bytes + found.unverified_bytes
        verb = "uploading" if found.missing else "verifying"
        line = (
            f"{verb}: {size_text(done)} of {size_text(total)}, "
            f"{len(self._finished)} of {len(self._read)} files"
        )
        if not done or seconds < 1:
            return line
        minutes = math.ceil((total - done) / done * seconds / 60)
        return f"{line}, {size_text(done / seconds)}/s, about {minutes} min left"

    def _work(self) -> None:
        """After a failure no file starts, but those in flight finish: each may be 17 GB."""
        while not self._errors:
            try:
                transfer = self._queue.popleft()
            except IndexError:
                return
            try:
                if transfer in self._found.unverified:
                    deque(self._parts(transfer, PART_BYTES), maxlen=0)  # Only to hash it.
                else:
                    self._send_until_verified(transfer)
                self._finished.append(transfer.key)
            except Exception as error:
                self._errors.append(error)

    def _send_until_verified(self, transfer: Upload) -> None:
        for tries_left in reversed(range(_TRIES)):
            try:
                return self._send(transfer)
            except SourceChanged:
                if transfer.is_pinned:
                    raise CoreWeaveError(transfer.mismatch) from None
                raise
            except (_WrongHash, StorageError) as error:
                # Another host may have finished it, or the answer to our last call been lost.
                if transfer.is_in(self._bucket):
                    return
                if not tries_left or getattr(error, "is_denial", False):
                    raise

    def _send(self, transfer: Upload) -> None:
        call, key = self._bucket.call, transfer.key
        metadata = transfer.metadata
        part_bytes = max(PART_BYTES, math.ceil(transfer.file.size / _MAX_PARTS))
        if transfer.file.size <= part_bytes:
            (whole,) = self._parts(transfer, part_bytes)
            call("put_object", Key=key, Metadata=metadata, **_content(whole))
            return
        upload_id = call("create_multipart_upload", Key=key, Metadata=metadata)["UploadId"]
        upload = {"Key": key, "UploadId": upload_id}
        try:
            sent = []
            for number, part in enumerate(self._parts(transfer, part_bytes), 1):
                answer = call("upload_part", PartNumber=number, **upload, **_content(part))
                sent.append({"PartNumber": number, "ETag": answer["ETag"]})
            call("complete_multipart_upload", MultipartUpload={"Parts": sent}, **upload)
        except Exception:
            with contextlib.suppress(CoreWeaveError):
                self._bucket.abort(key, upload_id)
            raise

    def _parts(self, transfer: Upload, part_bytes: int) -> Iterator[bytearray]:
        """One buffer, filled again for each part. The last comes only if the hash matches."""
        file = transfer.file
        hasher, part = file.hasher(), bytearray()
        self._read[transfer.key] = 0
        for chunk in transfer.read(file, 0):
            if self._stop.is_set():
                raise _Stopped
            hasher.update(chunk)
            self._read[transfer.key] += len(chunk)
            while chunk:
                if len(part) == part_bytes:
                    yield part
                    part.clear()
                room = part_bytes - len(part)
                part += chunk[:room]
                chunk = chunk[room:]
        if not file.accepts(hasher.hexdigest()):
            raise _WrongHash(transfer.mismatch)
        self._hashes[transfer.key] = hasher.hexdigest()
        yield part


def _content(part: bytearray) -> dict[str, object]:
    """The file's hash covers the way here, and this one the way on."""
    md5 = hashlib.md5(part, usedforsecurity=False).digest()
    return {"Body": part, "ContentMD5": base64.b64encode(md5).decode()}
