"""Make the cache hold the checkpoints: check what is there, fetch the rest, and write views.

On a cache that is whole it reads no file and asks no server, so it is also the check that runs
before an engine starts. Any pod may write the marker.
"""

import contextlib
import json
import os
import shutil
import signal
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..job_io import Fatal, progress, run
from .bucket import BucketSource
from .files import ModelFile
from .folder import FolderSource
from .layout import KERNELS, USERS, flat_name, work_folder
from .leases import Leases
from .meter import bytes_text
from .pinning import QUIET_SECONDS, FromSource
from .resolve import FromHub, hub_checkpoints, last_resolved, network_from_env
from .shares import files_at_once, own_index, own_share
from .store import Listing, Store
from .stored import StoredFile, delete_replaced
from .streams import TransferLoop
from .transfer import Transfer
from .volume import MORE_ROOM, make_shared_folder, size_of, volume_errors, write_text

WantedCheckpoint = FromHub | FromSource


def _wanted(store: Store) -> list[WantedCheckpoint]:
    env = os.environ
    from_hub = hub_checkpoints(store)

    def own(item: dict[str, str]) -> FromSource:
        uri = item["source"]
        if uri.startswith("s3://"):
            settings = json.loads(env.get("S3") or "{}")
            source = BucketSource(uri, settings, env["RCLONE"], *network_from_env())
        else:
            source = FolderSource(store.root, uri)
        quiet_seconds = float(env.get("SOURCE_QUIET_SECONDS", QUIET_SECONDS))
        return FromSource(
            store, source, item["repo"], item["revision"], quiet_seconds, last_resolved(item)
        )

    return [from_hub.get(n) or own(item) for n, item in enumerate(json.loads(env["CHECKPOINTS"]))]


def _identity(listing: Listing, file: ModelFile) -> tuple[object, ...]:
    return (listing.source, file.path, file.size, file.version)


def _transfers(wanted: WantedCheckpoint, listing: Listing) -> list[Transfer]:
    origin, transfers = wanted.origin(listing), []
    for stored in wanted.store.files_of(listing):
        state, receipt = stored.look()
        if state == "good" and receipt and not stored.receipt_file.exists():
            # The marker vouched for it, and will again if this fails.
            with contextlib.suppress(OSError):
                stored.keep(receipt)
        transfers.append(Transfer(origin, stored, state))
    if pending := [transfer for transfer in transfers if transfer.state != "good"]:
        twins: defaultdict[object, list[StoredFile]] = defaultdict(list)
        for other in wanted.store.all_marked(listing.repo):
            for stored in wanted.store.files_of(other) if other.commit != listing.commit else []:
                twins[stored.file.hash].append(stored)
                twins[_identity(other, stored.file)].append(stored)
        for transfer in pending:
            file = transfer.file
            same = twins[file.hash or _identity(listing, file)]
            transfer.twins = [
                twin
                for twin in same
                if twin.file.algorithm == file.algorithm and twin.look()[0] in ("good", "unchecked")
            ]
            copies = wanted.copies(listing, file)
            transfer.staged_copies = [c for c in copies if size_of(c) == file.size and c.is_file()]
    return transfers


def _require_room(root: Path, pending: list[Transfer]) -> None:
    # In this order, what other pods write meanwhile cannot cause a false alarm.
    disk = shutil.disk_usage(root)
    needed = sum(transfer.room_needed() for transfer in pending)
    if disk.total and needed > disk.free:
        raise Fatal(
            f"the cache has {bytes_text(disk.free)} free, and the download needs "
            f"{bytes_text(needed)}. {MORE_ROOM}"
        )


def _fetch(root: Path, transfers: list[Transfer], leases: Leases) -> list[Transfer]:
    """Returns those whose source changed meanwhile."""
    sizes = [transfer.file.size for transfer in transfers]
    pending = [transfer for transfer in transfers if transfer.state != "good"]
    share = [transfers[n] for n in own_share(sizes) if transfers[n].state != "good"]
    _require_room(root, pending)
    return TransferLoop(pending, share, sum(sizes), leases, files_at_once()).run()


def _fill(store: Store, wanted: Sequence[WantedCheckpoint]) -> tuple[list[Listing], list[Transfer]]:
    """The listings that the cache now holds, and every transfer that this pod knew of."""
    env = os.environ
    # JOB_UID is unique across clusters, which a stack's name is not.
    slot = f"{env.get('JOB_UID') or os.urandom(8).hex()}-{own_index()}"
    leases, every = Leases(slot, float(env.get("LEASE_SECONDS", 60))), []
    while True:
        listings = [each.settle() for each in wanted]
        groups = [_transfers(*pair) for pair in zip(wanted, listings, strict=True)]
        transfers = [transfer for group in groups for transfer in group]
        changed = set(_fetch(store.root, transfers, leases))
        every += transfers
        whole = [
            each.finish(listing, [transfer.file.path for transfer in group if transfer in changed])
            for each, listing, group in zip(wanted, listings, groups, strict=True)
        ]
        if all(whole):
            return [store.marked(item.repo, item.commit) or item for item in listings], every


def _note_user(root: Path, revisions: list[tuple[str, str]]) -> None:
    """For `cache remove`, which cannot see the stacks of other clusters and namespaces."""
    claim, name = os.environ.get("CLAIM_UID"), os.environ.get("DEPLOYMENT")
    if claim and name:
        record = {"claim": claim, "deployment": name, "revisions": revisions}
        # A stack that may only read a sound cache can still serve from it.
        with contextlib.suppress(OSError):
            make_shared_folder(root, root / USERS)
            write_text(root / USERS / f"{flat_name(claim + name)}.json", json.dumps(record))


def _download(store: Store) -> dict[str, Any]:
    wanted = _wanted(store)
    listings, transfers = _fill(store, wanted)
    for listing in listings:
        shutil.rmtree(store.root / work_folder(listing.repo, listing.commit), ignore_errors=True)
        delete_replaced(store.root, listing.repo, listing.commit)
        if os.environ.get("HAS_ORIGINALS"):
            store.note_ctimes(listing)
        if os.environ.get("CHECKS_AT_START"):
            # Now, before running pods are stopped for ones that would be held back.
            store.refuse_added_files(listing)
    revisions = [(each.repo, each.revision) for each in wanted]
    commits = {listing.repo: listing.commit for listing in listings}
    store.publish(revisions, commits)
    _note_user(store.root, revisions)
    if os.environ.get("KEEPS_KERNELS"):
        (store.root / KERNELS).mkdir(exist_ok=True)
        # Engines write here, as whichever user their image has.
        with contextlib.suppress(PermissionError):
            (store.root / KERNELS).chmod(0o777)
    progress(f"{bytes_text(sum(file.size for each in listings for file in each.files))} verified")
    sources = {
        listing.source: {
            "hashesFrom": listing.listed_by,
            "content": listing.content,
        }
        for listing in listings
        if listing.source
    }
    return {
        "commits": commits,
        "fetchedBytes": sum(transfer.fetched_bytes for transfer in transfers),
        "wrongFiles": sum(transfer.state != "good" for transfer in transfers),
        "sources": sources,
    }


def _stop(number: int, frame: Any) -> None:
    raise SystemExit(128 + number)


def main() -> dict[str, Any]:
    os.umask(0o022)
    # A container's first process ignores SIGTERM unless it asks for it.
    signal.signal(signal.SIGTERM, _stop)
    with volume_errors():
        return _download(Store(Path(os.environ["CACHE_DIR"])))


if __name__ == "__main__":
    run(main)
